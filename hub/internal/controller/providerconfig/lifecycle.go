package providerconfig

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/internal/converge/clusterinfo"
)

const (
	firstRetry = 250 * time.Millisecond
	lastRetry  = 8 * time.Second
)

// A spoke is the hub's own way to one cluster: the connection in use, and an attempt at a new one.
type spoke struct {
	p    *provider
	ctx  context.Context
	name string
	uid  types.UID
	// replaced belongs to the reconciler. It holds the versions that its last writes made obsolete.
	replaced []string
	doubts   chan struct{}

	// mu guards the rest. No request is made while it is held.
	mu   sync.Mutex
	seen observation
	// wanted identifies the spec's credentials, and giveUp ends the attempt to use them.
	wanted digest
	giveUp context.CancelFunc
	active *connection
	// expected is the cluster that active must lead to, and engaged is nil unless it does.
	expected expectation
	engaged  *engagement
	// agentThere says that a stream is open, and agentSees that an agent describes the cluster, or is about to.
	agentThere, agentSees bool
	unfollow              context.CancelFunc
}

func newSpoke(ctx context.Context, p *provider, config *spokev1.ProviderConfig) *spoke {
	return &spoke{
		p: p, name: config.Name, uid: config.UID, doubts: make(chan struct{}, 1), giveUp: func() {},
		ctx: log.IntoContext(ctx, log.FromContext(ctx).WithValues("spoke", config.Name)),
	}
}

func (s *spoke) observed() observation {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen
}

// update runs change unless ctx has ended, and has the fleet and the status follow. Whatever ends a
// goroutine's context holds the lock, so none can report after it has been replaced.
func (s *spoke) update(ctx context.Context, change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	before := s.seen
	if change(); s.seen == before {
		return
	}
	if was, is := before.unreachable(), s.seen.unreachable(); is != was {
		s.p.h.Fleet.SetUnreachable(s.name, is.message)
		if is.message != "" {
			log.FromContext(s.ctx).Info("The spoke is unreachable", "reason", is.message)
		}
	}
	s.p.configs.Add(s.name)
}

// use starts to connect with credentials that are new. The connection in use stays until they work.
func (s *spoke) use(c credentials) {
	d := c.digest()
	s.update(s.ctx, func() {
		if d == s.wanted {
			return
		}
		s.giveUp()
		s.wanted, s.seen.current = d, s.active != nil && s.active.digest == d
		if s.active != nil {
			s.seen.rejected = fault{}
		}
		if !s.seen.current {
			var ctx context.Context
			ctx, s.giveUp = context.WithCancel(s.ctx)
			go s.connect(ctx, c, d)
		}
	})
}

// disconnect leaves the spoke's resources as they are.
func (s *spoke) disconnect() {
	s.update(s.ctx, func() {
		s.giveUp()
		s.wanted, s.seen = digest{}, observation{}
		s.replace(nil)
	})
}

func (s *spoke) replace(c *connection) {
	old := s.active
	s.active = c
	s.arrangeEngine()
	if old != nil {
		old.close()
	}
}

// connect tries credentials until they work or ctx ends.
func (s *spoke) connect(ctx context.Context, wanted credentials, d digest) {
	var c *connection
	reject := func(reason string, err error) { s.update(ctx, func() { s.seen.rejected = fault{reason, err.Error()} }) }
	for delay := firstRetry; ; delay = min(2*delay, lastRetry) {
		var err error
		if c == nil {
			c, err = s.prepare(ctx, wanted, d)
		}
		if err != nil {
			reject(reasonBadCredentials, err)
		} else if taken, err := s.try(ctx, c); taken {
			return
		} else if err != nil {
			reject(reasonUnreachable, err)
		}
		if !pause(ctx, delay) {
			break
		}
	}
	if c != nil {
		c.close()
	}
}

func (s *spoke) prepare(ctx context.Context, wanted credentials, d digest) (*connection, error) {
	cfg, err := s.p.restConfig(ctx, wanted)
	if err != nil {
		return nil, err
	}
	c, err := newConnection(s.ctx, cfg, d, s.recordedCluster())
	if err != nil {
		return nil, err
	}
	c.tracker.Notify(func(string) { s.identityChanged(c) })
	return c, nil
}

// try makes c the connection in use, if the spoke answers on it.
func (s *spoke) try(ctx context.Context, c *connection) (taken bool, _ error) {
	version, err := clusterinfo.Probe(ctx, c.cluster.GetConfig())
	if err != nil {
		return false, err
	}
	s.update(ctx, func() {
		taken = true
		s.giveUp()
		s.seen = observation{connected: true, current: true, version: version}
		s.replace(c)
		go s.check(c)
		log.FromContext(s.ctx).Info("Connected to the spoke", "version", version)
	})
	return taken, nil
}

// pause reports false if ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(wait.Jitter(d, 0.2)):
		return true
	}
}
