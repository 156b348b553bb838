// Package xr turns a claim into its composites (XRs), and defines the state that the hub stores on both.
// It is pure, and the hub and the offline commands share it.
//
// Start reading at template.go: a Template is what a claim gives to each of its copies, and Sync writes
// one onto a composite. A composite's Record and Pins, and a claim's Binding and History, are the stored
// state. difference.go compares two changes, and this file holds what a claim's XRD decides.
package xr

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/field"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/composition/xcrd"
)

// A Kind is a claim kind and its composite kind, with what their XRD says of them. Where the XRD is not
// at hand, a Kind with only Claim and Composite set may be used.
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
func (k Kind) AuthorsSpec(name string) bool {
	_, ok := k.authored.Spec.Properties[name]
	return ok
}

// AuthorsStatus is AuthorsSpec for a status field.
func (k Kind) AuthorsStatus(name string) bool {
	_, ok := k.authored.Status.Properties[name]
	return ok
}

// FlowsUp reports whether a field of a composite's status is repeated on its claim.
func (k Kind) FlowsUp(name string) bool {
	switch name {
	case "conditions", "observedGeneration", "connectionDetails", "claimConditionTypes":
		return false
	case "placement", "rollout", fleetv1alpha1.ReportField:
		return k.AuthorsStatus(name)
	default:
		return k.authored.Status.Open || k.AuthorsStatus(name)
	}
}

// Manual reports whether the claim stays on one revision, by its own policy or the XRD's default.
func (k Kind) Manual(claim *unstructured.Unstructured) bool {
	policy := apiextensionsv1.UpdatePolicy(field.Text(claim.Object, "spec", "compositionUpdatePolicy"))
	return cmp.Or(policy, k.defaultPolicy) == apiextensionsv1.UpdateManual
}

// Placement returns the claim's spec.placement, or nil if it has none.
func (k Kind) Placement(claim *unstructured.Unstructured) (*fleetv1alpha1.ClaimPlacement, error) {
	fields, ok := field.Map(claim.Object, "spec")["placement"].(map[string]any)
	if !ok || k.AuthorsSpec("placement") {
		return nil, nil
	}
	placement := &fleetv1alpha1.ClaimPlacement{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, placement); err != nil {
		return nil, fmt.Errorf("read spec.placement: %w", err)
	}
	return placement, nil
}

// SelectComposition names the Composition of a claim or a composite: the XRD's enforced one, the
// resource's own reference, the XRD's default unless there is a selector, and otherwise the first
// match by name, of those for the referenceable version if there are any.
// A Composition that is named need not exist.
func SelectComposition(xrd *apiextensionsv1.CompositeResourceDefinition, resource *unstructured.Unstructured, all []apiextensionsv1.Composition) (string, error) {
	if enforced := xrd.Spec.EnforcedCompositionRef; enforced != nil {
		return enforced.Name, nil
	}
	if name := field.Text(resource.Object, "spec", "compositionRef", "name"); name != "" {
		return name, nil
	}
	if xrd.Spec.DefaultCompositionRef != nil && field.Map(resource.Object, "spec", "compositionSelector") == nil {
		return xrd.Spec.DefaultCompositionRef.Name, nil
	}

	wanted := matchLabels(resource, "compositionSelector")
	selector, kind := labels.SelectorFromValidatedSet(wanted), xrd.CompositeGVK()
	var matches, current []string
	for i := range all {
		if c := &all[i]; xrd.Accepts(c.Spec.CompositeTypeRef) && c.DeletionTimestamp == nil && selector.Matches(labels.Set(c.Labels)) {
			if matches = append(matches, c.Name); c.Spec.CompositeTypeRef.GroupVersionKind() == kind {
				current = append(current, c.Name)
			}
		}
	}
	switch {
	case len(current) > 0:
		return slices.Min(current), nil
	case len(matches) > 0:
		return slices.Min(matches), nil
	case len(wanted) > 0:
		return "", fmt.Errorf("no Composition for %s %s has the labels %s", kind.GroupVersion(), kind.Kind, wanted)
	default:
		return "", fmt.Errorf("no Composition has the compositeTypeRef %s %s", kind.GroupVersion(), kind.Kind)
	}
}

// RevisionSelector returns the labels that the resource asks of its Composition's revision.
func RevisionSelector(resource *unstructured.Unstructured) map[string]string {
	return matchLabels(resource, "compositionRevisionSelector")
}

func matchLabels(resource *unstructured.Unstructured, selector string) labels.Set {
	set := labels.Set{}
	for key, value := range field.Map(resource.Object, "spec", selector, "matchLabels") {
		set[key], _ = value.(string)
	}
	return set
}
