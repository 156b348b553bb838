// Package target records which resource on which spoke an Object asks for: its target. The record is an
// annotation of the Object, and is written before the resource is, so that the resource can be removed
// whatever later becomes of the Object's spec. Start at Records. Index finds the Objects that want a resource.
package target

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/converge"
)

// Record is a resource on a spoke.
type Record struct {
	Spoke string `json:"spoke"`
	converge.Target
	// Keep is true if the Object was not allowed to delete the resource when it last asked for it.
	Keep bool `json:"keep,omitempty"`
	// Overrides are those that the Object had at that time. Later ones are meant for its next target.
	converge.Overrides
}

// OverridesOf returns what an Object says about the ownership, the data and the deletion of its resource.
func OverridesOf(object *objectv1.Object) converge.Overrides {
	return overrides(object.Annotations, object.Spec.ForProvider.DeletionPropagationPolicy)
}

func overrides(annotations map[string]string, propagation metav1.DeletionPropagation) converge.Overrides {
	return converge.Overrides{
		Own: annotations[keys.AnnotationOwn] == "true", HoldsData: annotations[keys.AnnotationHoldsData], Propagation: propagation,
	}
}

// Of returns the record for a manifest that has its name.
func Of(spoke string, manifest *unstructured.Unstructured) Record {
	return Record{Spoke: spoke, Target: converge.Target{
		APIVersion: manifest.GetAPIVersion(), Kind: manifest.GetKind(),
		Namespace: manifest.GetNamespace(), Name: manifest.GetName(),
	}}
}

// Same reports whether two records name one resource, in whatever API version.
func (r Record) Same(other Record) bool {
	return r.Key() == other.Key() && r.Namespace == other.Namespace
}

// Records are an Object's targets: the earlier ones that are still to be removed, and then the current one.
type Records []Record

// Read returns the records in an Object's annotations.
func Read(annotations map[string]string) (Records, error) {
	var records Records
	if err := json.Unmarshal([]byte(cmp.Or(annotations[keys.AnnotationTargets], "[]")), &records); err != nil {
		return nil, fmt.Errorf("read the annotation %s: %w", keys.AnnotationTargets, err)
	}
	return records, nil
}

// Current returns the target that was last asked for. There must be one.
func (rs Records) Current() Record { return rs[len(rs)-1] }

// Earlier returns the targets before the current one, which there must be.
func (rs Records) Earlier() Records { return rs[:len(rs)-1] }

// Spokes returns each spoke that has one of the targets, in their order.
func (rs Records) Spokes() (spokes []string) {
	for _, r := range rs {
		if !slices.Contains(spokes, r.Spoke) {
			spokes = append(spokes, r.Spoke)
		}
	}
	return spokes
}

// With returns the records with r last, in place of any for the same resource.
func (rs Records) With(r Record) Records {
	return append(slices.DeleteFunc(slices.Clone(rs), r.Same), r)
}

// MovedOnFrom reports whether the Object is sure to ask for another resource than r. Two spokes may be
// one cluster, and a namespace may be one that the kind ignores, so a difference in those counts only
// if r is among the records still to be removed.
func (rs Records) MovedOnFrom(r Record) bool {
	if len(rs) == 0 {
		return false
	}
	current := rs.Current()
	return current.Kind != r.Kind || current.Name != r.Name ||
		current.Key() != r.Key() && slices.ContainsFunc(rs, func(earlier Record) bool { return earlier.Key() == r.Key() })
}

// String is the annotation's value.
func (rs Records) String() string {
	text, _ := json.Marshal(rs) // Strings always encode.
	return string(text)
}

// Stamp gives an Object that is about to be applied its finalizer and its records, so that its own
// controller need not write them. existing is nil for a new one. Other kinds are left as they are.
func Stamp(desired, existing *unstructured.Unstructured) {
	if desired.GroupVersionKind().GroupKind() != objectv1.ObjectKind.GroupKind() {
		return
	}
	controllerutil.AddFinalizer(desired, keys.FinalizerObject)
	var value string
	if existing != nil {
		value = existing.GetAnnotations()[keys.AnnotationTargets]
	}
	// Only a new Object's target is added here. A later one is added by the Object's controller once
	// the fence has let it pass, so that a refused change can never lead to a removal.
	if r, ok := initialTarget(desired); ok && existing == nil {
		value = Records{r}.String()
	}
	if value != "" {
		_ = unstructured.SetNestedField(desired.Object, value, "metadata", "annotations", keys.AnnotationTargets) // The metadata is a map.
	}
}

// initialTarget returns an Object's target, if that is known without resolving references.
func initialTarget(object *unstructured.Unstructured) (Record, bool) {
	spec := field.Map(object.Object, "spec")
	r := Of(cmp.Or(field.Text(spec, "providerConfigRef", "name"), "default"), &unstructured.Unstructured{Object: field.Map(spec, "forProvider", "manifest")})
	r.Name = cmp.Or(r.Name, object.GetName())
	r.Overrides = overrides(object.GetAnnotations(), metav1.DeletionPropagation(field.Text(spec, "forProvider", "deletionPropagationPolicy")))
	return r, spec["references"] == nil && r.APIVersion != "" && r.Kind != "" && r.Name != ""
}
