package gateway

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
	"github.com/axle-hub/axle/hub/internal/delivery"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/wire"
)

// settleTimeouts is how long, in agent timeouts, a hub gets to mention all that it still wants.
const settleTimeouts = 2

var errSilent = status.Error(codes.DeadlineExceeded, "the agent has gone silent")

// link joins one stream to its spoke's session. One goroutine runs it.
type link struct {
	*gateway
	who     caller
	pipe    pipe
	session *delivery.Session
	ledger  *ledger

	// outbox is refilled only once it is empty, so changes for a slow agent coalesce in the session.
	outbox []*agentv1.HubMessage
	// answer goes ahead of the outbox. Any message is a sign of life, so one is enough.
	answer *agentv1.HubMessage
}

func (l *link) run(ctx context.Context, doubt <-chan struct{}) error {
	silence := time.NewTimer(l.options.AgentTimeout)
	defer silence.Stop()
	settled := time.After(settleTimeouts * l.options.AgentTimeout)

	l.queue(l.session.Drain())
	for {
		next, out, changed := l.answer, l.pipe.out, l.session.Changed()
		if len(l.outbox) > 0 {
			changed = nil
			if next == nil {
				next = l.outbox[0]
			}
		}
		if next == nil {
			out = nil
		}

		select {
		case out <- next:
			l.sent(next)
		case <-changed:
			l.queue(l.session.Drain())
		case <-settled:
			l.queue(l.session.Drain())
			l.queue(nil, l.ledger.leftovers())
		case m := <-l.pipe.in:
			if err := l.handle(ctx, m); err != nil {
				return err
			}
			silence.Reset(l.options.AgentTimeout)
		case <-doubt:
			if err := l.admit(ctx, l.who); err != nil {
				return err
			}
		case <-l.session.Done():
			return status.Error(codes.Aborted, "the spoke has changed, or another agent has connected for it")
		case <-silence.C:
			return errSilent
		case err := <-l.pipe.failed:
			return err
		}
	}
}

func (l *link) sent(m *agentv1.HubMessage) {
	if m == l.answer {
		l.answer = nil
		return
	}
	l.outbox[0] = nil
	l.outbox = l.outbox[1:]
}

func (l *link) queue(set []converge.Desired, forget []string) {
	messages, refusals := l.ledger.plan(set, forget)
	for _, changes := range messages {
		changesSent.WithLabelValues(actionSet).Add(float64(len(changes.GetSet())))
		changesSent.WithLabelValues(actionKeep).Add(float64(len(changes.GetKeep())))
		changesSent.WithLabelValues(actionForget).Add(float64(len(changes.GetForget())))
		l.outbox = append(l.outbox, &agentv1.HubMessage{Body: &agentv1.HubMessage_Changes{Changes: changes}})
	}
	for _, report := range refusals {
		l.session.Report(report)
	}
}

func (l *link) handle(ctx context.Context, m *agentv1.AgentMessage) error {
	switch body := m.GetBody().(type) {
	case *agentv1.AgentMessage_Heartbeat:
		if l.answer == nil {
			l.answer = &agentv1.HubMessage{Body: &agentv1.HubMessage_Heartbeat{Heartbeat: &agentv1.Heartbeat{}}}
		}
	case *agentv1.AgentMessage_Reports:
		for _, m := range body.Reports.GetReports() {
			report, err := wire.ToReport(m)
			if err != nil {
				return status.Error(codes.InvalidArgument, err.Error())
			}
			l.session.Report(report)
			reportsReceived.Inc()
		}
	case *agentv1.AgentMessage_Cluster:
		info, err := wire.ToCluster(body.Cluster)
		if err != nil {
			return status.Error(codes.InvalidArgument, err.Error())
		}
		l.session.Cluster(info)
	case *agentv1.AgentMessage_Renew:
		issued, err := l.renew(ctx, l.who, body.Renew.GetCsr())
		if errors.Is(err, errTryLater) {
			return nil // the agent asks again, and its present certificate still serves
		}
		if err != nil {
			return err
		}
		l.answer = &agentv1.HubMessage{Body: &agentv1.HubMessage_Certificate{Certificate: issued}}
	}
	return nil
}
