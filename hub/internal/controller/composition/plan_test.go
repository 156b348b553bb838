package composition

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/keys"
)

func newComposition(t *testing.T, metadata, resource string) *v1.Composition {
	t.Helper()
	c := &v1.Composition{}
	if err := yaml.UnmarshalStrict([]byte(`{metadata: {name: notes, `+metadata+`},
  spec: {compositeTypeRef: {apiVersion: example.org/v1, kind: XNote}, resources: [{base: {apiVersion: v1, kind: ConfigMap}, `+resource+`}]}}`), c); err != nil {
		t.Fatal(err)
	}
	return c
}

func TestEachStateOfACompositionHasOneRevision(t *testing.T) {
	// stored returns a revision as Crossplane names and hashes it.
	stored := func(state string, number int64, owners ...metav1.OwnerReference) v1.CompositionRevision {
		r := newRevision(newComposition(t, "", "name: "+state), strings.Repeat("0", 64))
		r.Name, r.UID, r.Spec.Revision, r.OwnerReferences = state, "uid", number, owners
		return *r
	}
	for name, tc := range map[string]struct {
		metadata string
		existing []v1.CompositionRevision
		want     string
	}{
		"the first":         {"", nil, "create 1;"},
		"unchanged":         {"", []v1.CompositionRevision{stored("b", 1), stored("a", 2)}, ""},
		"a new spec":        {"", []v1.CompositionRevision{stored("b", 4)}, "create 5;"},
		"an earlier spec":   {"", []v1.CompositionRevision{stored("a", 1), stored("b", 2)}, "update a 3;"},
		"a new label":       {"labels: {channel: edge}", []v1.CompositionRevision{stored("a", 1)}, "create 2;"},
		"tools' metadata":   {"labels: {app.kubernetes.io/instance: argo}, annotations: {a: b}", []v1.CompositionRevision{stored("a", 1)}, ""},
		"one with an owner": {"", []v1.CompositionRevision{stored("b", 1, metav1.OwnerReference{}), stored("a", 2)}, "update b 1;"},
	} {
		p, err := planRevisions(newComposition(t, tc.metadata, "name: a"), tc.existing)
		var got string
		for _, r := range p.update {
			got += fmt.Sprintf("update %s %d;", r.Name, r.Spec.Revision) + strings.Repeat("owned;", len(r.OwnerReferences))
		}
		if p.create != nil {
			got += fmt.Sprintf("create %d;", p.create.Spec.Revision)
		}
		if err != nil || got != tc.want || p.empty() != (tc.want == "") {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, tc.want)
		}
	}
}

func TestAnInvalidCompositionSaysSoBeforeAFailedWrite(t *testing.T) {
	for _, tc := range []struct {
		resource string
		writeErr error
		want     string
	}{
		{"name: a", nil, keys.ReasonAvailable},
		{"name: a", errors.New("refused"), keys.ReasonReconcileError},
		{"name: a, patches: [{type: PatchSet, patchSetName: absent}]", errors.New("refused"), reasonInvalid},
	} {
		if got := readyCondition(newComposition(t, "", tc.resource), tc.writeErr); got.Reason != tc.want {
			t.Errorf("%s: got %v, want %s", tc.resource, got, tc.want)
		}
	}
}
