package object

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/delivery"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/management"
)

// A turn is one reconciliation of one Object.
type turn struct {
	*controller
	memory *memory
	item   *store.Item
	object objectv1.Object
	policy management.Policy
	pass   *fence.Pass
	// recheck, unless zero, is when time alone may change the turn's outcome.
	recheck time.Duration
}

func (t *turn) recheckIn(wait time.Duration) {
	t.recheck = cmp.Or(min(t.recheck, wait), t.recheck, wait)
}

func (t *turn) waiter() removal.Waiter { return removal.Waiter{ID: idOf(t.item.Name), Wake: t.wake} }

// A stall is why an Object cannot go on until something changes. Whatever that is wakes it.
type stall struct{ reason, message string }

func (s *stall) Error() string { return s.message }

func waitf(format string, args ...any) error {
	return &stall{keys.ReasonWaiting, fmt.Sprintf(format, args...)}
}

func invalidf(format string, args ...any) error {
	return &stall{string(converge.InvalidDesired), fmt.Sprintf(format, args...)}
}

// asStall returns nil for an error that needs a retry.
func asStall(err error) *stall {
	if fence.IsRefused(err) {
		return &stall{fence.ReasonRefused, err.Error()}
	} else if blocked.IsWaiting(err) || errors.Is(err, watched.ErrNotServed) {
		return &stall{keys.ReasonWaiting, err.Error()}
	}
	s, _ := errors.AsType[*stall](err)
	return s
}

func (c *controller) reconcile(ctx context.Context, name string) (time.Duration, error) {
	item, err := c.resources.Get(ctx, lineage.Ref{GroupVersionKind: objectv1.ObjectKind, Name: name})
	if err != nil {
		return 0, err
	}
	var departed, overtaken *store.Item
	t := &turn{controller: c, item: item, memory: c.remember(name, func(m *memory) {
		if item != nil && m.overtaken != nil && m.overtaken.UID != item.UID {
			m.overtaken = nil // A new Object of that name has taken its marks.
		}
		departed, overtaken = m.departed, m.overtaken
	})}
	var after time.Duration
	if t.item == nil {
		err = t.leave(ctx, name, departed, overtaken)
	} else {
		after, err = t.run(ctx)
	}
	return after, err
}

// leave follows an Object that is gone, perhaps because its finalizer was taken off by hand.
func (t *turn) leave(ctx context.Context, name string, departed, overtaken *store.Item) error {
	if t.item = overtaken; overtaken != nil {
		err := t.decode()
		var paused *stall
		if err == nil {
			paused, err = t.paused(ctx)
		}
		if err == nil && paused == nil {
			err = t.letGo(ctx)
		}
		if asStall(err) != nil {
			return nil
		} else if err != nil {
			return err
		}
	}
	t.withdraw(name)
	if departed != nil {
		if err := t.release(ctx, departed, heldBy(departed)); err != nil {
			return err
		}
	}
	t.forget(name)
	return nil
}

func (t *turn) decode() error {
	err := t.item.Decode(&t.object)
	t.policy = management.PolicyOf(&t.object)
	return err
}

func (t *turn) run(ctx context.Context) (time.Duration, error) {
	if err := t.decode(); err != nil {
		return 0, err
	}
	var o outcome
	paused, err := t.paused(ctx)
	switch {
	case err != nil:
	case paused != nil:
		t.standStill()
		err = paused
	case t.item.DeletionTimestamp != nil:
		if err = t.remove(ctx); err == nil {
			return 0, nil
		}
	default:
		o, err = t.deliver(ctx)
	}
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || ctx.Err() != nil {
		return 0, err
	}
	if o.stall = asStall(err); o.stall != nil {
		err = nil
	} else if err != nil {
		o.stall = &stall{keys.ReasonReconcileError, err.Error()}
	}
	after, statusErr := t.writeStatus(ctx, o)
	t.recheckIn(after)
	return t.recheck, errors.Join(err, statusErr)
}

// read returns a resource on the hub or nil, and wakes the Object when that changes.
func (t *turn) read(ctx context.Context, ref lineage.Ref) (*store.Item, error) {
	t.waiting.Add(t.item.Name, ref.ID())
	t.waiting.Add(t.item.Name, lineage.ID{GroupKind: ref.GroupKind()})
	return t.resources.Get(ctx, ref)
}

// ask hands a spoke's engine its part, and returns what is known of it so far.
func (t *turn) ask(spoke string, d converge.Desired) delivery.View {
	if !slices.Contains(t.memory.spokes, spoke) {
		t.memory.spokes = append(t.memory.spokes, spoke)
	}
	t.h.Fleet.Set(spoke, d)
	return t.h.Fleet.View(spoke, d.Name)
}

// withdraw stops the work for an Object on all spokes but those in keep. It touches none of them.
func (t *turn) withdraw(name string, keep ...string) {
	t.memory.spokes = slices.DeleteFunc(t.memory.spokes, func(spoke string) bool {
		if slices.Contains(keep, spoke) {
			return false
		}
		t.h.Fleet.Forget(spoke, name)
		return true
	})
}
