package sealedsecret

import (
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/trust/sealing"
)

// A state is what the unsealer remembers of one SealedSecret.
type state struct {
	decrypted decrypted
	failing   bool
	// controlled is the Secret as the SealedSecret last controlled it, or nil.
	controlled *corev1.Secret
	// releasedAt is when that Secret was taken out of the garbage collector's reach.
	releasedAt time.Time
}

// decrypted is the last result of decrypting, which is slow.
type decrypted struct {
	from    inputs
	content content
	err     error
}

// inputs are all that the result of decrypting depends on.
type inputs struct {
	keysVersion string
	uid         types.UID
	generation  int64
	scope       sealing.Scope
}

// states holds the state of each SealedSecret, and keeps failingGauge in step with them.
type states struct {
	mu     sync.Mutex
	byName map[client.ObjectKey]state
}

func (s *states) get(name client.ObjectKey) (_ state, known bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	st, known := s.byName[name]
	return st, known
}

// update adds the state if there is none.
func (s *states) update(name client.ObjectKey, change func(*state)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	st := s.byName[name]
	wasFailing := st.failing
	change(&st)
	s.byName[name] = st
	if st.failing && !wasFailing {
		failingGauge.Inc()
	} else if wasFailing && !st.failing {
		failingGauge.Dec()
	}
}

func (s *states) forget(name client.ObjectKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byName[name].failing {
		failingGauge.Dec()
	}
	delete(s.byName, name)
}

// requests returns one for each SealedSecret.
func (s *states) requests() (all []ctrl.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name := range s.byName {
		all = append(all, ctrl.Request{NamespacedName: name})
	}
	return all
}
