package definition

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// maxNamed bounds how many instances of each kind a condition names.
const maxNamed = 10

// withdraw removes a deleted XRD's CRDs once nobody has an instance of them. It deletes no instance,
// and keeps the controllers running so that their owners can. An XRD that goes with its own CRD, or
// with --cascade=orphan, then leaves its CRDs.
func (r *reconciler) withdraw(ctx context.Context, xrd *v1.CompositeResourceDefinition) (composites, claims outcome, err error) {
	crds, err := r.ownCRDs(ctx, xrd)
	if err != nil {
		return composites, claims, err
	}
	for _, crd := range crds {
		composites.served = composites.served || (crd.Name == compositeCRD(xrd).name && serves(crd, xrd.CompositeGVK()))
		claims.served = claims.served || (xrd.OffersClaim() && crd.Name == claimCRD(xrd).name && serves(crd, xrd.ClaimGVK()))
	}
	composites.reason, claims.reason = reasonTerminatingComposite, reasonTerminatingClaim
	if err := r.start(ctx, xrd); err != nil {
		return composites, claims, err
	}
	if len(crds) == 0 {
		return composites, claims, r.release(ctx, xrd)
	}
	r.wakeAsInstancesGo(xrd, crds)
	remaining, err := r.instances(ctx, crds)
	if err != nil {
		return composites, claims, err
	}
	cause, err := r.h.Causes.Of(ctx, v1.GroupVersion.WithKind(v1.CompositeResourceDefinitionKind), xrd, len(remaining) == 0)
	if err != nil {
		return composites, claims, err
	}
	// A CRD is wanted by its instances, which nobody has named for deletion.
	switch deletion.Decide(deletion.Facts{Cause: cause, Wanted: len(remaining) > 0}) {
	case deletion.Left:
		return composites, claims, r.release(ctx, xrd)
	case deletion.Deleted:
		// One at a time, claims first: a claim made just now could still make a composite.
		return composites, claims, r.deleteCRD(ctx, crds[0])
	default:
		composites.message = "waiting for these to be deleted: " + strings.Join(remaining, ", ")
		claims.message = composites.message
		return composites, claims, nil
	}
}

func (r *reconciler) deleteCRD(ctx context.Context, crd *extv1.CustomResourceDefinition) error {
	if crd.DeletionTimestamp != nil {
		return nil
	}
	if err := r.h.Client.Delete(ctx, crd, client.Preconditions{UID: &crd.UID}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete CRD %s: %w", crd.Name, err)
	}
	return nil
}

// ownCRDs returns the CRDs made for the XRD, the composite's last. They include the CRD of a claim
// that is no longer offered.
func (r *reconciler) ownCRDs(ctx context.Context, xrd *v1.CompositeResourceDefinition) ([]*extv1.CustomResourceDefinition, error) {
	ids := []crdName{compositeCRD(xrd)}
	if xrd.OffersClaim() {
		ids = append(ids, claimCRD(xrd))
	}
	all := &metav1.PartialObjectMetadataList{}
	all.SetGroupVersionKind(crdKind.GroupVersion().WithKind(crdKind.Kind + "List"))
	if err := r.h.Client.List(ctx, all); err != nil {
		return nil, fmt.Errorf("list CRDs: %w", err)
	}
	for _, crd := range all.Items {
		if crd.Annotations[annotationDefinition] == xrd.Name && !slices.ContainsFunc(ids, func(id crdName) bool { return id.name == crd.Name }) {
			ids = append(ids, crdName{name: crd.Name})
		}
	}
	var own []*extv1.CustomResourceDefinition
	for _, id := range slices.Backward(ids) {
		crd, err := r.readCRD(ctx, xrd, id.name)
		if err != nil {
			return nil, err
		}
		if crd != nil && checkOwner(crd, xrd, id) == nil {
			own = append(own, crd)
		}
	}
	return own, nil
}

// instances names what exists of the CRDs' kinds. It reads live, because its word deletes them.
func (r *reconciler) instances(ctx context.Context, crds []*extv1.CustomResourceDefinition) ([]string, error) {
	var names []string
	for _, crd := range crds {
		if !apihelpers.IsCRDConditionTrue(crd, extv1.Established) || crd.DeletionTimestamp != nil {
			continue
		}
		kind, list := storedKind(crd), &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if err := r.h.Reader.List(ctx, list, client.Limit(maxNamed)); err != nil {
			return nil, fmt.Errorf("list %s: %w", crd.Name, err)
		}
		for i := range list.Items {
			names = append(names, kind.Kind+" "+klog.KObj(&list.Items[i]).String())
		}
		if list.Continue != "" {
			names = append(names, "and more "+crd.Spec.Names.Plural)
		}
	}
	return names, nil
}

func (r *reconciler) wakeAsInstancesGo(xrd *v1.CompositeResourceDefinition, crds []*extv1.CustomResourceDefinition) {
	c := r.controllersOf(xrd.Name)
	if c == nil || c.draining {
		return
	}
	c.draining = true
	for _, crd := range crds {
		r.h.Store.Watch(c.ctx, storedKind(crd), func(before, after *store.Item) {
			if before == nil || after == nil {
				r.queue.Add(xrd.Name)
			}
		})
	}
}

func storedKind(crd *extv1.CustomResourceDefinition) schema.GroupVersionKind {
	version, _ := apihelpers.GetCRDStorageVersion(crd) // the API server insists on one
	return schema.GroupVersionKind{Group: crd.Spec.Group, Version: version, Kind: crd.Spec.Names.Kind}
}

func (r *reconciler) release(ctx context.Context, xrd *v1.CompositeResourceDefinition) error {
	if err := r.grant(ctx, xrd, false, false); err != nil || !holdsFinalizer(xrd) {
		return err
	}
	controllerutil.RemoveFinalizer(xrd, finalizerDefined)
	controllerutil.RemoveFinalizer(xrd, finalizerOffered)
	if err := r.h.Client.Update(ctx, xrd); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("remove finalizers: %w", err)
	}
	return nil
}
