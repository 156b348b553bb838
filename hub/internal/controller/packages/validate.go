package packages

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	xv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/composition/xcrd"
	"github.com/axle-hub/axle/internal/content/xpkg"
)

// reservedGroups, and the groups below them, belong to Kubernetes or the hub. A provider gets every
// right on the kinds that it defines, so it may define none of these.
var reservedGroups = []string{
	"k8s.io", "kubernetes.io", "axle.dev", "bitnami.com",
	"pkg.crossplane.io", "apiextensions.crossplane.io", "kubernetes.crossplane.io",
}

// validate finds the faults that a dry run of the object itself would let through. existing is empty if
// there is no such object yet.
func validate(ctx context.Context, live client.Reader, dryRun client.Writer, desired, existing *unstructured.Unstructured) error {
	switch desired.GroupVersionKind().GroupKind() {
	case xpkg.CRD:
		categories, _, _ := unstructured.NestedStringSlice(existing.Object, "spec", "names", "categories")
		if slices.Contains(categories, xcrd.CategoryComposite) || slices.Contains(categories, xcrd.CategoryClaim) {
			return errors.New("an XRD already defines it")
		}
		return checkGroup(desired.GetName())
	case xpkg.Composition:
		var composition xv1.Composition
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(desired.Object, &composition); err != nil {
			return err
		}
		_, err := render.Compile(composition.Name, &composition.Spec)
		return err
	case xpkg.XRD:
		var xrd xv1.CompositeResourceDefinition
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(desired.Object, &xrd); err != nil {
			return err
		}
		return validateXRD(ctx, live, dryRun, &xrd)
	}
	return nil
}

func checkGroup(crd string) error {
	for _, group := range reservedGroups {
		if strings.HasSuffix(crd, "."+group) {
			return fmt.Errorf("a package cannot define kinds of %s", group)
		}
	}
	return nil
}

// validateXRD has the API server judge the CRDs that an XRD would lead to.
func validateXRD(ctx context.Context, live client.Reader, dryRun client.Writer, xrd *xv1.CompositeResourceDefinition) error {
	if err := xcrd.Validate(xrd).ToAggregate(); err != nil {
		return err
	}
	for _, derive := range []func(*xv1.CompositeResourceDefinition) (*extv1.CustomResourceDefinition, error){xcrd.ForComposite, xcrd.ForClaim} {
		crd, err := derive(xrd)
		if err != nil || crd == nil {
			return err
		}
		if err := checkGroup(crd.Name); err != nil {
			return err
		}
		existing := metadataOf(pkgv1.ObjectReference{APIVersion: extv1.SchemeGroupVersion.String(), Kind: xpkg.CRD.Kind, Name: crd.Name})
		if err = live.Get(ctx, client.ObjectKeyFromObject(crd), existing); err == nil {
			crd.ResourceVersion = existing.ResourceVersion
			err = dryRun.Update(ctx, crd)
		} else if client.IgnoreNotFound(err) == nil {
			err = dryRun.Create(ctx, crd)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
