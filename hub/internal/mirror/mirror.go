// Package mirror gives renders and references the values that a withheld Object's status leaves out
// of status.atProvider.manifest. The hub has them only in memory, in its spokes' reports.
package mirror

import (
	"cmp"
	"encoding/json"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/delivery"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/field"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// Withheld reports whether u is an Object that mirrors its resource without the values.
func Withheld(u *unstructured.Unstructured) bool {
	return redact.Withheld(u.Object) && u.GroupVersionKind().GroupKind() == objectv1.ObjectKind.GroupKind() &&
		field.Text(u.Object, "spec", "secretValues") != "Mirror" && field.Get(u.Object, "status", "atProvider", "manifest") != nil
}

// Report returns the latest report on an Object. It is empty while there is none.
func Report(fleet *delivery.Fleet, object *unstructured.Unstructured) *converge.Report {
	spoke := cmp.Or(field.Text(object.Object, "spec", "providerConfigRef", "name"), "default")
	return cmp.Or(fleet.View(spoke, object.GetName()).Report, &converge.Report{})
}

// With returns an Object with live as its mirror, or with none if live is not a resource. The two
// Objects share all else.
func With(object *unstructured.Unstructured, live json.RawMessage) *unstructured.Unstructured {
	fields, status := maps.Clone(object.Object), maps.Clone(field.Map(object.Object, "status"))
	delete(status, "atProvider")
	if manifest := map[string]any{}; status != nil && utiljson.Unmarshal(live, &manifest) == nil {
		status["atProvider"] = map[string]any{"manifest": manifest}
	}
	fields["status"] = status
	return &unstructured.Unstructured{Object: fields}
}
