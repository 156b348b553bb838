package keeper

import (
	"bytes"
	"cmp"
	"fmt"

	"google.golang.org/protobuf/proto"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"

	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/wire"
)

const maxReportBytes = agentv1.MaxMessageBytes - 2*wire.BatchBytes

// Reportable signals that Reports may have something.
func (k *Keeper) Reportable() <-chan struct{} { return k.reportable }

// Reports returns one message's worth of the reports that the hub lacks. However slow the link,
// only the latest report on each entry waits.
func (k *Keeper) Reports() []*agentv1.Report {
	k.mu.Lock()
	defer k.mu.Unlock()
	var batch []*agentv1.Report
	size := 0
	for name := range k.term.unsent {
		if size >= wire.BatchBytes {
			signal(k.reportable)
			break
		}
		delete(k.term.unsent, name)
		e := k.term.entries[name]
		if e == nil || !e.named {
			continue
		}
		report := e.current()
		if report.Revision != e.desired.Revision {
			continue
		}
		if digest := wire.Digest(report); !bytes.Equal(digest, e.digest) {
			m := fit(report)
			batch, size, e.digest = append(batch, m), size+proto.Size(m), digest
		}
	}
	return batch
}

// observe takes a report from a term's engine.
func (k *Keeper) observe(t *term, report converge.Report) {
	k.mu.Lock()
	defer k.mu.Unlock()
	e := t.entries[report.Name]
	if e == nil {
		return
	}
	e.report, t.unsent[report.Name] = report, true
	signal(k.reportable)

	if t.mode != agentv1.Mode_MODE_PULL || report.Revision != e.desired.Revision {
		return
	}
	if d := remember(e.desired, report.Finished, report.Delivered); d.Finished != e.desired.Finished || d.Delivered != e.desired.Delivered {
		t.set(e, d)
		signal(k.work)
	}
}

// remember adds what cannot be observed again. The hub does the same, but while it is away only the
// store can keep a finished Job from running again after a restart.
func remember(d converge.Desired, finished, delivered string) converge.Desired {
	d.Finished, d.Delivered = cmp.Or(finished, d.Finished), cmp.Or(delivered, d.Delivered)
	return d
}

func (e *entry) current() converge.Report {
	if e.unstored != nil && e.report.Revision != e.desired.Revision {
		return wire.Refusal(e.desired.Name, e.desired.Revision, converge.ApplyRefused,
			fmt.Sprintf("the agent cannot store the desired state: %v", e.unstored))
	}
	return e.report
}

// fit replaces a report that the hub would refuse, and that would then end every stream.
func fit(report converge.Report) *agentv1.Report {
	m := wire.FromReport(report)
	if size := proto.Size(m); size > maxReportBytes {
		return wire.FromReport(wire.Refusal(report.Name, report.Revision, converge.CannotObserve,
			fmt.Sprintf("the report takes %d bytes, and an agent can send %d", size, maxReportBytes)))
	}
	return m
}
