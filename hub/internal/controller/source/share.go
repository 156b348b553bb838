package source

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
)

// A pass over a large folder holds its worker for long, so no tenant gets them all.
const (
	workers          = 6
	workersPerTenant = 2
)

// tenantOf names the Sources that share a turn to build and a share of the workers. No Environment's
// name has a slash, so each unconfined Source is a tenant of its own.
func tenantOf(src *fleet.Source) string { return cmp.Or(src.Spec.Environment, "/"+src.Name) }

// reconcileInTurn puts a Source off while its tenant has all the workers that it may have.
func (r *reconciler) reconcileInTurn(s *shares) reconcile.Func {
	return func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		if src := (&fleet.Source{}); r.Client.Get(ctx, req.NamespacedName, src, client.UnsafeDisableDeepCopy) == nil {
			tenant := tenantOf(src)
			if !s.take(tenant, req.Name) {
				return reconcile.Result{}, nil
			}
			defer func() {
				for _, name := range s.release(tenant) {
					r.queue.Add(requestFor(name))
				}
			}()
		}
		return r.Reconcile(ctx, req)
	}
}

// shares counts each tenant's passes, and remembers the Sources that were put off.
type shares struct {
	mu      sync.Mutex
	running map[string]int
	waiting map[string][]string
}

func newShares() *shares { return &shares{running: map[string]int{}, waiting: map[string][]string{}} }

func (s *shares) take(tenant, source string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running[tenant] < workersPerTenant {
		s.running[tenant]++
		return true
	}
	if !slices.Contains(s.waiting[tenant], source) {
		s.waiting[tenant] = append(s.waiting[tenant], source)
	}
	return false
}

// release returns the Sources to wake. A tenant's last pass wakes all, since the next in line may be gone.
func (s *shares) release(tenant string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	waiting := s.waiting[tenant]
	if s.running[tenant]--; s.running[tenant] == 0 {
		delete(s.running, tenant)
		delete(s.waiting, tenant)
		return waiting
	}
	next := min(1, len(waiting))
	s.waiting[tenant] = waiting[next:]
	return waiting[:next]
}
