package gateway

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/wire"
)

const maxDesiredBytes = agentv1.MaxMessageBytes - 2*wire.BatchBytes

// ledger knows what one agent holds, and so what it has to be sent.
type ledger struct {
	// holds maps names to revisions.
	holds map[string]string
	// spare names what the agent can do without, unless the hub mentions it.
	spare map[string]bool
	// reports are those that the hub had when the stream opened, until their names are mentioned.
	reports map[string]converge.Report
}

func newLedger(hello *agentv1.Hello, mode agentv1.Mode, reports map[string]converge.Report) *ledger {
	l := &ledger{holds: map[string]string{}, spare: map[string]bool{}, reports: map[string]converge.Report{}}
	if hello.GetMode() != mode {
		return l
	}
	for _, h := range hello.GetHoldings() {
		l.holds[h.GetName()] = h.GetRevision()
		if mode == agentv1.Mode_MODE_PUSH || h.GetSpent() {
			l.spare[h.GetName()] = true
		}
		if report, ok := reports[h.GetName()]; ok {
			l.reports[h.GetName()] = report
		}
	}
	return l
}

// plan returns the messages that carry changes to the agent, and a report on each that cannot go.
func (l *ledger) plan(set []converge.Desired, forget []string) (messages []*agentv1.Changes, refusals []converge.Report) {
	size := 0
	room := func(bytes int) *agentv1.Changes {
		if len(messages) == 0 || size >= wire.BatchBytes {
			messages, size = append(messages, &agentv1.Changes{}), 0
		}
		size += bytes
		return messages[len(messages)-1]
	}
	for _, name := range forget {
		if _, held := l.holds[name]; held {
			m := room(len(name))
			m.Forget = append(m.Forget, name)
		}
		delete(l.holds, name)
		l.mention(name)
	}
	for _, d := range set {
		report, reported := l.reports[d.Name]
		l.mention(d.Name)
		if revision, held := l.holds[d.Name]; held && revision == d.Revision {
			keep := &agentv1.Keep{Name: d.Name}
			if reported {
				keep.ReportDigest = wire.Digest(report)
			}
			m := room(proto.Size(keep))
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
		m := room(bytes)
		m.Set, l.holds[d.Name] = append(m.Set, desired), d.Revision
	}
	return messages, refusals
}

// leftovers names what the hub has not mentioned and the agent can safely forget. That is never a
// manifest that a pull agent keeps applied: a hub may be silent only because it is being restored.
func (l *ledger) leftovers() []string {
	var names []string
	for name := range l.spare {
		names = append(names, name)
	}
	return names
}

func (l *ledger) mention(name string) {
	delete(l.spare, name)
	delete(l.reports, name)
}
