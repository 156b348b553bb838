package revisions

import (
	"fmt"
	"slices"
	"testing"
	"time"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func TestASelectorChoosesAmongTheRevisionsThatHaveEntered(t *testing.T) {
	onV4 := Entry{Current: "v4", Good: "v3", Earlier: []string{"v3"}, Baseline: 1}
	undone := onV4.WithHealth(true, false, noon)
	for name, tt := range map[string]struct {
		entry         Entry
		candidates    []int64
		ungated       bool
		created       time.Time
		running, want string
	}{
		"the current one":              {entry: onV4, candidates: []int64{3, 5, 4}, want: "v4"},
		"one from before the policy":   {entry: onV4, candidates: []int64{1, 2}, want: "v1"},
		"none has entered":             {entry: onV4, candidates: []int64{2, 5}},
		"the one that runs":            {entry: onV4, candidates: []int64{5}, running: "v5", want: "v5"},
		"a policy without gates":       {entry: onV4, candidates: []int64{4, 5}, ungated: true, want: "v5"},
		"undone, for a new claim":      {entry: undone, candidates: []int64{3, 4}, created: noon, want: "v3"},
		"undone, with no other":        {entry: undone, candidates: []int64{4}, created: noon, want: "v4"},
		"undone, for an earlier claim": {entry: undone, candidates: []int64{3, 4}, created: noon.Add(-time.Hour), want: "v4"},
	} {
		r := Gates{Policy: &fleetv1alpha1.RolloutPolicy{After: "dev"}, Ledger: Ledger{"app": tt.entry}, Created: tt.created}
		if tt.ungated {
			r.Policy.After = ""
		}
		candidates := make([]apiextensionsv1.CompositionRevision, len(tt.candidates))
		for i, number := range tt.candidates {
			c := &candidates[i]
			c.Name, c.Labels, c.Spec.Revision = fmt.Sprint("v", number), map[string]string{apiextensionsv1.LabelCompositionName: "app"}, number
		}
		if got := r.newestAdmitted("app", candidates, tt.running); got != tt.want {
			t.Errorf("%s: got %q, want %q", name, got, tt.want)
		}
	}
}

func TestTheLedgerRemembersTheLastGoodRevisionAndAFewEarlierOnes(t *testing.T) {
	e := Entry{Current: "v1"}
	for n := 2; n <= 7; n++ {
		e = e.Admit(fmt.Sprint("v", n), noon)
	}
	e = e.WithHealth(true, false, noon).Admit("v8", noon)
	if e.Good != "v6" || e.Undone || !slices.Equal(e.Earlier, []string{"v3", "v4", "v5", "v6", "v7"}) {
		t.Errorf("after v7 was undone the entry is %+v", e)
	}
	if e.WithHealth(false, true, noon).Trial.IsZero() || !e.WithHealth(false, false, noon).Trial.IsZero() {
		t.Error("a trial must last exactly until every claim has the revision")
	}
}
