// Package descendants looks at what a composite is made of, to tell where it runs and whether moving it
// would destroy anything.
package descendants

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
)

// Reader returns a resource on the hub, or nil if there is none.
type Reader func(context.Context, schema.GroupVersionKind, types.NamespacedName) (*unstructured.Unstructured, error)

// Holdings describe the resources below a composite, through nested composites too.
type Holdings struct {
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
	seen := map[string]bool{}
	for queue := references(composite); len(queue) > 0; queue = queue[1:] {
		ref, _ := queue[0].(map[string]any)
		kind := schema.FromAPIVersionAndKind(text(ref, "apiVersion"), text(ref, "kind"))
		key := types.NamespacedName{Namespace: text(ref, "namespace"), Name: text(ref, "name")}
		id := kind.GroupKind().String() + " " + key.String()
		if key.Name == "" || seen[id] {
			continue
		}
		seen[id] = true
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

// Of returns the composite's holdings.
func Of(ctx context.Context, read Reader, composite *unstructured.Unstructured) (Holdings, error) {
	var h Holdings
	err := Walk(ctx, read, composite, func(kind schema.GroupVersionKind, key types.NamespacedName, resource *unstructured.Unstructured) {
		switch {
		case resource == nil:
			// It may be on its way back from a restore, so nothing can be said for it.
			h.State = cmp.Or(h.State, kind.Kind+" "+key.Name+", which cannot be found")
		case kind.GroupKind() == objectv1.ObjectKind.GroupKind():
			manifest, _ := field(resource.Object, "spec", "forProvider", "manifest").(map[string]any)
			h.Spoke = cmp.Or(h.Spoke, text(resource.Object, "spec", "providerConfigRef", "name"), "default")
			h.Delivered = h.Delivered || field(resource.Object, "status", "atProvider", "manifest") != nil
			h.State = cmp.Or(h.State, state(manifest, cmp.Or(text(manifest, "metadata", "name"), key.Name)))
		default:
			h.State = cmp.Or(h.State, state(resource.Object, key.Name))
		}
	})
	if err != nil {
		return Holdings{}, err
	}
	return h, nil
}

// state names the resource if deleting it would lose data.
func state(resource map[string]any, name string) string {
	kind := text(resource, "kind")
	volumes, _ := field(resource, "spec", "volumeClaimTemplates").([]any)
	switch {
	case kind == "PersistentVolumeClaim" || kind == "PersistentVolume":
		return kind + " " + name
	case len(volumes) > 0:
		return "the volumes of " + kind + " " + name
	case field(resource, "spec", "forProvider") != nil:
		return "the cloud resource " + kind + " " + name
	default:
		return ""
	}
}

func references(composite *unstructured.Unstructured) []any {
	refs, _ := field(composite.Object, "spec", "resourceRefs").([]any)
	return refs[:len(refs):len(refs)]
}

func field(object map[string]any, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	return value
}

func text(object map[string]any, path ...string) string {
	value, _ := field(object, path...).(string)
	return value
}
