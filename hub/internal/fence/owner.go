package fence

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// maxChain is above the limit on nesting, and ends a cycle of references.
const maxChain = 32

// An owner says whose a resource is: an administrator's, or a team's namespace's. It goes by the top
// owner, which is the outermost composite or else the resource itself. The zero value is nobody, and
// is allowed nothing.
type owner struct {
	// administrator is set if the top owner is cluster-scoped and has no claim.
	administrator bool
	// namespace is that of the top owner or of its claim. claimed is set in the second case.
	namespace string
	claimed   bool
	// lastEnvironment is the AnnotationEnvironment of top.
	lastEnvironment string
	top             lineage.ID
}

// isClaimIn reports whether the resource is proved to descend from a claim in the namespace.
func (o owner) isClaimIn(namespace string) bool { return o.claimed && o.namespace == namespace }

// compositeRefs are the fields by which a composite names its claim and its resources.
type compositeRefs struct {
	Spec struct {
		ClaimRef     *lineage.Reference  `json:"claimRef"`
		ResourceRefs []lineage.Reference `json:"resourceRefs"`
	} `json:"spec"`
}

// findOwner follows the parents of o, which ref names, to the top. Each link must be confirmed from the
// other end: labels and annotations can make a resource wait, but never make it pass.
func findOwner(ctx context.Context, hub reader, subject lineage.ID, ref lineage.Ref, o metav1.Object) (owner, error) {
	for range maxChain {
		parentRef, ok := lineage.Parent(o)
		if !ok {
			return ownerOfTop(ctx, hub, subject, ref, o)
		}
		if !lineage.Composed(o) && !hasCompositeLabel(o) {
			return ownerByScope(ref, o), nil // Its controller is not a composite, and an administrator runs it.
		}
		parentRef = lineage.Locate(parentRef, o, hub.namespaced)
		parent, refs, err := getComposite(ctx, hub, parentRef)
		switch {
		case err != nil:
			return owner{}, err
		case parent == nil:
			return owner{}, blocked.Waitingf("waiting for %s, which composed %s", parentRef, ref)
		case !slices.ContainsFunc(refs.Spec.ResourceRefs, func(r lineage.Reference) bool { return r.Ref().ID() == ref.ID() }):
			return owner{}, blocked.Waitingf("waiting for %s to list %s in its resourceRefs", parentRef, ref)
		}
		ref, o = parentRef, parent
	}
	return owner{}, refuse("the references above %s go round in a circle", subject)
}

// ownerOfTop is findOwner for a resource that names no parent.
func ownerOfTop(ctx context.Context, hub reader, subject lineage.ID, ref lineage.Ref, o metav1.Object) (owner, error) {
	if lineage.Composed(o) {
		hub.wakeOn(ref.ID())
		return owner{}, blocked.Waitingf("%s was composed, and waits for its composite to take it back", ref)
	}
	// Only a cluster-scoped composite can have a claim. Other kinds have a spec.claimRef too, and a team
	// could write one into a resource of its own. The subject may be a composite that has no label yet.
	mayBeComposite := ref.GroupKind() != objectv1.ObjectKind.GroupKind() && (ref.ID() == subject || hasCompositeLabel(o))
	if o.GetNamespace() != "" || !mayBeComposite {
		return ownerByScope(ref, o), nil
	}
	composite, refs, err := getComposite(ctx, hub, ref)
	switch {
	case err != nil:
		return owner{}, err
	case composite == nil:
		return owner{}, blocked.Waitingf("waiting for %s", ref)
	case refs.Spec.ClaimRef == nil && composite.GetAnnotations()[xr.AnnotationCopy] != "":
		return owner{}, blocked.Waitingf("%s was made for a claim, and waits for its claimRef", ref)
	case refs.Spec.ClaimRef == nil:
		return ownerByScope(ref, o), nil
	}

	claimRef := refs.Spec.ClaimRef.Ref()
	claimRef.Version = ref.Version // the one that is watched already
	switch claim, err := hub.get(ctx, claimRef); {
	case err != nil:
		return owner{}, err
	case claim == nil || claimRef.Namespace == "":
		return owner{}, blocked.Waitingf("waiting for %s, the claim of %s", claimRef, ref)
	case !xr.Binds(claim.Unstructured(), composite.Unstructured()):
		return owner{}, blocked.Waitingf("waiting for %s to bind %s", claimRef, ref)
	}
	return owner{namespace: claimRef.Namespace, claimed: true, lastEnvironment: composite.GetAnnotations()[AnnotationEnvironment], top: ref.ID()}, nil
}

// ownerByScope returns the owner of a top owner that has no claim.
func ownerByScope(ref lineage.Ref, top metav1.Object) owner {
	if top.GetNamespace() == "" {
		return owner{administrator: true}
	}
	return owner{namespace: top.GetNamespace(), lastEnvironment: top.GetAnnotations()[AnnotationEnvironment], top: ref.ID()}
}

// hasCompositeLabel is true of a composite from its first reconcile on, and of what it composes.
func hasCompositeLabel(o metav1.Object) bool { return o.GetLabels()[keys.LabelComposite] != "" }

func getComposite(ctx context.Context, hub reader, ref lineage.Ref) (composite resource, refs compositeRefs, err error) {
	if composite, err = hub.get(ctx, ref); composite != nil {
		err = composite.Decode(&refs)
	}
	return composite, refs, err
}
