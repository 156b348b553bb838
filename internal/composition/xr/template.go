package xr

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/axle-hub/axle/apis/field"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/composition/internal/value"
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

// template returns what flows down from the claim. The Environment may be nil.
func (k Kind) template(claim *unstructured.Unstructured, env *fleetv1alpha1.Environment) (Template, error) {
	t := Template{Labels: inherited(claim.GetLabels()), Annotations: inherited(claim.GetAnnotations()), Spec: map[string]any{}}
	for name, given := range field.Map(claim.Object, "spec") {
		if k.flowsDown(claim, name) {
			t.Spec[name] = runtime.DeepCopyJSONValue(given)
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

// SharedTemplate returns the Template that all the claim's copies share. It leaves out the external name, which
// belongs to one composite and is set only where that has none. The Environment may be nil.
func (k Kind) SharedTemplate(claim *unstructured.Unstructured, env *fleetv1alpha1.Environment) (Template, error) {
	t, err := k.template(claim, env)
	delete(t.Annotations, keys.AnnotationExternalName)
	return t, err
}

func (k Kind) flowsDown(claim *unstructured.Unstructured, name string) bool {
	switch name {
	case "resourceRef", "compositeDeletePolicy", "writeConnectionSecretToRef", "publishConnectionDetailsTo", "claimRef", "resourceRefs":
		return false
	case "compositionRevisionRef":
		return k.Manual(claim)
	case "placement", "fleet":
		return k.AuthorsSpec(name)
	default:
		return true
	}
}

// reservedDomains include those of Argo CD and Flux, which would prune a child that carried their tracking keys.
var reservedDomains = []string{"kubernetes.io", "k8s.io", "argocd.argoproj.io", "toolkit.fluxcd.io", "state.axle.dev", "fleet.axle.dev"}

// inherited removes from a claim's labels or annotations those that its composites do not get.
func inherited(all map[string]string) map[string]string {
	maps.DeleteFunc(all, func(key, _ string) bool {
		prefix, _, _ := strings.Cut(key, "/")
		reserved := slices.ContainsFunc(reservedDomains, func(domain string) bool { return strings.HasSuffix(prefix, domain) })
		return reserved || slices.Contains(ownLabels, key) || key == keys.AnnotationPaused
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
		ensureMap(spec, "fleet")["spoke"] = spoke.Name
		ensureMap(spec, "fleet", "values")["spoke"] = map[string]any{"name": spoke.Name, "labels": anyMap(spoke.Labels)}
	}

	name := CopyName(claim, spoke.Name)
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

// FromClaim returns the composite that the claim would get on the spoke, with its external name.
func (k Kind) FromClaim(claim *unstructured.Unstructured, env *fleetv1alpha1.Environment, spoke Spoke) (*unstructured.Unstructured, error) {
	t, err := k.template(claim, env)
	if err != nil {
		return nil, err
	}
	return k.Copy(claim, t, spoke), nil
}

// ensureMap returns the object at the path, making what is missing.
func ensureMap(object map[string]any, path ...string) map[string]any {
	for _, name := range path {
		object = value.Child(object, name)
	}
	return object
}
