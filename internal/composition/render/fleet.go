package render

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/composition/internal/value"
)

// fleet is a composite's spec.fleet, or nil.
type fleet map[string]any

func fleetOf(in Input) fleet {
	if in.IgnoreFleet {
		return nil
	}
	return value.At[map[string]any](in.Composite.Object, "spec", "fleet")
}

// environment returns the values that spec.fleet adds to the Composition's environment.
func (f fleet) environment() map[string]any {
	values := value.At[map[string]any](f, "values")
	if spoke := value.At[string](f, "spoke"); spoke != "" && values["spoke"] == nil {
		values = value.CopyObject(values)
		values["spoke"] = map[string]any{"name": spoke}
	}
	return values
}

// applyTo defaults an Object's spoke and drift policy. It replaces a nested composite's spec.fleet with this one.
func (f fleet) applyTo(u *unstructured.Unstructured, isComposite func(schema.GroupKind) bool) {
	switch kind := u.GroupVersionKind().GroupKind(); {
	case kind == objectv1.ObjectKind.GroupKind():
		named := value.At[string](u.Object, "spec", "providerConfigRef", "name")
		if spoke := value.At[string](f, "spoke"); spoke != "" && (named == "" || named == "default") {
			value.Child(value.Child(u.Object, "spec"), "providerConfigRef")["name"] = spoke
		}
		if policy := value.At[string](f, "driftPolicy"); policy != "" && value.At[string](u.Object, "spec", "drift", "policy") == "" {
			value.Child(value.Child(u.Object, "spec"), "drift")["policy"] = policy
		}
	case isComposite != nil && isComposite(kind):
		spec := value.Child(u.Object, "spec")
		delete(spec, "fleet")
		if f != nil {
			spec["fleet"] = value.CopyObject(f)
		}
	}
}
