package object

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/converge"
)

// restoreGrace is how long a holder that is not on the hub may be on its way back from a restore.
const restoreGrace = 10 * time.Second

// rivals is what the reports have said of others that hold the Object's resource.
type rivals struct {
	// holders are the other Objects that do. Blocking are those that did while a field was refused.
	holders, blocking []string
	blocked           removal.Patience
	// reclaim is true while the resource is being taken from another hub.
	reclaim bool
}

func configID(spoke string) lineage.ID {
	return lineage.ID{GroupKind: spokev1.GroupVersion.WithKind("ProviderConfig").GroupKind(), Name: spoke}
}

func (c *controller) spokeChanged(before, after *spokev1.ProviderConfig) {
	if before != nil && after != nil && before.Annotations[keys.AnnotationReclaimUntil] != after.Annotations[keys.AnnotationReclaimUntil] {
		c.waiting.Wake(configID(after.Name), c.queue.Load().Add)
	}
}

// noteRivals learns from a report, and asks for another turn if that changes what the spoke is to be told.
func (t *turn) noteRivals(ctx context.Context, report *converge.Report) error {
	r, problem := &t.memory.rivals, converge.Reason("")
	if report.Problem != nil {
		problem = report.Problem.Reason
	}
	blocking := slices.DeleteFunc(slices.Clone(report.Holders), func(name string) bool {
		return problem != converge.FieldHeld && !slices.Contains(r.blocking, name)
	})
	reclaim := r.reclaim && !report.Current
	if problem == converge.HeldByAnotherHub {
		spoke, config := t.object.Spec.Spoke(), &spokev1.ProviderConfig{}
		t.waiting.Add(t.item.Name, configID(spoke))
		if err := t.h.Client.Get(ctx, types.NamespacedName{Name: spoke}, config, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
			return err
		}
		until, _ := time.Parse(time.RFC3339, config.Annotations[keys.AnnotationReclaimUntil]) // Any other value has passed.
		reclaim = time.Now().Before(until)
	}
	if !slices.Equal(blocking, r.blocking) {
		r.blocked.Restart()
	}
	if !slices.Equal(blocking, r.blocking) || reclaim != r.reclaim {
		t.wake(idOf(t.item.Name))
	}
	r.holders, r.blocking, r.reclaim = report.Holders, blocking, reclaim
	return nil
}

// replaced returns the blocking Objects that have no claim to the resource any more.
func (t *turn) replaced(ctx context.Context, resource target.Record) (names []string, _ error) {
	for _, name := range t.memory.rivals.blocking {
		holder, err := t.read(ctx, lineage.Ref{GroupVersionKind: objectv1.ObjectKind, Name: name})
		if err != nil {
			return nil, err
		}
		var gaveUp bool
		if holder == nil {
			left := t.memory.rivals.blocked.Left(restoreGrace, time.Now())
			t.recheckIn(left)
			gaveUp = left == 0
		} else if gaveUp, err = t.gaveUp(ctx, holder, resource); err != nil {
			return nil, err
		}
		if gaveUp {
			names = append(names, name)
		}
	}
	return names, nil
}

// gaveUp reports whether an Object has turned to another resource, or is only waiting to be removed.
// One that is being deleted lets go by itself.
func (t *turn) gaveUp(ctx context.Context, holder *store.Item, resource target.Record) (bool, error) {
	if records, err := target.Read(holder.Annotations); err == nil && records.TurnedFrom(resource) {
		return true, nil
	}
	above, err := removal.GateAbove(ctx, t.h.Client, holder)
	return err == nil && t.h.Gates.Leaving(above, idOf(holder.Name), t.waiter()), err
}

// vanished returns the other holders that are not on the hub, and so must not keep a resource from going.
func (t *turn) vanished(ctx context.Context) (names []string, _ error) {
	for _, name := range t.memory.rivals.holders {
		holder, err := t.resources.Get(ctx, lineage.Ref{GroupVersionKind: objectv1.ObjectKind, Name: name})
		if err != nil {
			return nil, err
		} else if holder == nil {
			names = append(names, name)
		}
	}
	return names, nil
}
