package gateway

import (
	"fmt"

	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/util/sets"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/wire"
)

const maxDesiredBytes = agentv1.MaxMessageBytes - 2*wire.BatchBytes

// An inventory knows what one agent holds, and so what it has to be sent.
type inventory struct {
	// revisions are those that the agent holds, by name.
	revisions map[string]string
	// unconfirmed names what the agent is to forget unless the hub still wants it.
	unconfirmed sets.Set[string]
	// reports are the agent's that the hub had when the stream opened. Each is dropped once its Object has been sent.
	reports map[string]converge.Report
}

func newInventory(hello *agentv1.Hello, mode agentv1.Mode, reports map[string]converge.Report) *inventory {
	inv := &inventory{revisions: map[string]string{}, unconfirmed: sets.New[string](), reports: map[string]converge.Report{}}
	if hello.GetMode() != mode {
		return inv
	}
	for _, h := range hello.GetHoldings() {
		inv.revisions[h.GetName()] = h.GetRevision()
		if mode == agentv1.Mode_MODE_PUSH || h.GetSpent() {
			inv.unconfirmed.Insert(h.GetName())
		}
		if report, ok := reports[h.GetName()]; ok {
			inv.reports[h.GetName()] = report
		}
	}
	return inv
}

// plan returns the messages that carry changes to the agent, and a report on each Object that is too large to send.
func (inv *inventory) plan(set []converge.Desired, forget []string) (messages []*agentv1.Changes, refusals []converge.Report) {
	size := 0
	batchFor := func(bytes int) *agentv1.Changes {
		if len(messages) == 0 || size >= wire.BatchBytes {
			messages, size = append(messages, &agentv1.Changes{}), 0
		}
		size += bytes
		return messages[len(messages)-1]
	}
	for _, name := range forget {
		if _, held := inv.revisions[name]; held {
			m := batchFor(len(name))
			m.Forget = append(m.Forget, name)
		}
		delete(inv.revisions, name)
		inv.confirm(name)
	}
	for _, d := range set {
		report, reported := inv.reports[d.Name]
		inv.confirm(d.Name)
		if revision, held := inv.revisions[d.Name]; held && revision == d.Revision {
			keep := &agentv1.Keep{Name: d.Name}
			if reported {
				keep.ReportDigest = wire.Digest(report)
			}
			m := batchFor(proto.Size(keep))
			m.Keep = append(m.Keep, keep)
			continue
		}
		desired := wire.FromDesired(d)
		bytes := proto.Size(desired)
		if bytes > maxDesiredBytes {
			refusals = append(refusals, wire.Refusal(d.Name, d.Revision, converge.InvalidDesired,
				fmt.Sprintf("the Object takes %d bytes, and an agent can be sent %d", bytes, maxDesiredBytes)))
			continue
		}
		m := batchFor(bytes)
		m.Set, inv.revisions[d.Name] = append(m.Set, desired), d.Revision
	}
	return messages, refusals
}

// stale names what the hub has not asked for and the agent can safely forget. That is never a manifest
// that a pull agent keeps applied: the hub may lack an Object only because it is being restored.
func (inv *inventory) stale() []string { return inv.unconfirmed.UnsortedList() }

func (inv *inventory) confirm(name string) {
	delete(inv.unconfirmed, name)
	delete(inv.reports, name)
}
