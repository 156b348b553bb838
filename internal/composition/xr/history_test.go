package xr

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/keys"
)

func differencesOf(t *testing.T, before, after string) []Difference {
	t.Helper()
	inputs := func(spec string) Inputs { return Inputs{Template: *parse[Template](t, "spec: {"+spec+"}")} }
	return Kind{}.Differences(inputs(before), inputs(after))
}

func TestOnlyAnEditToWhatWasWithdrawnLetsAChangeGoAhead(t *testing.T) {
	const good = "size: 1, debug: true, pods: [{name: app, image: v1}], fleet: {values: {a: b}}"
	const released = "size: 2, zone: x, pods: [{name: app, image: v2}], fleet: {values: {a: b}}"
	for _, c := range []struct{ withdrawn, next, want string }{
		{released, good, ""},
		{released, "size: 2, zone: x, pods: [{name: app, image: v3}], fleet: {values: {a: b}}", ""},
		{released, "size: 2, zone: x, pods: [{name: app, image: v2}], fleet: {values: {a: c}}", "spec.pods"},
		{released, "size: 3, zone: z, pods: [{name: proxy, image: v1}, {name: app, image: v2, port: 80}]", "spec.pods"},
		{"size: 9, pods: [{name: app, image: v1}], fleet: {values: {a: b}}", "size: 9, pods: [{name: app, image: v3}]", "spec.debug spec.size"},
		{"size: 9, pods: [{name: app, image: v1}], fleet: {values: {a: b}}", "size: 8, pods: [{name: app, image: v1}]", ""},
		{"pods: [{name: app, image: v2}], fleet: {values: {a: c}}", "pods: [{name: app, image: v3}], fleet: {values: {a: c, d: e}}", "the Environment"},
	} {
		var h History
		h.Withdraw(differencesOf(t, good, c.withdrawn))
		if got := strings.Join(Describe(h.BroughtBack(differencesOf(t, good, c.next))), " "); got != c.want {
			t.Errorf("after an undo of {%s}, {%s} brings back %q, want %q", c.withdrawn, c.next, got, c.want)
		}
	}
}

func TestAnAnnotationThatWentAlongNeitherHoldsAFixNorEndsAnUndo(t *testing.T) {
	from := func(version, commit string) []Difference {
		state := func(version, commit string) Inputs {
			return Inputs{Template: Template{Annotations: map[string]string{"commit": commit}, Spec: map[string]any{"version": version}}}
		}
		return Kind{}.Differences(state("v1", "a"), state(version, commit))
	}
	var h History
	if h.Withdraw(from("v2", "b")); len(h.BroughtBack(from("v2", "c"))) != 1 || len(h.BroughtBack(from("v3", "b"))) != 0 {
		t.Errorf("withdrawn are %v", h.Withdrawn)
	}
}

func TestDifferencesShowNothingFromInsideValuesOrConfigs(t *testing.T) {
	config := func(data string) []*unstructured.Unstructured {
		return []*unstructured.Unstructured{parse[unstructured.Unstructured](t, "{apiVersion: v1, kind: C, metadata: {name: shared}, data: {"+data+"}}")}
	}
	after := Inputs{Template: *parse[Template](t, "spec: {fleet: {values: {hidden: x}}, compositionRevisionRef: {name: r2}}"), Configs: config("hidden: x, too: x"), Nested: map[string]string{"db": "r2"}}
	got := Describe(Kind{}.Differences(Inputs{Configs: config(""), Nested: map[string]string{"db": "r1"}}, after))
	if want := []string{"the revision", "the Environment", "EnvironmentConfig shared", "the revision of Composition db"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestARevisionAnswersForAFailureUnlessTheRestHadFailedAlone(t *testing.T) {
	const good = "tag: v1, compositionRevisionRef: {name: r1}"
	var h History
	for i, c := range []struct {
		spec    string
		excused bool
	}{
		{"tag: v2, compositionRevisionRef: {name: r2}", false},
		{"tag: v2, compositionRevisionRef: {name: r3}", false},
		{"tag: v2, compositionRevisionRef: {name: r1}", true},
		{"tag: v2, compositionRevisionRef: {name: r4}", true},
		{"tag: v3, compositionRevisionRef: {name: r4}", false},
	} {
		h.Begin(Change{}, differencesOf(t, good, c.spec), false)
		if h.Finish(OutcomeUndone, "", time.Now()); (h.Latest().Suspect != "") != c.excused {
			t.Errorf("change %d: the revision is excused: %t", i+1, !c.excused)
		}
	}
}

func TestAHistoryIsBoundedAndKeepsItsNumbers(t *testing.T) {
	var many []Difference
	for i := range 1000 {
		many = append(many, Difference{Part: PartConfig, Name: fmt.Sprint(i/20, strings.Repeat("x", 500)), Digest: "0123456789"})
	}
	var h History
	for range 25 {
		h.Begin(Change{ID: "0123456789-25", Revision: strings.Repeat("r", 253), Commit: strings.Repeat("c", 40), Author: strings.Repeat("a", 64)}, many, false)
		h.Finish(OutcomeUndone, strings.Repeat("m", 256), time.Now())
	}
	h.Begin(Change{}, many, false)
	h.Begin(Change{}, many, false)
	h.Withdraw(many)
	stored, err := json.Marshal(h)
	got := ReadHistory(&metav1.ObjectMeta{Annotations: map[string]string{AnnotationHistory: string(stored)}})
	if err != nil || len(stored) > 16<<10 || len(got.Changes) != 10 || got.Changes[0].Number != 18 || got.Changes[8].Outcome != OutcomeSuperseded {
		t.Errorf("the history has %d bytes (%v): %.300s", len(stored), err, stored)
	}
}

func TestAnEditByHandGetsNoCommit(t *testing.T) {
	from := func(commit string) metav1.Object {
		return &metav1.ObjectMeta{Annotations: map[string]string{keys.AnnotationCommit: commit, keys.AnnotationAuthor: "job"}}
	}
	h := History{Changes: []Change{{Commit: "one", Outcome: OutcomeComplete}, {Commit: "two"}}}
	for want, edited := range map[string][]metav1.Object{"": {from("one")}, "two": {from("two")}, "three": {from("one"), from(""), from("three")}} {
		if got, _ := h.Origin(edited); got != want {
			t.Errorf("the commit is %q, want %q", got, want)
		}
	}
}

func TestAConfigRevisionCountsWhatARenderCanRead(t *testing.T) {
	name := func(metadata, data string) string {
		config := parse[unstructured.Unstructured](t, "{apiVersion: v1, kind: C, metadata: {name: c, "+metadata+"}, data: {"+data+"}}")
		if got := ConfigRevisionName(ConfigOf(ConfigRevision(config))); got != ConfigRevisionName(config) {
			t.Errorf("{%s} {%s} is stored as another state", metadata, data)
		}
		return ConfigRevisionName(config)
	}
	plain := name("", "a: b")
	if name("uid: u, resourceVersion: '9', annotations: {state.axle.dev/commit: c, kubectl.kubernetes.io/last-applied-configuration: x}", "a: b") != plain {
		t.Error("a restore or a new commit makes another revision")
	}
	if name("", "a: c") == plain || name("labels: {a: b}", "a: b") == plain {
		t.Error("other data or labels make no other revision")
	}
}
