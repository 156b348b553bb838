package packages

import (
	"context"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/content/xpkg"
	"github.com/axle-hub/axle/internal/converge/storageversion"
)

// A usageChecker asks the API server whether an object of a package is in use.
type usageChecker struct {
	live     client.Reader
	metadata metadata.Interface
	mapper   meta.RESTMapper
}

// inUse reports whether a CRD or an XRD has instances, or a composite refers to a Composition.
func (u usageChecker) inUse(ctx context.Context, object *unstructured.Unstructured) (bool, error) {
	spec := field.Map(object.Object, "spec")
	switch object.GroupVersionKind().GroupKind() {
	case xpkg.CRD:
		return u.hasInstances(ctx, object.GetName())
	case xpkg.XRD:
		claims := field.Text(spec, "claimNames", "plural")
		if used, err := u.hasInstances(ctx, object.GetName()); used || err != nil || claims == "" {
			return used, err
		}
		return u.hasInstances(ctx, claims+"."+field.Text(spec, "group"))
	case xpkg.Composition:
		kind := schema.FromAPIVersionAndKind(field.Text(spec, "compositeTypeRef", "apiVersion"), field.Text(spec, "compositeTypeRef", "kind"))
		return u.isComposedWith(ctx, kind, object.GetName())
	}
	return false, nil
}

func (u usageChecker) hasInstances(ctx context.Context, name string) (bool, error) {
	var crd extv1.CustomResourceDefinition
	if err := u.live.Get(ctx, client.ObjectKey{Name: name}, &crd); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	kind, served := storageversion.Kind(&crd)
	if !served {
		return true, nil // Instances cannot be listed, so there may be some.
	}
	if !apihelpers.IsCRDConditionTrue(&crd, extv1.Established) {
		return false, nil
	}
	resource := kind.GroupVersion().WithResource(crd.Spec.Names.Plural)
	list, err := u.metadata.Resource(resource).List(ctx, metav1.ListOptions{Limit: 1})
	return err == nil && len(list.Items) > 0, err
}

func (u usageChecker) isComposedWith(ctx context.Context, kind schema.GroupVersionKind, composition string) (bool, error) {
	// The version is not given, because an upgrade may have dropped the one that the Composition names.
	mapping, err := u.mapper.RESTMapping(kind.GroupKind())
	if meta.IsNoMatchError(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	composites, err := storageversion.List(ctx, u.live, mapping.GroupVersionKind)
	// A kind that is gone has no composites. One that only moved to another version may have.
	if apierrors.IsNotFound(err) {
		return u.hasInstances(ctx, mapping.Resource.GroupResource().String())
	}
	return slices.ContainsFunc(composites, func(composite *unstructured.Unstructured) bool {
		return field.Text(composite.Object, "spec", "compositionRef", "name") == composition
	}), err
}
