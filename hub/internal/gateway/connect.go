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

// Connect serves an agent's stream. Its spoke comes from the certificate, and from nothing it says.
func (g *gateway) Connect(stream agentv1.Gateway_ConnectServer) error {
	if !g.leads() {
		return status.Error(codes.Aborted, delivery.ErrNotLeading.Error())
	}
	ctx := stream.Context()
	from, _ := peer.FromContext(ctx)
	who, err := g.identify(from.AuthInfo)
	if err != nil {
		connects.WithLabelValues(resultRefused).Inc()
		return status.Error(codes.Unauthenticated, err.Error())
	}
	log := g.log.WithValues("spoke", who.Spoke, "address", from.Addr.String())

	doubt, unsubscribe := g.audit.subscribe(who.Spoke)
	defer unsubscribe()
	s, err := g.open(ctx, who, stream)
	if err != nil {
		connects.WithLabelValues(resultRefused).Inc()
		log.V(1).Info("Refused a stream", "reason", status.Convert(err).Message())
		return err
	}
	defer s.session.Close()
	connects.WithLabelValues(resultAccepted).Inc()
	openStreams.Inc()
	defer openStreams.Dec()

	log.Info("An agent connected", "pull", s.session.Pull())
	err = s.run(ctx, doubt)
	log.Info("An agent disconnected", "reason", status.Convert(err).Message())
	return err
}

func (g *gateway) open(ctx context.Context, who caller, stream agentv1.Gateway_ConnectServer) (*link, error) {
	if err := g.admit(ctx, who); err != nil {
		return nil, err
	}
	if err := stream.SendHeader(metadata.MD{}); err != nil {
		return nil, err
	}
	l := &link{gateway: g, who: who, pipe: newPipe(stream)}

	var hello *agentv1.Hello
	select {
	case m := <-l.pipe.in:
		hello = m.GetHello()
	case err := <-l.pipe.failed:
		return nil, err
	case <-time.After(g.options.AgentTimeout):
		return nil, errSilent
	}
	if hello == nil {
		return nil, status.Error(codes.InvalidArgument, "a stream starts with Hello")
	}

	clusterID, err := wire.ToClusterID(hello)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	if l.session, err = g.host.Fleet.Attach(who.Spoke, clusterID); errors.Is(err, delivery.ErrNotLeading) {
		return nil, status.Error(codes.Aborted, err.Error())
	} else if err != nil {
		return nil, status.Error(codes.NotFound, err.Error())
	}
	mode := agentv1.Mode_MODE_PUSH
	if l.session.Pull() {
		mode = agentv1.Mode_MODE_PULL
	}
	l.ledger = newLedger(hello, mode, l.session.Held())
	welcome := &agentv1.HubMessage{Body: &agentv1.HubMessage_Welcome{Welcome: &agentv1.Welcome{
		Mode:          mode,
		TimeoutMillis: uint32(g.options.AgentTimeout.Milliseconds()), // an hour at most
	}}}
	select {
	case l.pipe.out <- welcome:
		return l, nil
	case err := <-l.pipe.failed:
		l.session.Close()
		return nil, err
	}
}

// pipe turns a stream's blocking calls into channels. Its goroutines end with the stream.
type pipe struct {
	in     chan *agentv1.AgentMessage
	out    chan *agentv1.HubMessage
	failed chan error
}

func newPipe(stream agentv1.Gateway_ConnectServer) pipe {
	p := pipe{in: make(chan *agentv1.AgentMessage), out: make(chan *agentv1.HubMessage), failed: make(chan error, 2)}
	go func() { p.failed <- p.receive(stream) }()
	go func() { p.failed <- p.send(stream) }()
	return p
}

func (p pipe) receive(stream agentv1.Gateway_ConnectServer) error {
	for {
		m, err := stream.Recv()
		if err != nil {
			return err
		}
		select {
		case p.in <- m:
		case <-stream.Context().Done():
			return stream.Context().Err()
		}
	}
}

func (p pipe) send(stream agentv1.Gateway_ConnectServer) error {
	for {
		select {
		case m := <-p.out:
			if err := stream.Send(m); err != nil {
				return err
			}
		case <-stream.Context().Done():
			return stream.Context().Err()
		}
	}
}
