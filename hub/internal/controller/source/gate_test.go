package source

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/internal/content/folder"
)

func idsOf(names string) sets.Set[folder.ID] {
	ids := sets.New[folder.ID]()
	for name := range strings.FieldsSeq(names) {
		ids.Insert(folder.ID{Namespace: "team", Name: name})
	}
	return ids
}

func writesOf(names string) writes {
	written := writes{}
	for id := range idsOf(names) {
		written[id] = schema.GroupVersionKind{}
	}
	return written
}

func TestWhatACommitWaitsFor(t *testing.T) {
	earlier := func(replaced string) *change {
		return &change{revision: "one", written: writesOf("a"), replaced: idsOf(replaced), applied: true}
	}
	for name, c := range map[string]struct {
		before            *change
		written, replaced string
		want              string
		waitsAnew         bool
	}{
		"only a removal":                      {replaced: "x", want: "nothing"},
		"a replacement":                       {written: "b", replaced: "x", want: "b", waitsAnew: true},
		"a commit to another folder":          {before: earlier(""), want: "a"},
		"a removal after a broken change":     {before: earlier(""), replaced: "x", want: "nothing"},
		"a change after a broken change":      {before: earlier(""), written: "b", want: "b", waitsAnew: true},
		"a removal while a replacement waits": {before: earlier("x"), replaced: "x y", want: "a"},
		"a change while a replacement waits":  {before: earlier("x"), written: "b", replaced: "x", want: "a b", waitsAnew: true},
		"the rest of a half-applied change":   {before: &change{revision: "one", written: writesOf("a")}, written: "b", want: "a b", waitsAnew: true},
		"a late write of the same commit":     {before: &change{revision: "two", written: writesOf("a"), applied: true}, written: "b", want: "a b", waitsAnew: true},
		"a change from before a restart":      {before: &change{written: writesOf("a")}, replaced: "x", want: "a"},
		"the removal of what was awaited":     {before: &change{revision: "one", written: writesOf("y"), replaced: idsOf("x"), applied: true}, replaced: "x y"},
	} {
		began := time.Unix(1000, 0)
		if c.before != nil {
			c.before.timeLeft(began)
		}
		rev := &revision{id: "two", stated: map[folder.ID]bool{}}
		for id := range idsOf("a b") {
			rev.stated[id] = true
		}
		next, got := c.before.merged(rev, writesOf(c.written), idsOf(c.replaced)), "nothing"
		if next != nil {
			var names []string
			for _, id := range slices.SortedFunc(maps.Keys(next.written), folder.ID.Compare) {
				names = append(names, id.Name)
			}
			got = strings.Join(names, " ")
			if anew := next.timeLeft(began.Add(removal.DefaultDeadline)) > 0; anew != c.waitsAnew {
				t.Errorf("%s: the wait begins anew: %v", name, anew)
			}
		}
		if got != c.want {
			t.Errorf("%s waits for %q, want %q", name, got, c.want)
		}
	}
}

func TestHealthCountsOnlyForTheSpecThatWasWritten(t *testing.T) {
	healthy := func(value metav1.ConditionStatus, generation int64) metav1.Condition {
		return metav1.Condition{Type: keys.Healthy, Status: value, ObservedGeneration: generation}
	}
	for name, c := range map[string]struct {
		conditions []metav1.Condition
		want       bool
	}{
		"no report":        {},
		"Healthy":          {[]metav1.Condition{healthy(metav1.ConditionTrue, 2)}, true},
		"an earlier spec":  {[]metav1.Condition{healthy(metav1.ConditionTrue, 1)}, false},
		"unknown":          {[]metav1.Condition{healthy(metav1.ConditionUnknown, 2)}, false},
		"an undone change": {[]metav1.Condition{healthy(metav1.ConditionTrue, 2), {Type: keys.Synced, Status: metav1.ConditionFalse}}, false},
	} {
		if got := healthyAt(2, c.conditions); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
