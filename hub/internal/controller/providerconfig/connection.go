package providerconfig

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/axle-hub/axle/internal/converge/clusterinfo"
)

const (
	firstRetry = 250 * time.Millisecond
	lastRetry  = 8 * time.Second
	// minProbeInterval bounds the probes of a spoke that answers, however many of its Objects fail.
	minProbeInterval = time.Second
)

// A connection is the cluster.Cluster for one set of a spoke's credentials. All its clients share one
// transport, which is closed with it. Its cache is never started, as the engine keeps watches of its own.
type connection struct {
	cluster.Cluster
	// tracker is the transport. It identifies the cluster before it uses a new TCP connection.
	tracker     *clusterinfo.Tracker
	credentials digest
	capacity    capacityWatch

	ctx context.Context
	// close ends ctx, and disengage the context that the manager was given.
	close, disengage context.CancelFunc
}

// newConnection makes no request to the spoke. ctx bounds only the wait for a cloud's metadata service.
func (s *spoke) newConnection(ctx context.Context, wanted credentials) (*connection, error) {
	cfg, err := s.provider.credentials.restConfig(ctx, wanted)
	if err != nil {
		return nil, err
	}
	c := &connection{credentials: wanted.digest()}
	if c.tracker, err = clusterinfo.Track(cfg, s.recordedCluster()); err != nil {
		return nil, err
	}
	if c.Cluster, err = cluster.New(c.tracker.Config(), withUncachedClient); err != nil {
		return nil, fmt.Errorf("make a client: %w", err)
	}
	c.capacity.run = func(ctx context.Context) { s.watchCapacity(ctx, c) }
	c.ctx, c.close = context.WithCancel(s.provider.ctx)
	context.AfterFunc(c.ctx, c.tracker.Close)
	// Requests to another cluster wait for this call, which disengages the connection before they are made.
	c.tracker.Notify(func(string) {
		s.update(c.ctx, func() {
			if s.active == c {
				s.updateEngagement()
			}
		})
	})
	return c, nil
}

func withUncachedClient(o *cluster.Options) {
	o.NewClient = func(cfg *rest.Config, options client.Options) (client.Client, error) {
		options.Cache = nil
		return client.New(cfg, options)
	}
}

// connect tries credentials until they work or ctx ends.
func (s *spoke) connect(ctx context.Context, wanted credentials) {
	var c *connection
	fail := func(reason string, err error) {
		s.update(ctx, func() { s.state.specFailure = failure{reason, err.Error()} })
	}
	for delay := firstRetry; ; delay = min(2*delay, lastRetry) {
		var err error
		if c == nil {
			c, err = s.newConnection(ctx, wanted)
		}
		if err != nil {
			fail(reasonInvalidCredentials, err)
		} else if version, err := clusterinfo.Probe(ctx, c.GetConfig()); err != nil {
			fail(reasonUnreachable, err)
		} else if s.activate(ctx, c, version) {
			return
		}
		if !sleep(ctx, delay) {
			break
		}
	}
	if c != nil {
		c.close()
	}
}

// activate makes c the connection in use. It reports false if ctx has ended, and so c is no longer wanted.
func (s *spoke) activate(ctx context.Context, c *connection, version string) (activated bool) {
	s.update(ctx, func() {
		activated = true
		s.stopConnecting()
		s.state = connectionState{connected: true, upToDate: true, version: version}
		c.capacity.setPaused(s.agent.observing)
		s.setActive(c)
		go s.probeOnRequest(c)
		s.logger().Info("Connected to the spoke", "version", version)
	})
	return activated
}

// requestProbe takes no lock, so the fleet may call it while it holds its own.
func (s *spoke) requestProbe() {
	select {
	case s.probeRequests <- struct{}{}:
	default:
	}
}

// probeOnRequest probes c after each request, and after a failure until the expected cluster answers again.
func (s *spoke) probeOnRequest(c *connection) {
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-s.probeRequests:
		}
		for delay := firstRetry; !s.probe(c) && sleep(c.ctx, delay); {
			delay = min(2*delay, lastRetry)
		}
		if !sleep(c.ctx, minProbeInterval) {
			return
		}
	}
}

// probe reports whether the expected cluster answers.
func (s *spoke) probe(c *connection) (ok bool) {
	began := time.Now()
	version, err := clusterinfo.Probe(c.ctx, c.GetConfig())
	if err == nil {
		err = c.tracker.Check(c.ctx)
	}
	s.update(c.ctx, func() {
		ok = err == nil && !s.state.mismatch.failed()
		if err != nil {
			s.state.probeFailure = failure{reasonUnreachable, err.Error()}
			s.provider.fleet.ProbeFailed(s.name, began)
		} else {
			s.state.probeFailure, s.state.version = failure{}, version
		}
	})
	return ok
}

// sleep waits for d, with jitter. It reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(wait.Jitter(d, 0.2)):
		return true
	}
}
