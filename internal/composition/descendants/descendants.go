// Package descendants visits the resources below a composite (Walk), to tell where it runs and whether
// moving it would destroy anything (Of).
package descendants

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/apis/field"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
)

// Reader returns a resource on the hub, or nil if there is none.
type Reader func(context.Context, schema.GroupVersionKind, types.NamespacedName) (*unstructured.Unstructured, error)

// A Summary describes the resources below a composite, through nested composites too.
type Summary struct {
	// Spoke is the ProviderConfig of the first Object, or "" if there is no Object.
	Spoke string
	// Delivered is whether the resource of any Object has been seen on a spoke.
	Delivered bool
	// State names the first cloud resource or volume, or is "" if there is none.
	State string
}

// Walk visits the resources below a composite, through nested composites too. resource is nil for one
// that is listed and cannot be found.
func Walk(ctx context.Context, read Reader, composite *unstructured.Unstructured,
	visit func(kind schema.GroupVersionKind, key types.NamespacedName, resource *unstructured.Unstructured),
) error {
	type id struct {
		schema.GroupKind
		types.NamespacedName
	}
	seen := map[id]bool{}
	for queue := references(composite); len(queue) > 0; queue = queue[1:] {
		ref := queue[0]
		kind := schema.FromAPIVersionAndKind(field.Text(ref, "apiVersion"), field.Text(ref, "kind"))
		key := types.NamespacedName{Namespace: field.Text(ref, "namespace"), Name: field.Text(ref, "name")}
		if key.Name == "" || seen[id{kind.GroupKind(), key}] {
			continue
		}
		seen[id{kind.GroupKind(), key}] = true
		resource, err := read(ctx, kind, key)
		if err != nil {
			return fmt.Errorf("read %s %s of composite %s: %w", kind.Kind, key.Name, composite.GetName(), err)
		}
		if visit(kind, key, resource); resource != nil {
			queue = append(queue, references(resource)...)
		}
	}
	return nil
}

// Of sums up the resources below a composite.
func Of(ctx context.Context, read Reader, composite *unstructured.Unstructured) (Summary, error) {
	var s Summary
	err := Walk(ctx, read, composite, func(kind schema.GroupVersionKind, key types.NamespacedName, resource *unstructured.Unstructured) {
		switch {
		case resource == nil:
			// It may be on its way back from a restore, so it counts as holding state.
			s.State = cmp.Or(s.State, kind.Kind+" "+key.Name+", which cannot be found")
		case kind.GroupKind() == objectv1.ObjectKind.GroupKind():
			manifest := field.Map(resource.Object, "spec", "forProvider", "manifest")
			s.Spoke = cmp.Or(s.Spoke, field.Text(resource.Object, "spec", "providerConfigRef", "name"), "default")
			s.Delivered = s.Delivered || field.Get(resource.Object, "status", "atProvider", "manifest") != nil
			s.State = cmp.Or(s.State, state(manifest, cmp.Or(field.Text(manifest, "metadata", "name"), key.Name)))
		default:
			s.State = cmp.Or(s.State, state(resource.Object, key.Name))
		}
	})
	if err != nil {
		return Summary{}, err
	}
	return s, nil
}

// state names the resource if deleting it would lose data.
func state(resource map[string]any, name string) string {
	kind := field.Text(resource, "kind")
	switch {
	case kind == "PersistentVolumeClaim" || kind == "PersistentVolume":
		return kind + " " + name
	case len(field.List(resource, "spec", "volumeClaimTemplates")) > 0:
		return "the volumes of " + kind + " " + name
	case field.Get(resource, "spec", "forProvider") != nil:
		return "the cloud resource " + kind + " " + name
	default:
		return ""
	}
}

func references(composite *unstructured.Unstructured) []any {
	return slices.Clip(field.List(composite.Object, "spec", "resourceRefs")) // Walk appends to it.
}
