package claim

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/runtime/pace"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/composition/claimtree"
)

// outlineLifetime is how long an outline is used that could go out of date without an event.
const outlineLifetime = time.Minute

// An outline lists a composite and all below it, as the cache had them.
type outline struct {
	entries claimtree.Outline
	// partial is whether it has a kind that was not in the cache.
	partial bool
	// expires is zero if only a change of the composite or of an Object can make it out of date.
	expires time.Time
}

// dropOldOutlines drops the outlines that are stale or have expired, and reports whether any copy is without one.
func dropOldOutlines(copies *copySet, stale sets.Set[types.NamespacedName], now time.Time) (missing bool) {
	for key := range stale {
		if c := copies.byKey[key]; c != nil {
			c.outline = nil
		}
	}
	for _, c := range copies.list {
		if o := c.outline; o != nil && !o.expires.IsZero() && !o.expires.After(now) {
			c.outline = nil
		}
		missing = missing || c.outline == nil
	}
	return missing
}

// nextOutlineExpiry returns the time until the first outline expires, or zero.
func nextOutlineExpiry(copies []*composite, now time.Time) (wait time.Duration) {
	for _, c := range copies {
		if c.outline != nil && c.outline.expires.After(now) {
			wait = pace.Sooner(wait, c.outline.expires.Sub(now))
		}
	}
	return wait
}

// readOutlines returns the outlines of all the copies as one, and whether the cache had every kind.
// It reads only the copies that have no complete outline.
func readOutlines(ctx context.Context, cache *store.Store, copies []*composite, now time.Time) (all claimtree.Outline, complete bool, err error) {
	complete = true
	for _, c := range copies {
		if c.outline == nil || c.outline.partial {
			if c.outline, err = readOutline(ctx, cache, c, now); err != nil {
				return nil, false, err
			}
		}
		all, complete = append(all, c.outline.entries...), complete && !c.outline.partial
	}
	return all, complete, nil
}

func readOutline(ctx context.Context, cache *store.Store, c *composite, now time.Time) (*outline, error) {
	o, onlyObjects := &outline{}, true
	read := func(_ context.Context, kind schema.GroupVersionKind, key types.NamespacedName) (*unstructured.Unstructured, error) {
		onlyObjects = onlyObjects && kind.GroupKind() == objectv1.ObjectKind.GroupKind()
		switch item, cached := cache.Peek(kind, key); {
		case !cached:
			o.partial = true
			return nil, claimtree.Unreadable("the hub has not read it")
		case item == nil:
			return nil, nil
		case compositeKey(item.Labels[keys.LabelComposite]) != c.key:
			// A Composition can list any name, and what is behind it may be another team's.
			return nil, claimtree.Unreadable("it was not composed for this claim")
		default:
			return item.Unstructured(), nil
		}
	}
	tree, err := claimtree.Read(ctx, read, c.decode())
	if err != nil {
		return nil, err
	}
	// This controller watches no composed kind but Object. A composite that is not Healthy reports only
	// its worst resource, so the others can change with no event.
	if o.partial || !onlyObjects && !c.healthy() {
		o.expires = now.Add(outlineLifetime)
	}
	o.entries, err = tree.Outline()
	return o, err
}
