package object

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
)

// departureWorkers is small, so that in a large deletion the API server's time goes to clearing the
// spokes first, and to dropping the finalizers of Objects that have nothing left after that.
const departureWorkers = 3

// dismiss queues the removal of the finalizer of an Object that has let go of everything.
func (t *turn) dismiss() {
	t.remember(t.item.Name, func(m *memory) { m.cleared = t.item })
	t.departures.Add(t.item.Name)
}

// depart drops the finalizer, unless the Object has changed since it was cleared.
func (c *controller) depart(ctx context.Context, name string) (time.Duration, error) {
	var cleared *store.Item
	c.mu.Lock()
	if m := c.memories[name]; m != nil {
		cleared = m.cleared
	}
	c.mu.Unlock()
	if cleared == nil {
		return 0, nil
	}
	err := c.refinalize(ctx, cleared, "", keys.FinalizerObject)
	if !apierrors.IsConflict(err) {
		return 0, err
	}
	// Until the cache shows a change, another turn would only come back here, with no back-off.
	if now, _ := c.h.Store.Peek(objectv1.ObjectKind, cleared.Key()); now == nil || now.ResourceVersion != cleared.ResourceVersion {
		c.queue.Load().Add(name)
		return 0, nil
	}
	return 0, err
}
