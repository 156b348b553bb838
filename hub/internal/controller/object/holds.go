package object

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/apis/names"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
)

// A hold is the finalizer that an Object puts on what it refers to, so that dependants go first.
const (
	holdDomain = "kubernetes.crossplane.io/"
	holdPrefix = "referred-by-"
)

// holdOf goes by name, so that it can be released after a restore.
func holdOf(o metav1.Object) string {
	return holdDomain + names.Hashed(holdPrefix+o.GetName(), o.GetName())
}

// formerHoldOf is what provider-kubernetes sets.
func formerHoldOf(o metav1.Object) string {
	return holdDomain + holdPrefix + "object-" + string(o.GetUID())
}

// holdsOn lists who holds a resource.
func holdsOn(o metav1.Object) (holders []string) {
	for _, finalizer := range o.GetFinalizers() {
		if holder, ok := strings.CutPrefix(finalizer, holdDomain+holdPrefix); ok {
			holders = append(holders, holder)
		}
	}
	return holders
}

// heldBy lists what an Object has recorded that it holds.
func heldBy(o metav1.Object) (held []lineage.Reference) {
	_ = json.Unmarshal([]byte(o.GetAnnotations()[annotationHolds]), &held) // Without a record, nothing is held.
	return held
}

// hold saves s with the referents on record, and only then puts the finalizer on them. If they are
// all that the Object refers to, it lets go of any others.
func (t *turn) hold(ctx context.Context, s *state, referents []*store.Item, complete bool) error {
	var wanted []lineage.Reference
	for _, item := range referents {
		if r := (lineage.Reference{APIVersion: item.APIVersion, Kind: item.Kind, Namespace: item.Namespace, Name: item.Name}); !slices.Contains(wanted, r) {
			wanted = append(wanted, r)
		}
	}
	former := slices.DeleteFunc(s.holds, func(r lineage.Reference) bool {
		return slices.ContainsFunc(wanted, func(w lineage.Reference) bool { return w.Ref().ID() == r.Ref().ID() })
	})
	if s.holds = wanted; !complete {
		s.holds = append(s.holds, former...)
	} else if err := t.release(ctx, t.item, former); err != nil {
		return err
	}
	if err := t.save(ctx, s); err != nil {
		return err
	}
	for _, r := range wanted {
		item, err := t.resources.Get(ctx, r.Ref())
		if err == nil && item != nil && item.DeletionTimestamp == nil && !t.leadsBack(ctx, item, map[string]bool{}) {
			err = t.refinalize(ctx, item, holdOf(t.item), formerHoldOf(t.item))
		}
		if err != nil {
			return fmt.Errorf("put a finalizer on %s: %w", r.Ref(), err)
		}
	}
	return nil
}

// leadsBack reports whether item is this Object or refers to it, through others too. Holding such a
// one would leave each waiting for the other to be deleted.
func (t *turn) leadsBack(ctx context.Context, item *store.Item, seen map[string]bool) bool {
	if item.GroupVersionKind() != objectv1.ObjectKind || seen[item.Name] {
		return false
	}
	seen[item.Name] = true
	return item.Name == t.item.Name || slices.ContainsFunc(heldBy(item), func(r lineage.Reference) bool {
		next, _ := t.resources.Get(ctx, r.Ref())
		return next != nil && t.leadsBack(ctx, next, seen)
	})
}

// release takes an Object's finalizer off resources.
func (c *controller) release(ctx context.Context, holder metav1.Object, held []lineage.Reference) error {
	for _, r := range held {
		item, err := c.resources.Get(ctx, r.Ref())
		if err == nil && item != nil {
			err = c.refinalize(ctx, item, "", holdOf(holder), formerHoldOf(holder))
		}
		if err != nil && !errors.Is(err, watched.ErrNotServed) {
			return fmt.Errorf("take a finalizer off %s: %w", r.Ref(), err)
		}
	}
	return nil
}
