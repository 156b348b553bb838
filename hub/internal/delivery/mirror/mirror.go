// Package mirror gives the hub's controllers what spokes have reported on Objects. An Object's mirror,
// status.atProvider.manifest, leaves out values that are secret or too large. Renders and references still
// need them, and the hub has them only in memory, in the reports. Start at Report and With.
package mirror

import (
	"cmp"
	"encoding/json"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/axle-hub/axle/apis/field"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/delivery"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// Withheld reports whether u is an Object whose mirror lacks values of its resource, as too large or as secret.
func Withheld(u *unstructured.Unstructured) bool {
	return Truncated(u) || redact.Withheld(u.Object) && isObject(u) && !showsSecrets(u) && field.Get(u.Object, "status", "atProvider", "manifest") != nil
}

// Truncated reports whether u is an Object whose mirror lacks fields because it was too large.
func Truncated(u *unstructured.Unstructured) bool {
	return len(field.List(u.Object, "status", "atProvider", "omitted")) > 0 && isObject(u)
}

func isObject(u *unstructured.Unstructured) bool {
	return u.GroupVersionKind().GroupKind() == objectv1.ObjectKind.GroupKind()
}

func showsSecrets(object *unstructured.Unstructured) bool {
	return field.Text(object.Object, "spec", "secretValues") == "Mirror"
}

// Report returns the latest report on an Object, whose Live has secret values if the Object mirrors
// them. It is empty while there is none.
func Report(fleet *delivery.Fleet, object *unstructured.Unstructured) *converge.Report {
	spoke := cmp.Or(field.Text(object.Object, "spec", "providerConfigRef", "name"), "default")
	report := *cmp.Or(fleet.View(spoke, object.GetName()).Report, &converge.Report{})
	if showsSecrets(object) && len(report.Unredacted) > 0 {
		report.Live = report.Unredacted
	}
	return &report
}

// OnReport has the fleet call changed, which must not block, with the name of each request whose View may
// have changed. Call it before the hub starts.
func OnReport(fleet *delivery.Fleet, changed func(name string)) {
	others := fleet.ObjectChanged
	fleet.ObjectChanged = func(name string) {
		others(name)
		changed(name)
	}
}

// With returns a shallow copy of an Object with live as its mirror, or with none if live is not a resource.
func With(object *unstructured.Unstructured, live json.RawMessage) *unstructured.Unstructured {
	fields, status := maps.Clone(object.Object), maps.Clone(field.Map(object.Object, "status"))
	delete(status, "atProvider")
	if manifest := map[string]any{}; status != nil && utiljson.Unmarshal(live, &manifest) == nil {
		status["atProvider"] = map[string]any{"manifest": manifest}
	}
	fields["status"] = status
	return &unstructured.Unstructured{Object: fields}
}
