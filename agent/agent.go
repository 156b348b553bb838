// Package agent is the program on a spoke. It joins a hub, holds one stream to its gateway, and
// reports on the spoke's resources, which in pull mode it also applies.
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

	"github.com/axle-hub/axle/agent/internal/identity"
	"github.com/axle-hub/axle/agent/internal/keeper"
	"github.com/axle-hub/axle/agent/internal/secrets"
	"github.com/axle-hub/axle/agent/internal/store"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/clusterinfo"
)

// hearingTime is how long a restarted agent waits for the hub before it acts on its store.
const hearingTime = 5 * time.Second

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
	config  Config
	metrics *metrics
	vault   identity.Vault
	keeper  *keeper.Keeper

	identity  atomic.Pointer[identity.Identity]
	connected atomic.Bool
	// endStream ends the latest stream.
	endStream atomic.Pointer[context.CancelCauseFunc]
	// refusedToken is the hash of the last token that the hub turned down.
	refusedToken string
	// heard ends the wait for the hub's first word.
	heard func()

	cluster        atomic.Pointer[clusterinfo.Info]
	clusterChanged chan struct{}
}

// New returns an agent. It makes no request.
func New(c Config) *Agent {
	return &Agent{
		config:         c,
		metrics:        newMetrics(),
		vault:          identity.Vault{Secrets: secrets.Client{Dynamic: c.Client, Namespace: c.Namespace}},
		clusterChanged: make(chan struct{}, 1),
	}
}

// Run serves until ctx ends. It fails only if waiting cannot help: the agent may not read its own
// Secrets, or it has never joined and has no token that the hub takes.
func (a *Agent) Run(ctx context.Context) error {
	if err := a.restore(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	heard := make(chan struct{})
	a.heard = sync.OnceFunc(func() { close(heard) })

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return a.stayConnected(ctx) })
	group.Go(func() error { return a.config.Describe(ctx, a.noteCluster) })
	group.Go(func() error {
		// The spoke may have left pull mode while the agent was down, and the store be out of date.
		select {
		case <-heard:
		case <-time.After(hearingTime):
		}
		return a.keeper.Run(ctx)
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
		if !pause.wait(ctx, maxPause) {
			return nil
		}
	}
}

func (a *Agent) load(ctx context.Context) error {
	switch id, err := a.vault.Load(ctx); {
	case errors.Is(err, identity.ErrDamaged):
		a.config.Log.Error(err, "The agent has to join again")
	case err != nil:
		return err
	case id != nil:
		a.assume(id)
	}
	stored, err := store.Load(ctx, a.vault.Secrets, a.config.Log)
	if err != nil {
		return err
	}
	a.keeper = keeper.New(keeper.Config{
		Store: stored,
		Log:   a.config.Log,
		NewEngine: func(o converge.Options) (*converge.Engine, error) {
			o.OnDrift, o.OnRepair = a.metrics.drifted, a.metrics.repaired
			return a.config.NewEngine(o)
		},
		Stored: a.metrics.stored,
	})
	if a.config.Tracker != nil {
		a.config.Tracker.Notify(a.identified)
	}
	a.metrics.follow(a.keeper, &a.connected)
	return nil
}

func (a *Agent) assume(id *identity.Identity) {
	a.identity.Store(id)
	a.metrics.expiry.WithLabelValues().Set(float64(id.Expires().Unix()))
}

func (a *Agent) noteCluster(info clusterinfo.Info) {
	if old := a.cluster.Swap(&info); old != nil && old.Unreachable != "" && info.Unreachable == "" {
		a.keeper.Resync()
	}
	select {
	case a.clusterChanged <- struct{}{}:
	default:
	}
}
