package gateway

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
	"github.com/axle-hub/axle/hub/internal/delivery"
	"github.com/axle-hub/axle/internal/converge/wire"
)

// Connect serves an agent's stream. Its spoke comes from the certificate, and from nothing that the agent says.
func (s *server) Connect(rpc agentv1.Gateway_ConnectServer) error {
	if !isLeader(s.elected) {
		return status.Error(codes.Aborted, delivery.ErrNotLeading.Error())
	}
	ctx := rpc.Context()
	from, _ := peer.FromContext(ctx)
	who, err := authenticate(s.cas.current(), from.AuthInfo, time.Now())
	if err != nil {
		connects.WithLabelValues(resultRefused).Inc()
		return status.Error(codes.Unauthenticated, err.Error())
	}
	log := s.log.WithValues("spoke", who.Spoke, "address", from.Addr.String())

	recheck := make(chan struct{}, 1)
	s.enrolments.rechecks.subscribe(recheck, who.Spoke)
	defer s.enrolments.rechecks.streams.Forget(recheck)
	stream, err := s.openStream(ctx, who, rpc)
	if err != nil {
		connects.WithLabelValues(resultRefused).Inc()
		log.V(1).Info("Refused a stream", "reason", status.Convert(err).Message())
		return err
	}
	defer stream.session.Close()
	connects.WithLabelValues(resultAccepted).Inc()
	openStreams.Inc()
	defer openStreams.Dec()

	log.Info("An agent connected", "pull", stream.session.Pull())
	err = stream.run(ctx, recheck)
	log.Info("An agent disconnected", "reason", status.Convert(err).Message())
	return err
}

// openStream authorizes the agent, waits for its Hello, attaches it to its spoke, and sends the Welcome.
func (s *server) openStream(ctx context.Context, who caller, rpc agentv1.Gateway_ConnectServer) (*stream, error) {
	if err := s.enrolments.authorize(ctx, who); err != nil {
		return nil, err
	}
	if err := rpc.SendHeader(metadata.MD{}); err != nil {
		return nil, err
	}
	pipe := newPipe(rpc)
	hello, err := pipe.awaitHello(s.agentTimeout)
	if err != nil {
		return nil, err
	}
	clusterID, err := wire.ToClusterID(hello)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	session, err := s.fleet.Attach(who.Spoke, clusterID)
	if errors.Is(err, delivery.ErrNotLeading) {
		return nil, status.Error(codes.Aborted, err.Error())
	} else if err != nil {
		return nil, status.Error(codes.NotFound, err.Error())
	}

	mode := agentv1.Mode_MODE_PUSH
	if session.Pull() {
		mode = agentv1.Mode_MODE_PULL
	}
	opened := &stream{
		who: who, timeout: s.agentTimeout, enrolments: s.enrolments,
		pipe: pipe, session: session, inventory: newInventory(hello, mode, session.Reports()),
	}
	welcome := &agentv1.HubMessage{Body: &agentv1.HubMessage_Welcome{Welcome: &agentv1.Welcome{
		Mode:          mode,
		TimeoutMillis: uint32(s.agentTimeout.Milliseconds()), // an hour at most
	}}}
	select {
	case pipe.out <- welcome:
		return opened, nil
	case err := <-pipe.failed:
		session.Close()
		return nil, err
	}
}

// A pipe turns a stream's blocking calls into channels. Its goroutines end with the stream.
type pipe struct {
	in     chan *agentv1.AgentMessage
	out    chan *agentv1.HubMessage
	failed chan error
}

func newPipe(rpc agentv1.Gateway_ConnectServer) pipe {
	p := pipe{in: make(chan *agentv1.AgentMessage), out: make(chan *agentv1.HubMessage), failed: make(chan error, 2)}
	go func() { p.failed <- p.receive(rpc) }()
	go func() { p.failed <- p.send(rpc) }()
	return p
}

func (p pipe) awaitHello(timeout time.Duration) (*agentv1.Hello, error) {
	select {
	case m := <-p.in:
		if m.GetHello() == nil {
			return nil, status.Error(codes.InvalidArgument, "a stream starts with Hello")
		}
		return m.GetHello(), nil
	case err := <-p.failed:
		return nil, err
	case <-time.After(timeout):
		return nil, errSilent
	}
}

func (p pipe) receive(rpc agentv1.Gateway_ConnectServer) error {
	for {
		m, err := rpc.Recv()
		if err != nil {
			return err
		}
		select {
		case p.in <- m:
		case <-rpc.Context().Done():
			return rpc.Context().Err()
		}
	}
}

func (p pipe) send(rpc agentv1.Gateway_ConnectServer) error {
	for {
		select {
		case m := <-p.out:
			if err := rpc.Send(m); err != nil {
				return err
			}
		case <-rpc.Context().Done():
			return rpc.Context().Err()
		}
	}
}
