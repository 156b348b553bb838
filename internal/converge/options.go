package converge

import (
	"cmp"
	"time"

	"github.com/go-logr/logr"
)

// Options configure an Engine. Every field may be left out.
type Options struct {
	// ReadOnly makes an engine that only lists and watches.
	ReadOnly bool
	// Report is called on every change of a report: never concurrently for one name, and with no
	// lock of the engine held. It must not block, nor change what the report points to.
	Report func(Report)
	// OnDrift is called when a resource starts to differ from its manifest, and OnRepair when the
	// engine has put it right, with the time since it saw the drift. Neither may block.
	OnDrift  func(name string, t Target)
	OnRepair func(name string, t Target, took time.Duration)
	Log      logr.Logger

	// Workers is how many holders are reconciled at once. The default is 8.
	Workers int
	// Timeout is the deadline of one request. The default is 30 seconds.
	Timeout time.Duration
	// Grace is how long a watch may be broken before health becomes Unknown. The default is 20 seconds.
	Grace time.Duration
	// Patience is how long a workload may be unhealthy before its pods are asked for the cause. The
	// default is 3 seconds.
	Patience time.Duration
	// Calm is how long a repaired field must be left alone to count as uncontested. The default is a minute.
	Calm time.Duration
}

func (o Options) withDefaults() Options {
	o.Workers = cmp.Or(o.Workers, 8)
	o.Timeout = cmp.Or(o.Timeout, 30*time.Second)
	o.Grace = cmp.Or(o.Grace, 20*time.Second)
	o.Patience = cmp.Or(o.Patience, 3*time.Second)
	o.Calm = cmp.Or(o.Calm, time.Minute)
	if o.Report == nil {
		o.Report = func(Report) {}
	}
	if o.OnDrift == nil {
		o.OnDrift = func(string, Target) {}
	}
	if o.OnRepair == nil {
		o.OnRepair = func(string, Target, time.Duration) {}
	}
	return o
}
