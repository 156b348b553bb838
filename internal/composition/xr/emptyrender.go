package xr

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/apis/names"
)

// EmptyRenderID identifies the spec and revision on which a composite renders nothing. The copies of a
// claim share it, so that one confirmation serves every wave.
func EmptyRenderID(composite *unstructured.Unstructured) string {
	spec := maps.Clone(field.Map(composite.Object, "spec"))
	for _, name := range []string{"resourceRefs", "writeConnectionSecretToRef", "fleet"} {
		delete(spec, name)
	}
	content, _ := json.Marshal(spec) // It holds nothing but what came from JSON.
	return names.Hash(composite.GetKind(), string(content))
}

// ConfirmsEmpty reports whether a claim or a top composite has confirmed the empty render with this ID.
func ConfirmsEmpty(o metav1.Object, id string) bool {
	return slices.Contains(strings.Split(o.GetAnnotations()[keys.AnnotationConfirmedEmpty], ","), id)
}
