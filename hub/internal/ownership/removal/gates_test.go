package removal

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
)

var (
	source                     = SourceID("git")
	claim, top, nested, object = lineage.ID{Name: "claim"}, lineage.ID{Name: "top"}, lineage.ID{Name: "nested"}, lineage.ID{Name: "object"}
)

func TestAGateIsOpenOnlyIfAllAboveItAre(t *testing.T) {
	var g Gates
	woken := 0
	w := Waiter{ID: object, Wake: func(lineage.ID) { woken++ }}
	for i, step := range []struct {
		holder lineage.ID
		gate   Gate
		open   bool
	}{
		{nested, Gate{Open: true, Parent: top}, false},
		{top, Gate{Open: true, Parent: source}, false},
		{top, Gate{Open: true, Parent: source, Overdue: true}, true},
	} {
		if g.IsOpen(nested, w) {
			t.Fatalf("open before step %d", i)
		}
		if g.Set(step.holder, step.gate); woken != i+1 || g.IsOpen(nested, w) != step.open {
			t.Fatalf("step %d: woken %d times, and open is not %t", i, woken, step.open)
		}
	}
	g.Set(top, Gate{Parent: source})
	if g.Set(nested, Gate{Open: true, Parent: top, Overdue: true}); g.IsOpen(nested, w) {
		t.Error("an overdue composite passes its parent, which may be on trial")
	}
}

func TestWhatIsBelowALeavingClaimIsLeaving(t *testing.T) {
	var g Gates
	woken := false
	w := Waiter{ID: object, Wake: func(lineage.ID) { woken = true }}
	g.Set(nested, Gate{Parent: top, ListedAs: nested})
	g.Set(top, Gate{Parent: source, ListedAs: claim, Deadline: time.Minute})
	if g.IsLeaving(nested, object, w) {
		t.Error("leaving before anything has left")
	}
	if g.Set(source, Gate{Leaving: sets.New(claim)}); !woken || !g.IsLeaving(nested, object, w) {
		t.Errorf("not leaving with its claim, or not woken (%t)", woken)
	}
	if own, usual := g.Deadline(nested), g.Deadline(source); own != time.Minute || usual != 10*time.Minute {
		t.Errorf("the deadlines are %s and %s", own, usual)
	}
}
