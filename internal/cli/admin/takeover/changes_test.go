package takeover

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/content/manifest"
)

func bucket(t *testing.T, metadata, forProvider string) *unstructured.Unstructured {
	t.Helper()
	docs, err := manifest.Parse("test", []byte("apiVersion: v1\nkind: Bucket\nmetadata: {name: b, "+metadata+"}\nspec: {forProvider: {"+forProvider+"}}"))
	if err != nil {
		t.Fatal(err)
	}
	return docs[0].Unstructured
}

func TestChangesNameOnlyWhatAxleWouldDoDifferently(t *testing.T) {
	const applied = `managedFields: [{manager: apiextensions.crossplane.io/composed/ab, operation: Apply, fieldsType: FieldsV1, fieldsV1: {
  "f:metadata": {"f:generateName": {}, "f:labels": {"f:example.com/team": {}}, "f:annotations": {"f:crossplane.io/external-name": {}}},
  "f:spec": {"f:forProvider": {"f:acl": {}, "f:region": {}}}}}]`
	for name, tc := range map[string]struct {
		rendered, existing *unstructured.Unstructured
		want               []string
	}{
		"filled in by the provider": {
			bucket(t, "annotations: {state.axle.dev/parent: x}", "size: 1.0, tags: [{key: b}]"),
			bucket(t, "", "size: 1, payer: owner, tags: [{key: a}, {key: b}]"), nil},
		"changed": {
			bucket(t, "labels: {example.com/team: a}", "region: eu, manifest: {args: [a, b]}"),
			bucket(t, "", "region: us, manifest: {args: [b, a]}"),
			[]string{"would change Bucket b: metadata.labels[example.com/team], spec.forProvider.manifest.args[0], spec.forProvider.manifest.args[1], spec.forProvider.region"}},
		"no longer rendered": {
			bucket(t, "", "region: eu"),
			bucket(t, applied, "region: eu, acl: private, payer: owner"),
			[]string{"would remove from Bucket b: metadata.labels[example.com/team], spec.forProvider.acl"}},
		"new": {bucket(t, "", ""), nil, []string{`would create a Bucket for "data"`}},
	} {
		got := describeChanges(&render.Plan{Resources: []render.Resource{{Name: "data", Object: tc.rendered, Existing: tc.existing}}})
		if diff := cmp.Diff(tc.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
	if diff := cmp.Diff([]string{"would delete Bucket b"}, describeChanges(&render.Plan{Prune: []*unstructured.Unstructured{bucket(t, "", "")}})); diff != "" {
		t.Error(diff)
	}
}
