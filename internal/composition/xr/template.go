package xr

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
)

// A Template is what a claim and its Environment give to every copy of the claim.
type Template struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Spec        map[string]any    `json:"spec,omitempty"`
	// Pins are one copy's own, and no part of the template's ID.
	Pins fleetv1alpha1.Pins `json:"pins,omitempty"`
}

// Spoke is what a Composition may know of the spoke that a copy is placed on. The zero value stands
// for a claim without placement.
type Spoke struct {
	Name   string
	Labels map[string]string
}

// Template returns what flows down from the claim. The Environment may be nil.
func (k Kind) Template(claim *unstructured.Unstructured, env *fleetv1alpha1.Environment) (Template, error) {
	t := Template{Labels: flowing(claim.GetLabels()), Annotations: flowing(claim.GetAnnotations()), Spec: map[string]any{}}
	for field, value := range child(claim.Object, "spec") {
		if k.flowsDown(claim, field) {
			t.Spec[field] = runtime.DeepCopyJSONValue(value)
		}
	}
	if env == nil || k.AuthorsSpec("fleet") {
		return t, nil
	}
	fleet := map[string]any{}
	if env.Spec.Values != nil && len(env.Spec.Values.Raw) > 0 {
		var values map[string]any
		if err := json.Unmarshal(env.Spec.Values.Raw, &values); err != nil {
			return Template{}, fmt.Errorf("read spec.values of Environment %s: %w", env.Name, err)
		}
		if delete(values, "spoke"); len(values) > 0 {
			fleet["values"] = values
		}
	}
	if env.Spec.Drift != nil && env.Spec.Drift.Policy != "" {
		fleet["driftPolicy"] = string(env.Spec.Drift.Policy)
	}
	if len(fleet) > 0 {
		t.Spec["fleet"] = fleet
	}
	return t, nil
}

// Shared is Template without the external name. That belongs to one composite, whose own value wins,
// so the hub gives it only at birth.
func (k Kind) Shared(claim *unstructured.Unstructured, env *fleetv1alpha1.Environment) (Template, error) {
	t, err := k.Template(claim, env)
	delete(t.Annotations, keys.AnnotationExternalName)
	return t, err
}

func (k Kind) flowsDown(claim *unstructured.Unstructured, field string) bool {
	switch field {
	case "resourceRef", "compositeDeletePolicy", "writeConnectionSecretToRef", "publishConnectionDetailsTo", "claimRef", "resourceRefs":
		return false
	case "compositionRevisionRef":
		return k.Manual(claim)
	case "placement", "fleet":
		return k.AuthorsSpec(field)
	default:
		return true
	}
}

// flowing returns the labels or annotations that a composite inherits.
func flowing(all map[string]string) map[string]string {
	maps.DeleteFunc(all, func(key, _ string) bool {
		if slices.Contains(ownLabels, key) || key == keys.AnnotationPaused {
			return true
		}
		prefix, _, _ := strings.Cut(key, "/")
		// Argo CD and Flux would prune a child that carried their tracking keys.
		for _, reserved := range []string{"kubernetes.io", "k8s.io", "argocd.argoproj.io", "toolkit.fluxcd.io", "state.axle.dev", "fleet.axle.dev"} {
			if strings.HasSuffix(prefix, reserved) {
				return true
			}
		}
		return false
	})
	return all
}

// Copy returns the claim's composite for the spoke.
func (k Kind) Copy(claim *unstructured.Unstructured, t Template, spoke Spoke) *unstructured.Unstructured {
	spec := map[string]any{}
	if t.Spec != nil {
		spec = runtime.DeepCopyJSON(t.Spec)
	}
	spec["claimRef"] = map[string]any{
		"apiVersion": k.Claim.GroupVersion().String(), "kind": k.Claim.Kind,
		"namespace": claim.GetNamespace(), "name": claim.GetName(),
	}
	if spoke.Name != "" {
		labels := make(map[string]any, len(spoke.Labels))
		for key, value := range spoke.Labels {
			labels[key] = value
		}
		ensure(spec, "fleet")["spoke"] = spoke.Name
		ensure(spec, "fleet", "values")["spoke"] = map[string]any{"name": spoke.Name, "labels": labels}
	}

	name := Name(claim, spoke.Name)
	if named := ResourceRef(claim); named != "" && spoke.Name == "" {
		name = named
	}
	labels := map[string]string{keys.LabelClaimName: claim.GetName(), keys.LabelClaimNamespace: claim.GetNamespace(), keys.LabelComposite: name}
	maps.Copy(labels, t.Labels)

	composite := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	composite.SetGroupVersionKind(k.Composite)
	composite.SetName(name)
	composite.SetLabels(labels)
	if len(t.Annotations) > 0 {
		composite.SetAnnotations(t.Annotations)
	}
	SetPins(composite, t.Pins)
	return composite
}

// FromClaim is Template and Copy in one step.
func (k Kind) FromClaim(claim *unstructured.Unstructured, env *fleetv1alpha1.Environment, spoke Spoke) (*unstructured.Unstructured, error) {
	t, err := k.Template(claim, env)
	if err != nil {
		return nil, err
	}
	return k.Copy(claim, t, spoke), nil
}

// ensure returns the object at the path, making what is missing.
func ensure(object map[string]any, path ...string) map[string]any {
	for _, field := range path {
		next, ok := object[field].(map[string]any)
		if !ok {
			next = map[string]any{}
			object[field] = next
		}
		object = next
	}
	return object
}
