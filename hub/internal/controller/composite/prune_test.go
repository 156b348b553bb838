package composite

import (
	"errors"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

func TestPruningWaitsUntilEveryChildHasReported(t *testing.T) {
	for name, tc := range map[string]struct {
		existing string
		created  bool
		want     string
	}{
		"an Object without status": {objectType + "metadata: {name: o}", false, "Object o to report"},
		"an Object with status":    {objectType + "metadata: {name: o}, status: {conditions: []}", false, ""},
		"another kind":             {bucketType + "metadata: {name: b}", false, ""},
		"another kind, just made":  {bucketType + "metadata: {name: b}", true, "Bucket b to report"},
	} {
		d := wants(nil, parse(t, tc.existing))
		d.created = tc.created
		if got := awaitedBeforePruning([]*desired{d}, nil, recovery{steady: true}); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestOnlyARenderThatLeavesNothingCountsAsEmpty(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*rendering)
		want   int
	}{
		"empty":                  {func(*rendering) {}, 2},
		"one is going already":   {func(r *rendering) { r.plan.Prune[0].SetDeletionTimestamp(new(metav1.Now())) }, 1},
		"a resource is rendered": {func(r *rendering) { r.plan.Resources = []render.Resource{{}} }, 0},
		"a resource is skipped":  {func(r *rendering) { r.result.Skipped = []render.Skipped{{}} }, 0},
		"incomplete":             {func(r *rendering) { r.incomplete = errors.New("failed") }, 0},
	} {
		r := &rendering{result: &render.Result{}, plan: &render.Plan{Prune: []*unstructured.Unstructured{bucket(t, "a", ""), bucket(t, "b", "")}}}
		if tc.change(r); emptiedBy(r) != tc.want {
			t.Errorf("%s: got %d, want %d", name, emptiedBy(r), tc.want)
		}
	}
}

func TestUsagesAndNamespacesAreRemovedLast(t *testing.T) {
	const going = `deletionTimestamp: "2027-01-01T00:00:00Z"`
	usage := parse(t, "apiVersion: apiextensions.crossplane.io/v1beta1, kind: Usage, metadata: {name: usage}")
	namespace := parse(t, objectType+"metadata: {name: namespace}, spec: {forProvider: {manifest: {apiVersion: v1, kind: Namespace}}}")
	stuck := parse(t, bucketType+"metadata: {name: stuck, "+going+`}, status: {conditions: [{type: Synced, status: "False"}]}`)
	for name, tc := range map[string]struct {
		other *unstructured.Unstructured
		cause deletion.Cause
		inUse bool
		want  string
	}{
		"deleted by name":     {bucket(t, "b", ""), deletion.ByName, false, "namespace b usage"},
		"contents go first":   {bucket(t, "b", ""), deletion.LeftRender, false, "b usage"},
		"contents are going":  {bucket(t, "b", going), deletion.LeftRender, false, "usage"},
		"contents are stuck":  {stuck, deletion.LeftRender, false, "namespace usage"},
		"contents are in use": {bucket(t, "b", ""), deletion.LeftRender, true, "namespace b usage"},
	} {
		order := removalOrder([]*unstructured.Unstructured{usage, namespace, tc.other}, tc.cause, func(*unstructured.Unstructured) bool { return tc.inUse })
		if got := namesOf(order, (*unstructured.Unstructured).GetName); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestDeletionConfirmsOnlyChildrenThatNoWatchHasShown(t *testing.T) {
	unseen, deleted, foreign := missing(bucket(t, "unseen", "")), missing(bucket(t, "deleted", "")), missing(bucket(t, "foreign", ""))
	found := children{present(bucket(t, "b", "")), {}, unseen, deleted, foreign}
	got := unaccountedFor(found, indexedChildren{present: []lineage.Ref{foreign.ref}, deleted: sets.New(deleted.ref.ID())})
	if !slices.Equal(got, []lineage.Ref{unseen.ref}) {
		t.Errorf("got %v", got)
	}
}
