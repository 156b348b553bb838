// Package converge is the one engine that applies, watches, compares and judges health on one cluster.
// The hub runs one for each spoke that it pushes to, and an agent runs one for its own.
//
// A holder is whatever wants a resource, such as an Object. The host gives the engine one Desired for each
// holder, and gets Reports back. All that a reconcile must know of earlier ones is on the resource (see
// package mark) or in the Desired, so that a new engine writes nothing to a converged cluster.
//
// Start with reconciler.reconcile in controller.go. Its steps are in these files:
//
//	observe  resource.go, observe.go
//	decide   assess.go, plan.go, ownership.go, takeover.go, deleteplan.go
//	act      sync.go, apply.go, obstacles.go, recreate.go, restart.go, delete.go
//	report   status.go, health.go, drift.go
//
// What decides is a function of values, with no client and no clock.
package converge

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"github.com/axle-hub/axle/internal/converge/cluster"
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

// Engine keeps one cluster as a set of Desired asks, and reports on each.
type Engine struct {
	opts   Options
	client *cluster.Client
	feeds  *cluster.Feeds
	// queue has workers of the engine's own, since the agent must not link controller-runtime.
	queue   *workqueue.Typed[string]
	started atomic.Bool

	mu sync.Mutex
	// entries is keyed by Desired.Name.
	entries map[string]*entry
	// index is nil unless an agent watches for this engine.
	index *managedIndex
}

// New returns an engine for a cluster. It makes no request.
func New(cfg *rest.Config, o Options) (*Engine, error) {
	o = o.withDefaults()
	client, err := cluster.Connect(cfg, o.Timeout)
	if err != nil {
		return nil, err
	}
	return newEngine(client, o), nil
}

// NewFor returns an engine that reaches its cluster, which may be simulated, through client. It
// cannot enumerate kinds, and so deletes a Namespace without looking into it.
func NewFor(client dynamic.Interface, mapper meta.RESTMapper, o Options) *Engine {
	o = o.withDefaults()
	return newEngine(cluster.Wrap(client, mapper, o.Timeout), o)
}

func newEngine(client *cluster.Client, o Options) *Engine {
	e := &Engine{opts: o, client: client, queue: workqueue.NewTyped[string](), entries: map[string]*entry{}}
	e.feeds = cluster.NewFeeds(client, o.Grace, e.wake)
	return e
}

// Run works until ctx ends, and returns when all that it started has stopped. It can be called once.
func (e *Engine) Run(ctx context.Context) error {
	if e.started.Swap(true) {
		return errors.New("the engine has already been run")
	}

	var workers sync.WaitGroup
	for range e.opts.Workers {
		workers.Go(func() {
			for name, stop := e.queue.Get(); !stop && ctx.Err() == nil; name, stop = e.queue.Get() {
				e.process(ctx, name)
				e.queue.Done(name)
			}
		})
	}
	<-ctx.Done()
	e.queue.ShutDown()
	workers.Wait()
	e.feeds.Wait()
	e.client.Close()

	e.mu.Lock()
	defer e.mu.Unlock()
	for _, en := range e.entries {
		en.stop()
	}
	return nil
}

// Set adds or replaces what one holder asks for. It never blocks, and may be called before Run.
// Repeating a revision does nothing.
func (e *Engine) Set(d Desired) {
	e.mu.Lock()
	defer e.mu.Unlock()
	en := e.entries[d.Name]
	if en == nil {
		en = &entry{}
		e.entries[d.Name] = en
	} else if en.desired.Revision == d.Revision {
		return
	}
	en.desired, en.trigger.changed, en.trigger.revised = d, true, true
	e.queue.Add(d.Name)
}

// Forget drops a holder, and the watches that only it needed. It touches nothing on the cluster.
func (e *Engine) Forget(name string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if en := e.entries[name]; en != nil {
		en.stop()
		delete(e.entries, name)
		e.queue.Add(name)
	}
}

// Delegate says whether an agent watches the cluster for this engine, which then learns of changes
// from Observed. It still watches what the agent may not, and a CRD, a namespace or a deletion for
// as long as it waits for one.
func (e *Engine) Delegate(on bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if on == (e.index != nil) {
		return
	}
	e.index = nil
	if on {
		e.index = &managedIndex{kinds: map[schema.GroupResource]*indexedKind{}}
	}
	for name, en := range e.entries {
		en.trigger.agentReported = en.agentReport != nil
		e.queue.Add(name)
	}
}

// Observed takes a report of the agent's read-only engine. A report is never a reason to write:
// where it tells of trouble, this engine reads the resource itself.
func (e *Engine) Observed(r Report) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if en := e.entries[r.Name]; en != nil {
		en.agentReport, en.trigger.agentReported = &r, true
		e.queue.Add(r.Name)
	}
}

// Resync retries at once whatever has failed.
func (e *Engine) Resync() {
	e.feeds.Retry()
	e.mu.Lock()
	defer e.mu.Unlock()
	for name, en := range e.entries {
		if en.timer != nil || en.cancel != nil {
			en.trigger.changed, en.trigger.resync = true, true
			e.queue.Add(name)
		}
	}
}

func (e *Engine) wake(name string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if en := e.entries[name]; en != nil {
		en.trigger.changed = true
		e.queue.Add(name)
	}
}

// desiredOf returns what a holder asks of this cluster.
func (e *Engine) desiredOf(name string) (Desired, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if en := e.entries[name]; en != nil {
		return en.desired, true
	}
	return Desired{}, false
}
