package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"

	"github.com/axle-hub/axle/agent/internal/identity"
	"github.com/axle-hub/axle/internal/converge/wire"
)

const heartbeatsPerTimeout = 3

var (
	errSilent         = errors.New("the hub does not answer")
	errClusterChanged = errors.New("the identity of the agent's cluster has changed")
)

// stream is one open connection to the gateway.
type stream struct {
	agent *Agent
	grpc  agentv1.Gateway_ConnectClient
	// timeout is how long either side may be silent.
	timeout time.Duration
	// requests and certificates carry renewals.
	requests     chan *agentv1.Renew
	certificates chan *agentv1.Certificate
}

// connect holds a stream for as long as it lasts, and returns why it ended.
func (a *Agent) connect(ctx context.Context) error {
	id := a.identity.Load()
	if id == nil {
		return errNotJoined
	}
	if time.Now().After(id.Expires()) {
		return errExpired
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	a.endStream.Store(&cancel)
	watchdog := time.AfterFunc(openTimeout, func() { cancel(errSilent) })
	defer watchdog.Stop()

	err := a.call(id.CA, []tls.Certificate{id.Certificate}, func(gateway agentv1.GatewayClient) error {
		s, err := a.open(ctx, gateway, id)
		if err != nil {
			return err
		}
		a.connected.Store(true)
		defer a.connected.Store(false)

		var running sync.WaitGroup
		defer running.Wait()
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		running.Go(func() { s.send(ctx) })
		running.Go(func() { s.keepRenewed(ctx) })
		return s.receive(watchdog)
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (a *Agent) open(ctx context.Context, gateway agentv1.GatewayClient, id *identity.Identity) (*stream, error) {
	conn, err := gateway.Connect(ctx)
	if err != nil {
		return nil, err
	}
	hello := a.desired.Hello(id.Spoke)
	// The header says that the agent is admitted. Without one, Recv tells why not.
	if header, _ := conn.Header(); header != nil {
		err := conn.Send(&agentv1.AgentMessage{Body: &agentv1.AgentMessage_Hello{Hello: hello}})
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
	first, err := conn.Recv()
	if err != nil {
		return nil, err
	}
	welcome := first.GetWelcome()
	mode := welcome.GetMode()
	if mode != agentv1.Mode_MODE_PUSH && mode != agentv1.Mode_MODE_PULL || welcome.GetTimeoutMillis() == 0 {
		return nil, fmt.Errorf("this agent does not understand the hub's welcome (%v)", welcome)
	}
	if !a.desired.Begin(id.Spoke, mode, hello.GetClusterId()) {
		return nil, errClusterChanged
	}
	a.hubAnswered()
	a.metrics.streams.Inc()
	a.config.Log.Info("Connected to the hub", "hub", a.config.Hub, "spoke", id.Spoke, "pull", mode == agentv1.Mode_MODE_PULL)
	return &stream{
		agent:        a,
		grpc:         conn,
		timeout:      time.Duration(welcome.GetTimeoutMillis()) * time.Millisecond,
		requests:     make(chan *agentv1.Renew),
		certificates: make(chan *agentv1.Certificate, 1),
	}, nil
}

func (s *stream) receive(watchdog *time.Timer) error {
	for {
		watchdog.Reset(s.timeout)
		m, err := s.grpc.Recv()
		if err != nil {
			return err
		}
		switch body := m.GetBody().(type) {
		case *agentv1.HubMessage_Changes:
			s.agent.desired.Change(body.Changes)
		case *agentv1.HubMessage_Certificate:
			select {
			case s.certificates <- body.Certificate:
			default:
			}
		}
	}
}

// send stops at the first failure, which ends the stream and which receive then explains.
func (s *stream) send(ctx context.Context) {
	heartbeat := time.NewTicker(s.timeout / heartbeatsPerTimeout)
	defer heartbeat.Stop()
	for m := s.clusterMessage(); m.Body == nil || s.grpc.Send(m) == nil; {
		m = &agentv1.AgentMessage{}
		select {
		case <-ctx.Done():
			return
		case <-heartbeat.C:
			m.Body = &agentv1.AgentMessage_Heartbeat{Heartbeat: &agentv1.Heartbeat{}}
		case request := <-s.requests:
			m.Body = &agentv1.AgentMessage_Renew{Renew: request}
		case <-s.agent.clusterChanged:
			m = s.clusterMessage()
		case <-s.agent.desired.Reportable():
			if reports := s.agent.desired.Reports(); len(reports) > 0 {
				m.Body = &agentv1.AgentMessage_Reports{Reports: &agentv1.Reports{Reports: reports}}
			}
		}
	}
}

// clusterMessage describes the spoke. It has no body while nothing is known.
func (s *stream) clusterMessage() *agentv1.AgentMessage {
	m := &agentv1.AgentMessage{}
	if info := s.agent.cluster.Load(); info != nil {
		m.Body = &agentv1.AgentMessage_Cluster{Cluster: wire.FromCluster(*info)}
	}
	return m
}
