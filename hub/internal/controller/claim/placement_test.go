package claim

import (
	"testing"

	"github.com/axle-hub/axle/internal/composition/descendants"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/placement"
)

func TestThePrimaryStaysForAsLongAsItIsOfUse(t *testing.T) {
	claim := claimWith(t, "spec: {resourceRef: {name: web-a}}")
	stranded := fates(map[string]placement.Fate{"a": placement.Stranded})
	for name, tt := range map[string]struct {
		copies   []*composite
		decision placement.Decision
		want     string
	}{
		"it is not Healthy":           {[]*composite{copyOn("a"), copyOn("b", "Healthy")}, placement.Decision{}, "web-a"},
		"it is yet to leave":          {[]*composite{copyOn("a"), copyOn("b", "Healthy")}, placement.Decision{Standings: fates(map[string]placement.Fate{"a": placement.Leaves})}, "web-a"},
		"it leaves":                   {[]*composite{copyOn("a"), copyOn("b"), copyOn("c", "Healthy")}, placement.Decision{Remove: []string{"a"}}, "web-c"},
		"stranded, with no successor": {[]*composite{copyOn("a"), copyOn("b")}, placement.Decision{Standings: stranded}, "web-a"},
		"stranded":                    {[]*composite{copyOn("a"), copyOn("b", "Healthy")}, placement.Decision{Standings: stranded}, "web-b"},
		"deleted, and none Healthy":   {[]*composite{copyOn("a", "deleting"), copyOn("b"), copyOn("c")}, placement.Decision{}, "web-b"},
		"the only one is yet to come": {nil, placement.Decision{Add: []string{"z", "y"}}, xr.CopyName(claim, "z")},
		"no spoke qualifies":          {nil, placement.Decision{}, "web-a"},
	} {
		if got := choosePrimary(claim, snapshotOf(claim, tt.copies...).copies, &placementPlan{Decision: tt.decision}); got.Name != tt.want {
			t.Errorf("%s: the primary is %s, want %s", name, got.Name, tt.want)
		}
	}
}

func TestACompositeThatGainsPlacementKeepsTheSpokeThatItRunsOn(t *testing.T) {
	for name, tt := range map[string]struct {
		spokes        []string
		below         descendants.Summary
		others        []*composite
		want, wantErr string
	}{
		"it runs on a spoke":   {spokes: []string{"a", "b"}, below: descendants.Summary{Spoke: "b", Delivered: true}, want: "b"},
		"it runs nowhere":      {spokes: []string{"a"}, below: descendants.Summary{Spoke: "default"}, want: "a"},
		"there is no spoke":    {},
		"its spoke is unknown": {spokes: []string{"a"}, below: descendants.Summary{Spoke: "b", Delivered: true}, wantErr: "Waiting: XApp web- runs on spoke b"},
		"its spoke has a copy": {spokes: []string{"a"}, below: descendants.Summary{Spoke: "a", Delivered: true}, others: []*composite{copyOn("a")}, wantErr: "Waiting: "},
	} {
		t.Run(name, func(t *testing.T) {
			p, unplaced := placedWith(t, "{}", tt.spokes...), copyOn("")
			got, err := spokeForUnplaced(snapshotOf(claimWith(t, "spec: {}"), append(tt.others, unplaced)...), &p, unplaced, tt.below)
			if checkError(t, err, tt.wantErr); got != tt.want {
				t.Errorf("it goes to %q, want %q", got, tt.want)
			}
		})
	}
}

func TestOfSeveralCompositesOnASpokeThePrimaryIsTheCopy(t *testing.T) {
	named := func(name string, words ...string) *composite {
		c := copyOn("a", words...)
		c.key.Name = name
		return c
	}
	for primary, want := range map[string]string{"z": "z", "deleted": "y", "none": "y"} {
		s := newCopySet(compositeKey(primary), named("z"), named("y"), named("deleted", "deleting"))
		if got := s.on("a").key.Name; got != want || len(s.list) != 1 || len(s.all()) != 3 {
			t.Errorf("with the primary %s the copy is %s, want %s", primary, got, want)
		}
	}
}
