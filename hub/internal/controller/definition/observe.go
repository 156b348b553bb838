package definition

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/waiters"
	"github.com/axle-hub/axle/internal/composition/served"
	"github.com/axle-hub/axle/internal/composition/xcrd"
)

// A crdRef is what is known of one of an XRD's CRDs even when the XRD is invalid.
type crdRef struct {
	name, category string
	kind           schema.GroupVersionKind
}

func compositeCRD(xrd *v1.CompositeResourceDefinition) crdRef {
	return crdRef{xrd.Spec.Names.Plural + "." + xrd.Spec.Group, xcrd.CategoryComposite, xrd.CompositeGVK()}
}

func claimCRD(xrd *v1.CompositeResourceDefinition) crdRef {
	return crdRef{xrd.Spec.ClaimNames.Plural + "." + xrd.Spec.Group, xcrd.CategoryClaim, xrd.ClaimGVK()}
}

// A crdClient reads and writes the CRDs of XRDs. Only the metadata of CRDs is cached, because on a hub
// with cloud providers they are large.
type crdClient struct {
	client       client.Client
	live         client.Reader
	dependencies *waiters.Set[string, lineage.ID]
}

// get returns a CRD or nil, and has the XRD woken when that changes.
func (c crdClient) get(ctx context.Context, xrd, name string) (*extv1.CustomResourceDefinition, error) {
	c.dependencies.Add(xrd, lineage.ID{GroupKind: crdKind.GroupKind(), Name: name})
	crd := &extv1.CustomResourceDefinition{}
	if err := c.live.Get(ctx, client.ObjectKey{Name: name}, crd); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read CRD %s: %w", name, err)
	}
	return crd, nil
}

// madeFor returns the metadata of the CRDs that are annotated with an XRD's name.
func (c crdClient) madeFor(ctx context.Context, xrd string) (crds []*metav1.PartialObjectMetadata, _ error) {
	all := metadataList(crdKind)
	if err := c.client.List(ctx, all, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list CRDs: %w", err)
	}
	for i := range all.Items {
		if all.Items[i].Annotations[annotationDefinition] == xrd {
			crds = append(crds, all.Items[i].DeepCopy())
		}
	}
	return crds, nil
}

func metadataList(kind schema.GroupVersionKind) *metav1.PartialObjectMetadataList {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return list
}

// servedKinds says which of an XRD's kinds the API server serves for it.
type servedKinds struct {
	// xrd has the spec that the CRDs were made from, which is not the latest while an edit is refused.
	xrd              *v1.CompositeResourceDefinition
	composite, claim bool
}

// served goes by the CRDs alone, so that a hub which has just started finds the same as one that saw the edit.
func (c crdClient) served(ctx context.Context, xrd *v1.CompositeResourceDefinition) (servedKinds, error) {
	kinds := servedKinds{xrd: xrd}
	crd, err := c.get(ctx, xrd.Name, compositeCRD(xrd).name)
	if err != nil || !canReconcile(crd, xrd) {
		return kinds, err
	}
	if kinds.xrd, err = served.FromCRD(crd, xrd); err != nil {
		return servedKinds{}, err
	}
	if kinds.composite = serves(crd, kinds.xrd.CompositeGVK()); !kinds.composite || !kinds.xrd.OffersClaim() {
		return kinds, nil
	}
	ref := claimCRD(kinds.xrd)
	crd, err = c.get(ctx, xrd.Name, ref.name)
	kinds.claim = serves(crd, ref.kind) && crd.Spec.Scope == extv1.NamespaceScoped && checkOwner(crd, kinds.xrd, ref) == nil
	return kinds, err
}

// canReconcile reports whether the hub's controllers understand the composites of a CRD. On those of
// another scope they would find no resourceRefs, and take every composed resource for a stray.
func canReconcile(crd *extv1.CustomResourceDefinition, xrd *v1.CompositeResourceDefinition) bool {
	if crd == nil || checkOwner(crd, xrd, compositeCRD(xrd)) != nil || xcrd.ScopeOf(crd) != v1.ScopeLegacyCluster {
		return false
	}
	// The CRD of a deleted XRD is never adopted, and its composites must still be able to go.
	return crd.Annotations[annotationDefinition] == xrd.Name || xrd.DeletionTimestamp != nil && len(xcrd.Validate(xrd)) == 0
}

// checkOwner fails unless the CRD was made for this XRD, by Axle or by Crossplane, or is nil.
func checkOwner(crd *extv1.CustomResourceDefinition, xrd *v1.CompositeResourceDefinition, ref crdRef) error {
	if crd == nil {
		return nil
	}
	definition := crd.Annotations[annotationDefinition]
	if owner := metav1.GetControllerOfNoCopy(crd); owner != nil && definition == "" {
		if owner.Kind != v1.CompositeResourceDefinitionKind {
			return fmt.Errorf("CRD %s belongs to %s %s", crd.Name, owner.Kind, owner.Name)
		}
		definition = owner.Name
	}
	switch {
	case definition == xrd.Name:
		return nil
	case definition != "":
		return fmt.Errorf("CRD %s belongs to XRD %s", crd.Name, definition)
	case xrd.Name == compositeCRD(xrd).name && crd.Spec.Names.Kind == ref.kind.Kind && slices.Contains(crd.Spec.Names.Categories, ref.category):
		return nil // It is Crossplane's, after a takeover or a restore removed its owner reference.
	}
	return fmt.Errorf("CRD %s exists already, and was not made for this XRD", crd.Name)
}

func serves(crd *extv1.CustomResourceDefinition, kind schema.GroupVersionKind) bool {
	return crd != nil && apihelpers.IsCRDConditionTrue(crd, extv1.Established) && apihelpers.HasServedCRDVersion(crd, kind.Version)
}

func storedKind(crd *extv1.CustomResourceDefinition) schema.GroupVersionKind {
	version, _ := apihelpers.GetCRDStorageVersion(crd) // The API server insists on one.
	return schema.GroupVersionKind{Group: crd.Spec.Group, Version: version, Kind: crd.Spec.Names.Kind}
}
