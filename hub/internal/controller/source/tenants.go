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

// A reconcile of a large folder holds its worker for long, so no tenant gets all workers. A fair queue
// would not do: it orders what waits, and does not bound what runs.
const (
	workers          = 6
	workersPerTenant = 2
)

// tenantOf names the Sources that share a turn to build and a share of the workers. No Environment's
// name has a slash, so each unconfined Source is a tenant of its own.
func tenantOf(src *fleet.Source) string { return cmp.Or(src.Spec.Environment, "/"+src.Name) }

// limitedBy returns a reconciler that puts a Source off while its tenant has all the workers that it may have.
func (r *reconciler) limitedBy(l *tenantLimiter) reconcile.Func {
	return func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		if src := (&fleet.Source{}); r.host.Client.Get(ctx, req.NamespacedName, src, client.UnsafeDisableDeepCopy) == nil {
			tenant := tenantOf(src)
			if !l.take(tenant, req.Name) {
				return reconcile.Result{}, nil
			}
			defer func() {
				for _, name := range l.release(tenant) {
					r.queue.Add(requestFor(name))
				}
			}()
		}
		return r.Reconcile(ctx, req)
	}
}

// A tenantLimiter counts each tenant's running reconciles, and remembers the Sources that were put off.
type tenantLimiter struct {
	mu      sync.Mutex
	running map[string]int
	waiting map[string][]string
}

func newTenantLimiter() *tenantLimiter {
	return &tenantLimiter{running: map[string]int{}, waiting: map[string][]string{}}
}

func (l *tenantLimiter) take(tenant, source string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.running[tenant] < workersPerTenant {
		l.running[tenant]++
		return true
	}
	if !slices.Contains(l.waiting[tenant], source) {
		l.waiting[tenant] = append(l.waiting[tenant], source)
	}
	return false
}

// release returns the Sources to wake. A tenant's last reconcile wakes all, since the next in line may be gone.
func (l *tenantLimiter) release(tenant string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	waiting := l.waiting[tenant]
	if l.running[tenant]--; l.running[tenant] == 0 {
		delete(l.running, tenant)
		delete(l.waiting, tenant)
		return waiting
	}
	next := min(1, len(waiting))
	l.waiting[tenant] = waiting[next:]
	return waiting[:next]
}
