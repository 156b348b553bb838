// Package contents asks a cluster what deleting a resource would take along: Data for the data that
// would be lost, and Find for the resources in a Namespace or of a CRD.
package contents

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

var (
	volumeClaims = cluster.Kind{
		GroupVersionResource: schema.GroupVersionResource{Version: "v1", Resource: "persistentvolumeclaims"},
		Name:                 deletion.VolumeClaimKind.Kind, Namespaced: true,
	}
	statefulSets = cluster.Kind{
		GroupVersionResource: schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "statefulsets"},
		Name:                 deletion.StatefulSetKind.Kind, Namespaced: true,
	}
)

// A Match picks among the resources of a cluster.
type Match func(*unstructured.Unstructured) bool

// Data says what deleting live would lose, or is empty. override is as for deletion.DataIn, and going
// matches the contents of a Namespace or a CRD that are being removed anyway.
func Data(ctx context.Context, c *cluster.Client, live *unstructured.Unstructured, override string, going Match) (string, error) {
	data := deletion.DataIn(live, override)
	if !data.Unknown {
		return data.What, nil
	}
	kind := live.GroupVersionKind().GroupKind()
	kinds, namespace, verb := []cluster.Kind{volumeClaims, statefulSets}, live.GetNamespace(), "it owns"
	match := func(u *unstructured.Unstructured) bool {
		return deletion.DataIn(u, "").What != "" &&
			slices.ContainsFunc(u.GetOwnerReferences(), func(o metav1.OwnerReference) bool { return o.UID == live.GetUID() })
	}
	if deletion.IsContainer(kind) {
		var err error
		if kinds, namespace, err = kindsIn(ctx, c, live); err != nil {
			return "", err
		}
		verb, match = "it contains", func(u *unstructured.Unstructured) bool {
			// An instance of a CRD does not go with its owner, which is of another kind.
			incidental := u.GetDeletionTimestamp() != nil || kind == deletion.NamespaceKind && deletion.Incidental(u)
			return !incidental && !going(u)
		}
	}
	for _, k := range kinds {
		found, err := find(ctx, c, k, cluster.Scope{Namespace: namespace}, match)
		switch {
		case found != nil:
			return verb + " " + found.String(), nil
		case err == nil:
		case !cluster.Denied(err):
			return "", err
		// Few credentials may list every kind, so only the kinds that are sure to matter count as unseen data.
		case k.GroupResource() == volumeClaims.GroupResource() || kind == deletion.CRDKind:
			return fmt.Sprintf("%s may not be listed, so what %s is not known", k.Resource, verb), nil
		}
	}
	return "", nil
}

// Find returns a resource in a Namespace or of a CRD that has the labels and matches, or nil. It
// passes over kinds that may not be listed.
func Find(ctx context.Context, c *cluster.Client, container *unstructured.Unstructured, labels string, match Match) (*cluster.Ref, error) {
	kinds, namespace, err := kindsIn(ctx, c, container)
	if err != nil {
		return nil, err
	}
	for _, k := range kinds {
		if found, err := find(ctx, c, k, cluster.Scope{Namespace: namespace, Labels: labels}, match); found != nil || err != nil && !cluster.Denied(err) {
			return found, err
		}
	}
	return nil, nil
}

func find(ctx context.Context, c *cluster.Client, kind cluster.Kind, scope cluster.Scope, match Match) (found *cluster.Ref, err error) {
	scope.Resource = kind.GroupVersionResource
	_, err = c.Each(ctx, scope, func(u *unstructured.Unstructured) bool {
		if match(u) {
			found = new(kind.Ref(u.GetNamespace(), u.GetName()))
		}
		return found == nil
	})
	return found, err
}

// kindsIn says where to look for the contents of a resource.
func kindsIn(ctx context.Context, c *cluster.Client, container *unstructured.Unstructured) (kinds []cluster.Kind, namespace string, err error) {
	switch container.GroupVersionKind().GroupKind() {
	case deletion.NamespaceKind:
		kinds, err = c.Namespaced(ctx)
		return kinds, container.GetName(), err
	case deletion.CRDKind:
		spec := container.Object["spec"]
		for _, version := range field.List(spec, "versions") {
			if field.Get(version, "served") == true {
				gv := schema.GroupVersion{Group: field.Text(spec, "group"), Version: field.Text(version, "name")}
				return []cluster.Kind{{
					GroupVersionResource: gv.WithResource(field.Text(spec, "names", "plural")),
					Name:                 field.Text(spec, "names", "kind"), Namespaced: field.Text(spec, "scope") == "Namespaced",
				}}, "", nil
			}
		}
	}
	return nil, "", nil
}
