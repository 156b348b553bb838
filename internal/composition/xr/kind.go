// Package xr turns a claim into its composites, and selects their Composition. It is pure: the hub
// and the offline commands share it.
package xr

import (
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/composition/xcrd"
)

// Kind is a claim kind and its composite kind. One that has only the two names filled in stands for
// an XRD that is not at hand.
type Kind struct {
	Claim, Composite schema.GroupVersionKind

	defaultPolicy apiextensionsv1.UpdatePolicy
	authored      authored
	shape         xcrd.Shape
	// served holds the API versions that the XRD serves.
	served []string
}

// authored holds the top-level fields of the XRD's own schema.
type authored struct {
	Spec, Status struct {
		Properties map[string]struct{}
		Open       bool `json:"x-kubernetes-preserve-unknown-fields"`
	}
}

// KindOf reads an XRD.
func KindOf(xrd *apiextensionsv1.CompositeResourceDefinition) (Kind, error) {
	kind := Kind{Claim: xrd.ClaimGVK(), Composite: xrd.CompositeGVK(), defaultPolicy: xrd.Spec.DefaultCompositionUpdatePolicy, shape: xcrd.ShapeOf(xrd)}
	for _, version := range xrd.Spec.Versions {
		if version.Served {
			kind.served = append(kind.served, xrd.Spec.Group+"/"+version.Name)
		}
		if !version.Referenceable || version.Schema == nil || len(version.Schema.OpenAPIV3Schema.Raw) == 0 {
			continue
		}
		var root struct{ Properties authored }
		if err := json.Unmarshal(version.Schema.OpenAPIV3Schema.Raw, &root); err != nil {
			return Kind{}, fmt.Errorf("read the schema of XRD %s: %w", xrd.Name, err)
		}
		kind.authored = root.Properties
	}
	return kind, nil
}

// AuthorsSpec reports whether the XRD's own schema has the spec field. Such a field is the author's
// even where Axle has one of the same name.
func (k Kind) AuthorsSpec(field string) bool {
	_, ok := k.authored.Spec.Properties[field]
	return ok
}

// AuthorsStatus is AuthorsSpec for a status field.
func (k Kind) AuthorsStatus(field string) bool {
	_, ok := k.authored.Status.Properties[field]
	return ok
}

// FlowsUp reports whether a field of a composite's status is repeated on its claim.
func (k Kind) FlowsUp(field string) bool {
	switch field {
	case "conditions", "observedGeneration", "connectionDetails", "claimConditionTypes":
		return false
	case "placement", "rollout", fleetv1alpha1.ReportField:
		return k.AuthorsStatus(field)
	default:
		return k.authored.Status.Open || k.AuthorsStatus(field)
	}
}

// Manual reports whether the claim stays on one revision, by its own policy or the XRD's default.
func (k Kind) Manual(claim *unstructured.Unstructured) bool {
	policy := apiextensionsv1.UpdatePolicy(text(claim.Object, "spec", "compositionUpdatePolicy"))
	return policy == apiextensionsv1.UpdateManual || policy == "" && k.defaultPolicy == apiextensionsv1.UpdateManual
}

// Placement returns the claim's spec.placement, or nil if it has none.
func (k Kind) Placement(claim *unstructured.Unstructured) (*fleetv1alpha1.ClaimPlacement, error) {
	fields, ok := child(claim.Object, "spec")["placement"].(map[string]any)
	if !ok || k.AuthorsSpec("placement") {
		return nil, nil
	}
	placement := &fleetv1alpha1.ClaimPlacement{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, placement); err != nil {
		return nil, fmt.Errorf("read spec.placement: %w", err)
	}
	return placement, nil
}

// child returns the object at the path without copying it, or nil.
func child(object map[string]any, path ...string) map[string]any {
	for _, field := range path {
		object, _ = object[field].(map[string]any)
	}
	return object
}

// text returns the string at the path, or "".
func text(object map[string]any, path ...string) string {
	value, _ := child(object, path[:len(path)-1]...)[path[len(path)-1]].(string)
	return value
}
