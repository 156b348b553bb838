package fence

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// maxChain is above the limit on nesting, and ends a cycle of references.
const maxChain = 32

// An origin is where a resource comes from. The zero value is an administrator.
type origin struct {
	// namespace is that of the claim.
	namespace string
	// environment is the one that the composite recordedOn was last seen in.
	environment string
	recordedOn  lineage.ID
}

type links struct {
	Spec struct {
		ClaimRef     *lineage.Reference  `json:"claimRef"`
		ResourceRefs []lineage.Reference `json:"resourceRefs"`
	} `json:"spec"`
}

// trace follows references up to a claim. Each link must be confirmed from the other end. Labels and
// annotations can make a resource wait, but never make it pass.
func (p *Pass) trace(ctx context.Context, ref lineage.Ref, o metav1.Object) (origin, error) {
	for range maxChain {
		parentRef, ok := lineage.Parent(o)
		if !ok {
			return p.root(ctx, ref, o)
		}
		composed := lineage.Composed(o)
		if !composed && o.GetLabels()[keys.LabelComposite] == "" {
			return origin{}, nil // Some other controller's, which an administrator runs.
		}
		parent, err := p.get(ctx, parentRef)
		if err != nil {
			return origin{}, err
		}
		if parent == nil {
			return origin{}, blocked.Waitingf("waiting for %s, which composed %s", parentRef, ref)
		}
		var l links
		if err := parent.Decode(&l); err != nil {
			return origin{}, err
		}
		if !slices.ContainsFunc(l.Spec.ResourceRefs, func(r lineage.Reference) bool { return r.Ref().ID() == ref.ID() }) {
			return origin{}, blocked.Waitingf("waiting for %s to list %s in its resourceRefs", parentRef, ref)
		}
		ref, o = parentRef, parent
	}
	return origin{}, refuse("the references above %s go round in a circle", p.subject)
}

// root judges a resource that names no parent.
func (p *Pass) root(ctx context.Context, ref lineage.Ref, o metav1.Object) (origin, error) {
	if lineage.Composed(o) {
		if p.recording {
			p.fence.waiting.Add(p.subject, ref.ID())
		}
		return origin{}, blocked.Waitingf("%s was composed, and waits for its composite to take it back", ref)
	}
	// A composite has this label from its first turn on. Other kinds have a spec.claimRef too.
	if ref.GroupKind() == objectv1.ObjectKind.GroupKind() || (ref.ID() != p.subject && o.GetLabels()[keys.LabelComposite] == "") {
		return origin{}, nil
	}
	composite, err := p.get(ctx, ref)
	if err != nil {
		return origin{}, err
	}
	if composite == nil {
		return origin{}, blocked.Waitingf("waiting for %s", ref)
	}
	var l links
	if err := composite.Decode(&l); err != nil {
		return origin{}, err
	}
	if l.Spec.ClaimRef == nil {
		if composite.GetAnnotations()[xr.AnnotationCopy] != "" {
			return origin{}, blocked.Waitingf("%s was made for a claim, and waits for its claimRef", ref)
		}
		return origin{}, nil
	}
	claimRef := l.Spec.ClaimRef.Ref()
	claimRef.Version = ref.Version // the one that is watched already
	if err := p.bound(ctx, claimRef, ref, composite); err != nil {
		return origin{}, err
	}
	return origin{claimRef.Namespace, composite.GetAnnotations()[AnnotationEnvironment], ref.ID()}, nil
}

func (p *Pass) bound(ctx context.Context, claimRef, ref lineage.Ref, composite *store.Item) error {
	claim, err := p.get(ctx, claimRef)
	if err != nil {
		return err
	}
	if claim == nil || claimRef.Namespace == "" {
		return blocked.Waitingf("waiting for %s, the claim of %s", claimRef, ref)
	}
	if !xr.Binds(claim.Unstructured(), composite.Unstructured()) {
		return blocked.Waitingf("waiting for %s to bind %s", claimRef, ref)
	}
	return nil
}
