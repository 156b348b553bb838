package gateway

import (
	"cmp"
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
	"github.com/axle-hub/axle/hub/internal/delivery"
	"github.com/axle-hub/axle/hub/internal/runtime/waiters"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/wire"
)

// staleAfterTimeouts is how long, in agent timeouts, a hub that has just started gets to ask for all that it
// still wants. The agent is then told to forget what is stale.
const staleAfterTimeouts = 2

var errSilent = status.Error(codes.DeadlineExceeded, "the agent has gone silent")

// A stream carries messages between one agent and its spoke's session. One goroutine runs it.
type stream struct {
	who        caller
	timeout    time.Duration
	enrolments *enrolments
	pipe       pipe
	session    *delivery.Session
	inventory  *inventory

	// outbox is refilled only once it is empty, so changes for a slow agent coalesce in the session.
	outbox []*agentv1.HubMessage
	// reply, to a heartbeat or a renewal, goes ahead of the outbox. Any message answers a heartbeat, so one is enough.
	reply *agentv1.HubMessage
}

func (s *stream) run(ctx context.Context, recheck chan struct{}) error {
	silence := time.NewTimer(s.timeout)
	defer silence.Stop()
	pruneStale := time.After(staleAfterTimeouts * s.timeout)

	s.enqueue(s.session.TakeChanges())
	for {
		next, out, changed := s.reply, s.pipe.out, s.session.Changed()
		if len(s.outbox) > 0 {
			changed = nil
			next = cmp.Or(s.reply, s.outbox[0])
		}
		if next == nil {
			out = nil
		}

		select {
		case out <- next:
			s.sent(next)
		case <-changed:
			s.enqueue(s.session.TakeChanges())
		case <-pruneStale:
			s.enqueue(s.session.TakeChanges())
			s.enqueue(nil, s.inventory.stale())
		case m := <-s.pipe.in:
			if err := s.handle(ctx, m); err != nil {
				return err
			}
			silence.Reset(s.timeout)
		case <-recheck:
			s.enrolments.rechecks.subscribe(recheck, s.who.Spoke)
			if err := s.enrolments.authorize(ctx, s.who); err != nil {
				return err
			}
		case <-s.session.Done():
			return status.Error(codes.Aborted, "the spoke has changed, or another agent has connected for it")
		case <-silence.C:
			return errSilent
		case err := <-s.pipe.failed:
			return err
		}
	}
}

func (s *stream) sent(m *agentv1.HubMessage) {
	if m == s.reply {
		s.reply = nil
		return
	}
	s.outbox[0] = nil
	s.outbox = s.outbox[1:]
}

func (s *stream) enqueue(set []converge.Desired, forget []string) {
	messages, refusals := s.inventory.plan(set, forget)
	for _, changes := range messages {
		changesSent.WithLabelValues(actionSet).Add(float64(len(changes.GetSet())))
		changesSent.WithLabelValues(actionKeep).Add(float64(len(changes.GetKeep())))
		changesSent.WithLabelValues(actionForget).Add(float64(len(changes.GetForget())))
		s.outbox = append(s.outbox, &agentv1.HubMessage{Body: &agentv1.HubMessage_Changes{Changes: changes}})
	}
	for _, report := range refusals {
		s.session.Report(report)
	}
}

func (s *stream) handle(ctx context.Context, m *agentv1.AgentMessage) error {
	switch body := m.GetBody().(type) {
	case *agentv1.AgentMessage_Heartbeat:
		if s.reply == nil {
			s.reply = &agentv1.HubMessage{Body: &agentv1.HubMessage_Heartbeat{Heartbeat: &agentv1.Heartbeat{}}}
		}
	case *agentv1.AgentMessage_Reports:
		for _, m := range body.Reports.GetReports() {
			report, err := wire.ToReport(m)
			if err != nil {
				return status.Error(codes.InvalidArgument, err.Error())
			}
			s.session.Report(report)
			reportsReceived.Inc()
		}
	case *agentv1.AgentMessage_Cluster:
		info, err := wire.ToCluster(body.Cluster)
		if err != nil {
			return status.Error(codes.InvalidArgument, err.Error())
		}
		s.session.SetClusterInfo(info)
	case *agentv1.AgentMessage_Renew:
		issued, err := s.enrolments.renew(ctx, s.who, body.Renew.GetCsr())
		if errors.Is(err, errTryLater) {
			return nil // The agent asks again, and its present certificate is still valid.
		}
		if err != nil {
			return err
		}
		s.reply = &agentv1.HubMessage{Body: &agentv1.HubMessage_Certificate{Certificate: issued}}
	}
	return nil
}

// everySpoke stands for all spokes in a request for a recheck. No spoke has this name.
const everySpoke = "*"

// rechecks tells open streams to authorize their agent again, because a CA or an enrolment has changed.
type rechecks struct {
	streams waiters.Set[chan struct{}, string]
}

// subscribe has a stream's channel receive the next request. It must come before each check of the
// agent, so that no revocation after the check is missed.
func (r *rechecks) subscribe(stream chan struct{}, spoke string) {
	r.streams.Add(stream, spoke)
	r.streams.Add(stream, everySpoke)
}

func (r *rechecks) request(spoke string) {
	r.streams.Wake(spoke, func(stream chan struct{}) {
		select {
		case stream <- struct{}{}:
		default:
		}
	})
}
