// Package gateway is the hub's endpoint for agents. It keeps their CA, trades tokens for
// certificates, and links each agent's stream to the delivery to its own spoke, and to no other.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/internal/trust/authority"
	"github.com/axle-hub/axle/internal/trust/enrolment"
)

// requestTimeout bounds the hub's own requests on behalf of an agent.
const requestTimeout = 10 * time.Second

// Options are the gateway's flags.
type Options struct {
	BindAddress         string
	AgentTimeout        time.Duration
	CertificateLifetime time.Duration
}

// AddFlags registers the flags and sets their defaults.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.BindAddress, "gateway-bind-address", ":7443", `Address that agents dial, or "0" for none`)
	flags.DurationVar(&o.AgentTimeout, "agent-timeout", 30*time.Second, "How long an agent may be silent before it counts as disconnected")
	flags.DurationVar(&o.CertificateLifetime, "agent-certificate-lifetime", 90*24*time.Hour, "Lifetime of an agent's certificate, which it renews half-way")
}

func (o Options) validate() error {
	if o.AgentTimeout < time.Second || o.AgentTimeout > time.Hour {
		return fmt.Errorf("--agent-timeout must be between 1s and 1h, not %s", o.AgentTimeout)
	}
	if o.CertificateLifetime < 5*time.Second {
		return fmt.Errorf("--agent-certificate-lifetime must be at least 5s, not %s", o.CertificateLifetime)
	}
	return nil
}

type gateway struct {
	agentv1.UnimplementedGatewayServer

	host    *host.Host
	options Options
	log     logr.Logger

	cas           atomic.Pointer[authority.Set]
	cached, live  enrolment.Roster
	doubtfulJoins *rate.Limiter
	audit         audit
}

// Setup adds the gateway to the hub. Every replica listens, and only the leader takes streams.
func Setup(ctx context.Context, h *host.Host, o Options) error {
	if err := o.validate(); err != nil {
		return err
	}
	g := &gateway{
		host:          h,
		options:       o,
		log:           h.Manager.GetLogger().WithName("gateway"),
		cached:        enrolment.Roster{Reader: h.Client, Namespace: h.Namespace},
		live:          enrolment.Roster{Reader: h.Reader, Writer: h.Client, Namespace: h.Namespace},
		doubtfulJoins: rate.NewLimiter(doubtfulJoinsPerSecond, doubtfulJoinBurst),
	}
	g.cas.Store(&authority.Set{})
	if err := errors.Join(g.watchCAs(), g.watchEnrolments(), h.Manager.AddReadyzCheck("agent-ca", g.hasCA)); err != nil {
		return fmt.Errorf("set up the gateway: %w", err)
	}
	if o.BindAddress == "0" {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.BindAddress)
	if err != nil {
		return fmt.Errorf("listen for agents: %w", err)
	}
	return h.Manager.Add(endpoint{server: g.newServer(), listener: listener})
}

func (g *gateway) authorities() authority.Set { return *g.cas.Load() }

func (g *gateway) leads() bool {
	select {
	case <-g.host.Manager.Elected():
		return true
	default:
		return false
	}
}

// endpoint serves for as long as the manager runs.
type endpoint struct {
	server   *grpc.Server
	listener net.Listener
}

func (endpoint) NeedLeaderElection() bool { return false }

func (e endpoint) Start(ctx context.Context) error {
	// Streams never end by themselves, so there is nothing to wait for gracefully.
	defer context.AfterFunc(ctx, e.server.Stop)()
	if err := e.server.Serve(e.listener); err != nil && ctx.Err() == nil {
		return fmt.Errorf("serve agents: %w", err)
	}
	return nil
}
