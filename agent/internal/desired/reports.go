package desired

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
func (s *State) Reportable() <-chan struct{} { return s.reportable }

// Reports returns one message's worth of the reports that the hub lacks. However slow the link,
// only the latest report on each entry waits.
func (s *State) Reports() []*agentv1.Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	var batch []*agentv1.Report
	size := 0
	for name := range s.assignment.unsent {
		if size >= wire.BatchBytes {
			signal(s.reportable)
			break
		}
		delete(s.assignment.unsent, name)
		e := s.assignment.entries[name]
		if e == nil || !e.mentioned {
			continue
		}
		report := e.reportToSend()
		if report.Revision != e.desired.Revision {
			continue
		}
		if digest := wire.Digest(report); !bytes.Equal(digest, e.digest) {
			m := withinSizeLimit(report)
			batch, size, e.digest = append(batch, m), size+proto.Size(m), digest
		}
	}
	return batch
}

// takeReport takes a report from an assignment's engine.
func (s *State) takeReport(a *assignment, report converge.Report) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := a.entries[report.Name]
	if e == nil {
		return
	}
	e.report, a.unsent[report.Name] = report, true
	signal(s.reportable)

	if a.mode != agentv1.Mode_MODE_PULL || report.Revision != e.desired.Revision {
		return
	}
	if d := withJobRecords(e.desired, report.Finished, report.Delivered); d.Finished != e.desired.Finished || d.Delivered != e.desired.Delivered {
		a.set(e, d)
		signal(s.work)
	}
}

// withJobRecords adds what a report knew and the cluster cannot tell again. The hub does the same, but
// while it is away only the store can keep a finished Job from running again after a restart.
func withJobRecords(d converge.Desired, finished, delivered string) converge.Desired {
	d.Finished, d.Delivered = cmp.Or(finished, d.Finished), cmp.Or(delivered, d.Delivered)
	return d
}

func (e *entry) reportToSend() converge.Report {
	if e.storeErr != nil && e.report.Revision != e.desired.Revision {
		return wire.Refusal(e.desired.Name, e.desired.Revision, converge.ApplyRefused,
			fmt.Sprintf("the agent cannot store the desired state: %v", e.storeErr))
	}
	return e.report
}

// withinSizeLimit replaces a report that the hub would refuse, and that would then end every stream.
func withinSizeLimit(report converge.Report) *agentv1.Report {
	m := wire.FromReport(report)
	if size := proto.Size(m); size > maxReportBytes {
		return wire.FromReport(wire.Refusal(report.Name, report.Revision, converge.CannotObserve,
			fmt.Sprintf("the report takes %d bytes, and an agent can send %d", size, maxReportBytes)))
	}
	return m
}
