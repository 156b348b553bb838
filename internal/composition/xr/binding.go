package xr

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/apis/names"
)

const (
	// AnnotationCopy holds the Record of a composite that the hub made or adopted for a claim.
	AnnotationCopy = keys.StatePrefix + "copy"
	// AnnotationEnvironment names the Environment that the claim of a composite was last seen in.
	AnnotationEnvironment = keys.StatePrefix + "environment"
	// AnnotationBinding holds the Binding of a claim.
	AnnotationBinding = keys.StatePrefix + "binding"

	annotationParent = keys.StatePrefix + "parent"
)

// CopyName returns the name for the claim's composite on a spoke. Without placement the spoke is "", and
// a name in spec.resourceRef comes first.
func CopyName(claim *unstructured.Unstructured, spoke string) string {
	if named := ResourceRef(claim); named != "" && spoke == "" {
		return named
	}
	prefix := claim.GetName()
	if spoke != "" {
		prefix += "-" + spoke
	}
	parent := names.Parent{GroupKind: claim.GroupVersionKind().GroupKind(), Namespace: claim.GetNamespace(), Name: claim.GetName()}
	return names.Child(prefix, parent, spoke, "")
}

// ResourceRef returns the name in the claim's spec.resourceRef, or "".
func ResourceRef(claim *unstructured.Unstructured) string {
	return field.Text(claim.Object, "spec", "resourceRef", "name")
}

// Nested reports whether another resource composed the composite. Its claimRef then proves nothing,
// since a Composition can write one.
func Nested(composite metav1.Object) bool {
	return metav1.GetControllerOfNoCopy(composite) != nil || composite.GetAnnotations()[annotationParent] != ""
}

// Binds reports whether the composite is one of the claim's copies: it is not nested, its claimRef
// names the claim, and either the claim names it in turn or the hub made it for that claim. A namespaced
// composite never is: spec.resourceRef has no namespace, and a team could write both the claimRef and
// the annotation on a composite of its own.
func Binds(claim, composite *unstructured.Unstructured) bool {
	ref := field.Map(composite.Object, "spec", "claimRef")
	refers := ref["kind"] == claim.GetKind() && ref["namespace"] == claim.GetNamespace() && ref["name"] == claim.GetName() &&
		composite.GroupVersionKind().Group == claim.GroupVersionKind().Group
	if !refers || Nested(composite) || composite.GetNamespace() != "" {
		return false
	}
	return ResourceRef(claim) == composite.GetName() || composite.GetAnnotations()[AnnotationCopy] != ""
}

// Identity returns the claim's group, kind, namespace and name as one string.
func Identity(claim *unstructured.Unstructured) string {
	return claim.GroupVersionKind().GroupKind().String() + "/" + claim.GetNamespace() + "/" + claim.GetName()
}

// Binding is what the hub remembers on a claim. The claim's author can write it too, so it only ever
// makes the hub wait, or prefer one spoke among those that the claim may have.
type Binding struct {
	// UID is the claim's when it was first bound. Another one means that it has been restored.
	UID types.UID `json:"uid,omitempty"`
	// Spokes are those that were chosen, where the placement has a count.
	Spokes []string `json:"spokes,omitempty"`
}

// ReadBinding returns the claim's Binding. One that is missing or unreadable is empty.
func ReadBinding(claim metav1.Object) Binding { return readOrZero[Binding](claim, AnnotationBinding) }

// readOrZero decodes an annotation, and keeps no part of one that is unreadable.
func readOrZero[T any](o metav1.Object, annotation string) T {
	var stored, zero T
	if json.Unmarshal([]byte(o.GetAnnotations()[annotation]), &stored) != nil {
		return zero
	}
	return stored
}

// SpokeOf returns the spoke of a copy, or "" for a composite without placement.
func SpokeOf(composite *unstructured.Unstructured) string {
	return field.Text(composite.Object, "spec", "fleet", "spoke")
}
