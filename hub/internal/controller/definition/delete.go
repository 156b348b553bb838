package definition

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

const (
	// maxInstancesNamed bounds how many instances of each kind a condition names.
	maxInstancesNamed = 10
	// unwatchedRecheck is how often a deleted XRD without controllers, and so without watches, looks for its instances.
	unwatchedRecheck = 10 * time.Second
)

// reconcileDelete removes a deleted XRD's CRDs once nobody has an instance of them. It deletes no
// instance, and keeps the controllers running so that their owners can. An XRD that goes with its own
// CRD, or with --cascade=orphan, then leaves its CRDs.
func (r *reconciler) reconcileDelete(ctx context.Context, xrd *v1.CompositeResourceDefinition) (outcome, error) {
	r.instances.set(xrd.Name, nil)
	out := outcome{problem{reason: reasonTerminatingComposite}, problem{reason: reasonTerminatingClaim}}
	crds, err := r.crds.ownedBy(ctx, xrd)
	if err != nil {
		return out, err
	}
	kinds, err := r.crds.served(ctx, xrd) // The spec may never have been served, so the CRDs say what runs.
	if err != nil {
		return out, err
	}
	if err := r.engine.ensure(kinds); err != nil {
		return out, err
	}
	if len(crds) == 0 {
		return out, r.finalize(ctx, xrd)
	}
	r.engine.watchDeletions(xrd.Name, crds)
	remaining, err := r.crds.instanceNames(ctx, crds)
	if err != nil {
		return out, err
	}
	cause, err := r.h.Causes.Of(ctx, v1.GroupVersion.WithKind(v1.CompositeResourceDefinitionKind), xrd, len(remaining) == 0)
	if err != nil {
		return out, err
	}
	// A CRD is wanted by its instances, which nobody has named for deletion.
	switch deletion.Decide(deletion.Facts{Cause: cause, Wanted: len(remaining) > 0}) {
	case deletion.Left:
		return out, r.finalize(ctx, xrd)
	case deletion.Deleted:
		// One at a time, claims first: a claim made just now could still make a composite.
		return out, r.crds.delete(ctx, crds[0])
	}
	message := "waiting for these to be deleted: " + strings.Join(remaining, ", ")
	out.composite.message, out.claim.message = message, message
	return out, nil
}

// finalize deletes the XRD's ClusterRoles, and removes its finalizers.
func (r *reconciler) finalize(ctx context.Context, xrd *v1.CompositeResourceDefinition) error {
	if err := r.updateRoles(ctx, servedKinds{xrd: xrd}); err != nil || !holdsFinalizer(xrd) {
		return err
	}
	controllerutil.RemoveFinalizer(xrd, finalizerDefined)
	controllerutil.RemoveFinalizer(xrd, finalizerOffered)
	if err := r.h.Client.Update(ctx, xrd); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("remove finalizers: %w", err)
	}
	return nil
}

func holdsFinalizer(xrd *v1.CompositeResourceDefinition) bool {
	return controllerutil.ContainsFinalizer(xrd, finalizerDefined) || controllerutil.ContainsFinalizer(xrd, finalizerOffered)
}

// ownedBy returns the CRDs made for an XRD, the composite's last. They include the CRD of a claim that
// is no longer offered.
func (c crdClient) ownedBy(ctx context.Context, xrd *v1.CompositeResourceDefinition) (owned []*extv1.CustomResourceDefinition, _ error) {
	refs := []crdRef{compositeCRD(xrd)}
	if xrd.OffersClaim() {
		refs = append(refs, claimCRD(xrd))
	}
	annotated, err := c.madeFor(ctx, xrd.Name)
	if err != nil {
		return nil, err
	}
	for _, crd := range annotated {
		if !slices.ContainsFunc(refs, func(ref crdRef) bool { return ref.name == crd.Name }) {
			refs = append(refs, crdRef{name: crd.Name})
		}
	}
	for _, ref := range slices.Backward(refs) {
		if crd, err := c.get(ctx, xrd.Name, ref.name); err != nil {
			return nil, err
		} else if crd != nil && checkOwner(crd, xrd, ref) == nil {
			owned = append(owned, crd)
		}
	}
	return owned, nil
}

// instanceNames names what exists of the CRDs' kinds. It reads live, because an empty answer deletes the CRDs.
func (c crdClient) instanceNames(ctx context.Context, crds []*extv1.CustomResourceDefinition) (found []string, _ error) {
	for _, crd := range crds {
		if !apihelpers.IsCRDConditionTrue(crd, extv1.Established) || crd.DeletionTimestamp != nil {
			continue
		}
		list := metadataList(storedKind(crd))
		if err := c.live.List(ctx, list, client.Limit(maxInstancesNamed)); err != nil {
			return nil, fmt.Errorf("list %s: %w", crd.Name, err)
		}
		for i := range list.Items {
			found = append(found, lineage.To(storedKind(crd), &list.Items[i]).String())
		}
		if list.Continue != "" {
			found = append(found, "and more "+crd.Spec.Names.Plural)
		}
	}
	return found, nil
}

func (c crdClient) delete(ctx context.Context, crd *extv1.CustomResourceDefinition) error {
	if crd.DeletionTimestamp != nil {
		return nil
	}
	if err := c.client.Delete(ctx, crd, client.Preconditions{UID: &crd.UID}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete CRD %s: %w", crd.Name, err)
	}
	return nil
}
