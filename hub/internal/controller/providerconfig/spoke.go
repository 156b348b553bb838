package providerconfig

import (
	"cmp"
	"context"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/internal/converge/clusterinfo"
)

// A spoke is the provider's state for one ProviderConfig: the connection in use, and the attempt at a
// new one. It shares no lock with any other spoke.
type spoke struct {
	provider *Provider
	name     string
	uid      types.UID
	// writes belongs to the reconciler.
	writes        ownWrites
	probeRequests chan struct{}

	// mu guards the rest. No request is made while it is held.
	mu    sync.Mutex
	state connectionState
	// wanted identifies the spec's credentials, and stopConnecting ends the attempt to use them.
	wanted         digest
	stopConnecting context.CancelFunc
	// active is the connection in use. It is engaged only while it leads to the expected cluster.
	active   *connection
	expected expectedCluster
	agent    agentRole
}

// connectionState is what the hub itself knows of a spoke in push mode.
type connectionState struct {
	// connected is set once some credentials have worked, and upToDate if they are those of the spec.
	connected, upToDate bool
	// specFailure is why the spec's credentials are not in use, and probeFailure why those in use get no answer.
	specFailure, probeFailure failure
	version                   string
	// clusterID is the cluster that answers, if that can be told. mismatch is set if it is not the expected one.
	clusterID string
	mismatch  failure
	// clusterInfo is set while the hub watches the spoke's capacity.
	clusterInfo *clusterinfo.Info
}

// A failure is the reason and message of a false condition. The zero value stands for success.
type failure struct{ reason, message string }

func (f failure) failed() bool { return f != failure{} }

// unreachable is why nothing can be delivered. If both the spec's credentials and those in use fail, the
// spec's are the ones to mend.
func (c connectionState) unreachable() failure {
	if c.connected && !c.probeFailure.failed() {
		return c.mismatch
	}
	return cmp.Or(c.specFailure, c.probeFailure)
}

func newSpoke(p *Provider, config *spokev1.ProviderConfig) *spoke {
	return &spoke{provider: p, name: config.Name, uid: config.UID, probeRequests: make(chan struct{}, 1), stopConnecting: func() {}}
}

func (s *spoke) logger() logr.Logger {
	return log.FromContext(s.provider.ctx).WithValues("spoke", s.name)
}

func (s *spoke) currentState() connectionState {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

func (s *spoke) recordedCluster() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.expected.recorded
}

// update runs change under the lock, unless ctx has ended, and passes a new state on to the fleet and the
// reconciler. The contexts of a spoke's goroutines are cancelled under the same lock, so a goroutine that
// has been replaced can report nothing.
func (s *spoke) update(ctx context.Context, change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	before := s.state
	if change(); s.state == before {
		return
	}
	if now := s.state.unreachable(); now != before.unreachable() {
		s.provider.fleet.SetUnreachable(s.name, now.message)
		if now.message != "" {
			s.logger().Info("The spoke is unreachable", "reason", now.message)
		}
	}
	s.provider.controller.Add(s.name)
}

// register takes the mode and the expected cluster from a ProviderConfig. The fleet hears first, so that it
// drops the reports of an earlier cluster before an engine starts on the new one.
func (s *spoke) register(config *spokev1.ProviderConfig) {
	expected := expectedClusterOf(config)
	s.provider.fleet.Register(s.name, config.Pull(), expected.recorded)
	s.update(s.provider.ctx, func() {
		s.expected = expected
		s.updateEngagement()
	})
}

// useCredentials starts to connect with credentials that are new. The connection in use stays until they work.
func (s *spoke) useCredentials(c credentials) {
	d := c.digest()
	s.update(s.provider.ctx, func() {
		if d == s.wanted {
			return
		}
		s.stopConnecting()
		s.wanted, s.state.upToDate = d, s.active != nil && s.active.credentials == d
		if s.active != nil {
			s.state.specFailure = failure{}
		}
		if !s.state.upToDate {
			var ctx context.Context
			ctx, s.stopConnecting = context.WithCancel(s.provider.ctx)
			go s.connect(ctx, c)
		}
	})
}

// disconnect leaves the spoke's resources as they are.
func (s *spoke) disconnect() {
	s.update(s.provider.ctx, func() {
		s.stopConnecting()
		s.wanted, s.state = digest{}, connectionState{}
		s.setActive(nil)
	})
}

// setActive replaces the connection in use. The lock is held.
func (s *spoke) setActive(c *connection) {
	old := s.active
	s.active = c
	s.updateEngagement()
	if old != nil {
		old.close()
	}
}

// updateEngagement has the connection in use engaged only while it leads to the expected cluster. The lock is held.
func (s *spoke) updateEngagement() {
	var wanted *connection
	if s.active != nil {
		s.state.clusterID = s.active.tracker.ID()
		mismatch := s.expected.mismatch(s.state.clusterID)
		if mismatch.failed() && mismatch != s.state.mismatch {
			s.requestProbe() // Only probes would notice that the expected cluster is back.
		}
		s.state.mismatch = mismatch
		if s.expected.decide(s.state.clusterID) == deliver {
			wanted = s.active
		}
	}
	if wanted == nil {
		s.state.clusterInfo = nil
	}
	if err := s.provider.engage(s.name, wanted); err != nil {
		s.state.probeFailure = failure{reasonUnreachable, err.Error()}
	}
}
