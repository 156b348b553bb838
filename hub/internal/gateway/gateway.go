// Package gateway is the hub's gRPC endpoint for agents. It trades join tokens for certificates
// (enrolment.go), and connects each agent's stream to the deliveries for its own spoke, and for no other
// (connect.go, stream.go). Two controllers support that: one of the agents' CAs (cas.go), and one of their enrolments.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
	"github.com/axle-hub/axle/hub/internal/delivery"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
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

// server implements the agents' protocol.
type server struct {
	agentv1.UnimplementedGatewayServer

	log          logr.Logger
	elected      <-chan struct{}
	agentTimeout time.Duration
	fleet        *delivery.Fleet
	cas          *caController
	enrolments   *enrolments
	// unverifiedJoins limits the joins whose token the cache does not show to be good.
	unverifiedJoins *rate.Limiter
}

// Setup adds the gateway to the hub. Every replica listens, and only the leader takes streams.
func Setup(ctx context.Context, h *host.Host, o Options) error {
	if err := o.validate(); err != nil {
		return err
	}
	log, rechecks := h.Manager.GetLogger().WithName("gateway"), &rechecks{}
	cas := &caController{log: log, client: h.Client, live: h.Reader, namespace: h.Namespace, elected: h.Manager.Elected(), rechecks: rechecks}
	enrolments := &enrolments{
		log: log, cas: cas, rechecks: rechecks, certificateLifetime: o.CertificateLifetime,
		cached: enrolment.Store{Reader: h.Client, Namespace: h.Namespace},
		live:   enrolment.Store{Reader: h.Reader, Writer: h.Client, Namespace: h.Namespace},
	}
	if err := errors.Join(cas.setup(h.Manager), enrolments.setup(h.Manager)); err != nil {
		return fmt.Errorf("set up the gateway: %w", err)
	}
	if o.BindAddress == "0" {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.BindAddress)
	if err != nil {
		return fmt.Errorf("listen for agents: %w", err)
	}
	return h.Manager.Add(endpoint{listener: listener, server: newGRPCServer(&server{
		log: log, elected: h.Manager.Elected(), agentTimeout: o.AgentTimeout, fleet: h.Fleet,
		cas: cas, enrolments: enrolments,
		unverifiedJoins: rate.NewLimiter(unverifiedJoinsPerSecond, unverifiedJoinBurst),
	})})
}

func isLeader(elected <-chan struct{}) bool {
	select {
	case <-elected:
		return true
	default:
		return false
	}
}

// An endpoint serves for as long as the manager runs.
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
