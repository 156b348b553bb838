package composite

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/composition/xcrd"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/trust/redact"
)

func TestReferencesKeepTheirOrderAndListOnlyWhatMayExist(t *testing.T) {
	named := func(name string) *unstructured.Unstructured {
		return bucket(t, name, "annotations: {"+keys.AnnotationResourceName+": r}")
	}
	a, b, c := named("a"), named("b"), named("c")
	failing := func(u *unstructured.Unstructured, err error) *desired {
		d := wants(u, nil)
		d.err = err
		return d
	}
	for name, tc := range map[string]struct {
		found     children
		resources []*desired
		want      string
	}{
		"new ones go last":               {children{present(b)}, []*desired{wants(a, nil), wants(b, b)}, "b a"},
		"one to be pruned stays":         {children{present(a), present(b)}, []*desired{wants(b, b)}, "a b"},
		"one that is gone is dropped":    {children{missing(a), present(b)}, []*desired{wants(b, b)}, "b"},
		"a position is held":             {children{missing(a), present(bucket(t, "anonymous", ""))}, nil, "a anonymous"},
		"a wait keeps only a listed one": {children{missing(a)}, []*desired{failing(a, blocked.Waitingf("no CRD")), failing(c, blocked.Waitingf("no CRD"))}, "a"},
		"another's is never listed":      {children{missing(a)}, []*desired{failing(a, stalledf("taken"))}, ""},
	} {
		if got := namesOf(planResourceRefs(tc.found, tc.resources), func(r lineage.Ref) string { return r.Name }); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestAPipelineReplacesTheAuthorsStatusAndResourcesModeAddsToIt(t *testing.T) {
	c := newComposite(t, "", "status: {old: 1, password: shown, conditions: []}")
	plan := &render.Plan{Status: map[string]any{"new": int64(2)}, SecretFields: field.Patterns{{"status", "password"}}}
	for mode, want := range map[v1.CompositionMode]string{
		v1.CompositionModePipeline:  "map[conditions:[] new:2]",
		v1.CompositionModeResources: "map[conditions:[] new:2 old:1]",
	} {
		if got := fmt.Sprint(planStatusFields(c.object, plan, mode, xcrd.Shape{})); got != want {
			t.Errorf("%s: got %s, want %s", mode, got, want)
		}
	}
}

func TestPatchesToTheCompositeChangeItOnce(t *testing.T) {
	next := newComposite(t, "", "spec: {a: {kept: 1}}").object
	plan := &render.Plan{Spec: map[string]any{"a": map[string]any{"added": 2.0}}, Annotations: map[string]string{keys.AnnotationResourceName: "r"}}
	if first, second := patchComposite(next, plan, xcrd.Shape{}), patchComposite(next, plan, xcrd.Shape{}); !first || second {
		t.Errorf("the patches changed it: %v, then %v", first, second)
	}
	if got := fmt.Sprint(next.Object["spec"], next.GetAnnotations()); got != "map[a:map[added:2 kept:1]] map[]" {
		t.Errorf("got %s", got)
	}
}

func TestOnlyWhatDiffersFromItsRenderIsApplied(t *testing.T) {
	c := newComposite(t, "", "")
	edit := func(d *desired) { field.Put(d.Existing.Object, int64(2), "spec", "forProvider", "size") }
	for name, tc := range map[string]struct {
		change     func(*desired)
		normalized bool
		applied    bool
		wait       string
	}{
		"unchanged":             {change: func(*desired) {}},
		"missing":               {change: func(d *desired) { d.Existing = nil }, applied: true},
		"a field left it":       {change: func(d *desired) { field.Put(d.Object.Object, nil, "spec", "forProvider", "size") }, applied: true},
		"edited":                {change: edit, applied: true},
		"mutated by a webhook":  {change: edit, normalized: true},
		"unchanged, inherited":  {change: func(d *desired) { d.takeover = inherit }, applied: true},
		"edited, being deleted": {change: func(d *desired) { edit(d); d.Existing.SetDeletionTimestamp(new(metav1.Now())) }, wait: "to make it again"},
		"missing, refused":      {change: func(d *desired) { d.Existing, d.err = nil, stalledf("taken") }, wait: "taken"},
	} {
		earlier := wants(bucket(t, "b", ""), nil)
		annotateChild(c, earlier, false)
		d, mem := wants(bucket(t, "b", ""), earlier.Object.DeepCopy()), newMemory("")
		if tc.change(d); tc.normalized {
			mem.noteNormalized([]*desired{wants(earlier.Object, d.Existing)})
		}
		writes := planWrites(c, &rendering{resources: []*desired{d}, result: &render.Result{}}, mem.normalized, recovery{})
		if checkError(t, name, d.err, tc.wait); (len(writes) > 0) != tc.applied {
			t.Errorf("%s: it is applied: %v", name, !tc.applied)
		}
	}
}

func TestAResourceStaysWithheldAfterTheSecretLeavesItsRender(t *testing.T) {
	c, first := newComposite(t, "", ""), wants(bucket(t, "b", ""), nil)
	annotateChild(c, first, true)
	second := wants(bucket(t, "b", ""), first.Object)
	if annotateChild(c, second, false); !redact.Withheld(second.Object.Object) {
		t.Errorf("got %v", second.Object)
	}
}

func TestAnApplyHasPreconditionsAndKeepsTheExternalName(t *testing.T) {
	if got := applyBody(wants(bucket(t, "b", ""), nil)).GetResourceVersion(); got != converge.OnlyCreate {
		t.Errorf("a new resource has the resourceVersion %q", got)
	}
	d := wants(bucket(t, "b", ""), bucket(t, "b", `uid: u, resourceVersion: "7", annotations: {`+keys.AnnotationExternalName+": cloud}"))
	d.takeover = adopt
	body := applyBody(d)
	if body.GetUID() != "u" || body.GetResourceVersion() != "7" || annotation(body, keys.AnnotationExternalName) != "cloud" || annotation(body, keys.AnnotationAdopted) != "true" {
		t.Errorf("got %v", body)
	}
}

func TestOnlyTheKeysThatTheXRDAllowsArePublished(t *testing.T) {
	details := map[string][]byte{"password": nil, "root": nil}
	for allowed, want := range map[string]string{"": "[password root]", "password port": "[password]"} {
		if got := fmt.Sprint(slices.Sorted(maps.Keys(allowedDetails(details, strings.Fields(allowed))))); got != want {
			t.Errorf("%q allows %s, want %s", allowed, got, want)
		}
	}
}

func TestFinishedJobsAreRememberedOnceTheyLeaveTheRender(t *testing.T) {
	job := func(name, finished string) *unstructured.Unstructured {
		u := parse(t, objectType+"spec: {forProvider: {manifest: {kind: Job, metadata: {name: "+name+"}}}}")
		annotate(u, keys.AnnotationFinished, finished)
		return u
	}
	pruned := []*unstructured.Unstructured{job("pruned", "again"), job("unfinished", "")}
	resources := []*desired{wants(job("next", ""), job("replaced", "once")), wants(job("kept", ""), job("kept", "done"))}
	got := jobHistory(fmt.Sprintf(`[{"job": %q, "finished": "before"}]`, jobID(pruned[0])), pruned, resources)
	if want := []finishedJob{{jobID(pruned[0]), "again"}, {jobID(job("replaced", "")), "once"}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
