package xr

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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
	fields := Fields{"labels": {}, "annotations": {}, "spec": fieldsOf(t.Spec)}
	for key := range t.Labels {
		fields["labels"][key] = nil
	}
	for key := range t.Annotations {
		fields["annotations"][key] = nil
	}
	return fields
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
