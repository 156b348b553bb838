// Package agent is the program on a spoke. It joins a hub, holds one stream to its gateway, and
// reports on the spoke's resources, which in pull mode it also applies.
//
// Start with Agent.Run. connect.go and stream.go have the connection, and package desired the work.
package agent

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/dynamic"

	"github.com/axle-hub/axle/agent/internal/desired"
	"github.com/axle-hub/axle/agent/internal/identity"
	"github.com/axle-hub/axle/agent/internal/secrets"
	"github.com/axle-hub/axle/agent/internal/store"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/clusterinfo"
)

// hubWait is how long a restarted agent waits for the hub before it acts on its store.
const hubWait = 5 * time.Second

// Config is what an Agent works with.
type Config struct {
	// Hub is the gateway's host and port.
	Hub string
	// TokenFile holds a join token. It is read whenever the agent has no certificate that works.
	TokenFile string
	// Namespace is where the agent keeps its Secrets, through Client.
	Namespace string
	Client    dynamic.Interface
	// NewEngine returns an engine for the spoke.
	NewEngine func(converge.Options) (*converge.Engine, error)
	// Describe reports on the spoke as a whole, at first and on each change, until ctx ends.
	Describe func(ctx context.Context, changed func(clusterinfo.Info)) error
	// Tracker is what the requests of Client, NewEngine and Describe go through. Without one the
	// agent states no cluster.
	Tracker *clusterinfo.Tracker
	Log     logr.Logger
}

// Agent serves one spoke.
type Agent struct {
	config     Config
	metrics    *metrics
	identities identity.Store
	desired    *desired.State

	identity  atomic.Pointer[identity.Identity]
	connected atomic.Bool
	// endStream ends the latest stream.
	endStream atomic.Pointer[context.CancelCauseFunc]
	// refusedToken is the hash of the last token that the hub turned down.
	refusedToken string
	// hubAnswered ends the wait of hubWait.
	hubAnswered func()

	cluster        atomic.Pointer[clusterinfo.Info]
	clusterChanged chan struct{}
}

// New returns an agent. It makes no request.
func New(c Config) *Agent {
	return &Agent{
		config:         c,
		metrics:        newMetrics(),
		identities:     identity.Store{Secrets: secrets.Client{Dynamic: c.Client, Namespace: c.Namespace}},
		clusterChanged: make(chan struct{}, 1),
	}
}

// Run serves until ctx ends. It fails only if waiting cannot help: the agent may not read its own
// Secrets, or it has never joined and has no token that the hub takes.
func (a *Agent) Run(ctx context.Context) error {
	if err := a.restore(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	answered := make(chan struct{})
	a.hubAnswered = sync.OnceFunc(func() { close(answered) })

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return a.stayConnected(ctx) })
	group.Go(func() error { return a.config.Describe(ctx, a.setClusterInfo) })
	group.Go(func() error {
		// The spoke may have left pull mode while the agent was down, and the store be out of date.
		select {
		case <-answered:
		case <-time.After(hubWait):
		}
		return a.desired.Run(ctx)
	})
	return group.Wait()
}

// restore reads what the agent has kept on its spoke, and waits for an API server that is away.
func (a *Agent) restore(ctx context.Context) error {
	for pause := (backoff{}); ; {
		err := a.load(ctx)
		if err == nil || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
			return err
		}
		if ctx.Err() == nil {
			a.config.Log.Error(err, "Cannot read the agent's Secrets")
		}
		if !pause.wait(ctx, maxBackoff) {
			return nil
		}
	}
}

func (a *Agent) load(ctx context.Context) error {
	switch id, err := a.identities.Load(ctx); {
	case errors.Is(err, identity.ErrDamaged):
		a.config.Log.Error(err, "The agent has to join again")
	case err != nil:
		return err
	case id != nil:
		a.setIdentity(id)
	}
	stored, err := store.Load(ctx, a.identities.Secrets, a.config.Log)
	if err != nil {
		return err
	}
	a.desired = desired.New(desired.Config{
		Store: stored,
		Log:   a.config.Log,
		NewEngine: func(o converge.Options) (*converge.Engine, error) {
			o.OnDrift = func(string, converge.Target) { a.metrics.drifts.Inc() }
			o.OnRepair = func(_ string, _ converge.Target, took time.Duration) { a.metrics.repairs.Observe(took.Seconds()) }
			return a.config.NewEngine(o)
		},
		OnStore: func(err error) { a.metrics.storeFailures.Add(oneIf(err != nil)) },
	})
	if a.config.Tracker != nil {
		a.config.Tracker.Notify(a.setClusterID)
	}
	a.metrics.addStateGauges(a.desired, &a.connected)
	return nil
}

func (a *Agent) setIdentity(id *identity.Identity) {
	a.identity.Store(id)
	a.metrics.expiry.WithLabelValues().Set(float64(id.Expires().Unix()))
}

func (a *Agent) setClusterInfo(info clusterinfo.Info) {
	if old := a.cluster.Swap(&info); old != nil && old.Unreachable != "" && info.Unreachable == "" {
		a.desired.Resync()
	}
	select {
	case a.clusterChanged <- struct{}{}:
	default:
	}
}

// setClusterID takes the identity of the cluster that the agent's requests reach. The hub learns it
// from a Hello, so the stream has to start again.
func (a *Agent) setClusterID(id string) {
	if a.desired.SetCluster(id) {
		a.config.Log.Info("The desired state was for another cluster, and has been dropped", "cluster", id)
	}
	if end := a.endStream.Load(); end != nil {
		(*end)(errClusterChanged)
	}
}
