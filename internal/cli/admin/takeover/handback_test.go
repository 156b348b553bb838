package takeover

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func resource(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	u := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &u.Object); err != nil {
		t.Fatal(err)
	}
	return u
}

func TestCrossplanesNextApplyKeepsTheExternalName(t *testing.T) {
	u := bucket(t, `annotations: {crossplane.io/external-name: logs, state.axle.dev/parent: x}, managedFields: [
  {manager: apiextensions.crossplane.io/composed/ab, operation: Apply, fieldsType: FieldsV1, fieldsV1: {
    "f:metadata": {"f:annotations": {"f:crossplane.io/external-name": {}, "f:team": {}}}}}]`, "")
	if !handBack(u, other) || handBack(u, other) {
		t.Error("only the first of two calls should change it")
	}
	if got := fmt.Sprint(u.GetAnnotations()); got != "map[crossplane.io/external-name:logs]" {
		t.Errorf("the annotations are %s", got)
	}
	if got := string(u.GetManagedFields()[0].FieldsV1.GetRawBytes()); got != `{"f:metadata":{"f:annotations":{"f:team":{}}}}` {
		t.Errorf("Crossplane's manager has %s", got)
	}
}

func TestOlderSpellingsOfAPolicyBecomeManagementPolicies(t *testing.T) {
	for spec, want := range map[string]string{
		`{}`:                                      "[]",
		`{managementPolicy: Default}`:             "[]",
		`{managementPolicy: Observe}`:             "[Observe]",
		`{managementPolicy: ObserveDelete}`:       "[Observe Delete]",
		`{managementPolicy: ObserveCreateUpdate}`: "[Observe Create Update]",
		`{managementPolicies: [Observe, Create]}`: "[Observe Create]",
	} {
		u := resource(t, `{apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, spec: `+spec+`}`)
		handBack(u, object)
		if got, _, _ := unstructured.NestedStringSlice(u.Object, "spec", "managementPolicies"); fmt.Sprint(got) != want {
			t.Errorf("%s: got %v, want %s", spec, got, want)
		}
	}
}

func TestACompositeThatCrossplaneWouldRenderDifferentlyIsNamed(t *testing.T) {
	for _, tc := range []struct {
		composite    string
		authorsFleet bool
		want         Severity
	}{
		{`{spec: {size: 1}}`, false, ""},
		{`{spec: {fleet: {spoke: {name: a}}}}`, false, Blocker},
		{`{spec: {fleet: {values: {a: b}}}}`, false, Blocker},
		{`{spec: {fleet: {spoke: a}}}`, true, ""},
		{`{metadata: {annotations: {state.axle.dev/copy: '{"undone": {"attempt": "a"}}'}}}`, false, Blocker},
		{`{metadata: {uid: b, annotations: {state.axle.dev/first-uid: a}}}`, false, Warning},
		{`{metadata: {uid: a, annotations: {state.axle.dev/first-uid: a}}}`, false, ""},
	} {
		if got, why := checkCompositeForCrossplane(resource(t, tc.composite), tc.authorsFleet); got != tc.want {
			t.Errorf("%s: got %q (%s), want %q", tc.composite, got, why, tc.want)
		}
	}
}
