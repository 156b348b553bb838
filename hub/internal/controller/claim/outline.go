package claim

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/apis/keys"
	kubernetesv1alpha2 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/composition/claimtree"
)

// outlineRecheck is how long an outline serves that could change without an event.
const outlineRecheck = time.Minute

// An outline lists a copy's composite and all below it, as the cache had them.
type outline struct {
	entries claimtree.Outline
	// partial is whether it has a kind that was not in the cache.
	partial bool
	// expires is zero where a change of the composite or of an Object is all that can outdate it.
	expires time.Time
}

// dropOldOutlines reports whether any copy is now without one.
func (p *pass) dropOldOutlines() (outdated bool) {
	for name := range p.index.takeTouched(p.key) {
		if r := p.memo.replicas[name]; r != nil {
			r.outline = nil
		}
	}
	for _, r := range p.copies {
		if o := r.outline; o != nil && !o.expires.IsZero() {
			if left := o.expires.Sub(p.now); left > 0 {
				p.recheckIn(left)
			} else {
				r.outline = nil
			}
		}
		outdated = outdated || r.outline == nil
	}
	return outdated
}

// outlines returns those of all the copies as one, and reads only the copies that have none.
func (p *pass) outlines(ctx context.Context) (all claimtree.Outline, whole bool, err error) {
	whole = true
	for _, r := range p.copies {
		if r.outline == nil || r.outline.partial {
			if r.outline, err = p.readOutline(ctx, r); err != nil {
				return nil, false, err
			}
		}
		all, whole = append(all, r.outline.entries...), whole && !r.outline.partial
	}
	return all, whole, nil
}

func (p *pass) readOutline(ctx context.Context, r *replica) (*outline, error) {
	o, onlyObjects := &outline{}, true
	read := func(_ context.Context, kind schema.GroupVersionKind, key types.NamespacedName) (*unstructured.Unstructured, error) {
		onlyObjects = onlyObjects && kind.GroupKind() == kubernetesv1alpha2.ObjectKind.GroupKind()
		switch item, cached := p.h.Store.Peek(kind, key); {
		case !cached:
			o.partial = true
			return nil, claimtree.Unreadable("the hub has not read it")
		case item == nil:
			return nil, nil
		case item.Labels[keys.LabelComposite] != r.name:
			// A Composition can list any name, and what is behind it may be another team's.
			return nil, claimtree.Unreadable("it was not composed for this claim")
		default:
			return item.Unstructured(), nil
		}
	}
	tree, err := claimtree.Read(ctx, read, r.item.Unstructured())
	if err != nil {
		return nil, err
	}
	// A composite that is not Healthy tells only of its gravest resource, and other kinds are not watched here.
	if o.partial || !onlyObjects && !r.healthy() {
		o.expires = p.now.Add(outlineRecheck)
		p.recheckIn(outlineRecheck)
	}
	o.entries, err = tree.Outline()
	return o, err
}
