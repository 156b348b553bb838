// Package storageversion reads custom resources as they are stored, which needs no conversion webhook.
package storageversion

import (
	"context"
	"fmt"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const pageSize = 500

// Kind returns a CRD's kind in its storage version or, if that is not served, in the first that is.
func Kind(crd *extv1.CustomResourceDefinition) (kind schema.GroupVersionKind, served bool) {
	kind = schema.GroupVersionKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}
	for _, v := range crd.Spec.Versions {
		if v.Served && (v.Storage || kind.Version == "") {
			kind.Version = v.Name
		}
	}
	return kind, kind.Version != ""
}

// List returns every resource of a kind. It asks for them in pages, so from must not be a cache.
func List(ctx context.Context, from client.Reader, kind schema.GroupVersionKind, options ...client.ListOption) (all []*unstructured.Unstructured, _ error) {
	for next, more := "", true; more; more = next != "" {
		page := &unstructured.UnstructuredList{}
		page.SetGroupVersionKind(kind)
		if err := from.List(ctx, page, append([]client.ListOption{client.Limit(pageSize), client.Continue(next)}, options...)...); err != nil {
			return nil, fmt.Errorf("list %s: %w", kind.GroupKind(), err)
		}
		for i := range page.Items {
			all = append(all, &page.Items[i])
		}
		next = page.GetContinue()
	}
	return all, nil
}
