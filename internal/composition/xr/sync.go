package xr

import (
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
)

// Sync makes a composite equal to the wanted copy in all that a claim gives it, and stores the record
// on it. Record.Fields must hold what it was given before. Wanted must not be used afterwards.
func (k Kind) Sync(composite, wanted *unstructured.Unstructured, record Record) error {
	before := record.Fields
	record.Fields = Fields{}
	if !k.AuthorsSpec("fleet") {
		delete(field.Map(composite.Object, "spec"), "fleet")
	}
	// claimRef keeps its version while that is served. Changing it would raise the generation of every
	// copy, and each would have to report its health again.
	if was := field.Text(composite.Object, "spec", "claimRef", "apiVersion"); slices.Contains(k.served, was) {
		ensureMap(wanted.Object, "spec", "claimRef")["apiVersion"] = was
	}
	if err := k.recordRemovedFields(composite, field.Map(wanted.Object, "spec")); err != nil {
		return err
	}
	for section, path := range sections {
		given := field.Map(wanted.Object, path...)
		merge(ensureMap(composite.Object, path...), given, before[section])
		if len(given) > 0 {
			record.Fields[section] = fieldsOf(given)
		}
	}
	k.shape.Conform(composite.Object, "spec")
	// These are written whole every time, so listing their fields would only take up room.
	delete(record.Fields["spec"], "claimRef")
	for _, label := range ownLabels {
		delete(record.Fields["labels"], label)
	}
	if !k.AuthorsSpec("fleet") {
		delete(record.Fields["spec"], "fleet")
	}

	stored, err := json.Marshal(record)
	if err != nil {
		return fmt.Errorf("encode the record of composite %s: %w", composite.GetName(), err)
	}
	ensureMap(composite.Object, "metadata", "annotations")[AnnotationCopy] = string(stored)
	return nil
}

var ownLabels = []string{keys.LabelComposite, keys.LabelClaimName, keys.LabelClaimNamespace}

// TemplateOf returns the template that a composite runs, given the fields that came from its claim.
func (k Kind) TemplateOf(composite *unstructured.Unstructured, fields Fields) Template {
	composite = WithRemovedFields(composite)
	t := Template{
		Labels:      inherited(pickText(composite.GetLabels(), fields["labels"])),
		Annotations: inherited(pickText(composite.GetAnnotations(), fields["annotations"])),
		Spec:        pick(field.Map(composite.Object, "spec"), fields["spec"]),
	}
	delete(t.Spec, "claimRef")
	if k.AuthorsSpec("fleet") {
		return t
	}
	t.Pins = PinsOf(composite)
	fleet := pick(field.Map(composite.Object, "spec", "fleet"), Fields{"values": nil, "driftPolicy": nil})
	if delete(field.Map(fleet, "values"), "spoke"); len(field.Map(fleet, "values")) == 0 {
		delete(fleet, "values")
	}
	if len(fleet) > 0 {
		t.Spec["fleet"] = fleet
	}
	return t
}

// Fields returns the fields that the template sets.
func (t Template) Fields() Fields {
	return Fields{"labels": fieldsOf(anyMap(t.Labels)), "annotations": fieldsOf(anyMap(t.Annotations)), "spec": fieldsOf(t.Spec)}
}

func pickText(all map[string]string, fields Fields) map[string]string {
	picked := map[string]string{}
	for key := range fields {
		if value, has := all[key]; has {
			picked[key] = value
		}
	}
	return picked
}

// AnnotationRemovedFields holds the part of a copy's spec that its XRD no longer has, and that the
// API server would prune. An undo can bring such fields back, and the revision that it returns to reads them.
const AnnotationRemovedFields = keys.StatePrefix + "removed-fields"

// WithRemovedFields returns the composite with the fields of AnnotationRemovedFields in its spec. If there are none
// it returns the composite itself, and otherwise a copy.
func WithRemovedFields(composite *unstructured.Unstructured) *unstructured.Unstructured {
	stored := field.Text(composite.Object, "metadata", "annotations", AnnotationRemovedFields)
	var removed map[string]any
	if stored == "" || json.Unmarshal([]byte(stored), &removed) != nil {
		return composite // The claim controller replaces a damaged annotation.
	}
	whole := composite.DeepCopy()
	merge(ensureMap(whole.Object, "spec"), removed, nil)
	return whole
}

// recordRemovedFields stores on the composite what the API server will prune from the given spec.
func (k Kind) recordRemovedFields(composite *unstructured.Unstructured, given map[string]any) error {
	pruned := runtime.DeepCopyJSON(given)
	k.shape.Prune(map[string]any{"spec": pruned}, "spec")
	removed := prunedAway(given, pruned)
	if len(removed) == 0 {
		delete(field.Map(composite.Object, "metadata", "annotations"), AnnotationRemovedFields)
		return nil
	}
	stored, err := json.Marshal(removed)
	if err != nil {
		return fmt.Errorf("encode the removed fields of composite %s: %w", composite.GetName(), err)
	}
	ensureMap(composite.Object, "metadata", "annotations")[AnnotationRemovedFields] = string(stored)
	return nil
}

// prunedAway returns what must be merged into pruned to get whole. A list is merged as one value.
func prunedAway(whole, pruned map[string]any) map[string]any {
	missing := map[string]any{}
	for name, value := range whole {
		kept, isKept := pruned[name]
		inner, isObject := value.(map[string]any)
		switch {
		case isKept && reflect.DeepEqual(value, kept):
		case isKept && isObject:
			missing[name] = prunedAway(inner, field.Map(pruned, name))
		default:
			missing[name] = value
		}
	}
	return missing
}
