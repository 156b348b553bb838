package source

import (
	"testing"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
)

func TestAPendingPruneLastsUntilItIsAnsweredOrOutdated(t *testing.T) {
	waiting := outcome{failure: failf(fleet.ReasonPruning, "waiting for other Sources")}
	for name, c := range map[string]struct {
		revision, confirmed string
		outcome             outcome
		lasts               bool
	}{
		"a pass that stopped short":  {revision: "one", outcome: waiting, lasts: true},
		"another revision":           {revision: "two", outcome: waiting},
		"a confirmation":             {revision: "one", confirmed: "one", outcome: waiting},
		"a pass that needed no word": {revision: "one"},
	} {
		src := &fleet.Source{Status: fleet.SourceStatus{PendingPrune: &fleet.PendingPrune{ID: "one"}}}
		src.Annotations = map[string]string{fleet.AnnotationConfirmed: c.confirmed}
		if got := statusFor(src, &revision{id: c.revision}, c.outcome).PendingPrune; (got != nil) != c.lasts {
			t.Errorf("after %s the pending prune is %v", name, got)
		}
	}
}
