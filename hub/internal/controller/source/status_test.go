package source

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
)

func TestAPendingPruneLastsUntilItIsAnsweredOrOutdated(t *testing.T) {
	stopped := outcome{failure: pruningf("waiting for other Sources")}
	for name, c := range map[string]struct {
		revision, confirmed string
		outcome             outcome
		lasts               bool
	}{
		"a reconcile that stopped short":          {revision: "one", outcome: stopped, lasts: true},
		"another revision":                        {revision: "two", outcome: stopped},
		"a confirmation":                          {revision: "one", confirmed: "one", outcome: stopped},
		"a reconcile that needed no confirmation": {revision: "one"},
	} {
		src := &fleet.Source{Status: fleet.SourceStatus{PendingPrune: &fleet.PendingPrune{ID: "one"}}}
		src.Annotations = map[string]string{fleet.AnnotationConfirmed: c.confirmed}
		c.outcome.revision = &revision{id: c.revision}
		if got := statusFor(src, c.outcome).PendingPrune; (got != nil) != c.lasts {
			t.Errorf("after %s the pending prune is %v", name, got)
		}
	}
}

func TestWhichFailureIsReported(t *testing.T) {
	failed := func(reason string) outcome { return outcome{failure: stalledf(reason, "failed")} }
	asks := failed(fleet.ReasonConfirmationRequired)
	asks.pending = &fleet.PendingPrune{}
	for want, steps := range map[string][]outcome{
		fleet.ReasonFolderMissing:        {{}, failed(fleet.ReasonFolderMissing), failed(fleet.ReasonPruning)},
		fleet.ReasonApplyFailed:          {failed(fleet.ReasonWaitingForKind), failed(fleet.ReasonApplyFailed)},
		fleet.ReasonWaitingForKind:       {failed(fleet.ReasonWaitingForKind), {}},
		fleet.ReasonConfirmationRequired: {failed(fleet.ReasonFolderMissing), asks},
	} {
		var out outcome
		for _, step := range steps {
			out.merge(step)
		}
		if out.failure.Reason != want {
			t.Errorf("got %s, want %s", out.failure.Reason, want)
		}
	}
}

func TestWhichStatusWaitsToBeWritten(t *testing.T) {
	const throttled = 300 * time.Millisecond
	ready := func(n int32) outcome {
		return outcome{revision: &revision{commit: "abc"}, counts: &fleet.SourceResources{Total: 3, Applied: 3, Ready: n}}
	}
	src := &fleet.Source{}
	src.Status = statusFor(src, ready(1))
	transient := outcome{failure: pruningf("pruning"), transient: true}
	for name, c := range map[string]struct {
		outcome          outcome
		pruningFor, wait time.Duration
		changes          bool
	}{
		"no change":                    {outcome: ready(1)},
		"only the counts":              {outcome: ready(2), wait: throttled, changes: true},
		"becoming Ready":               {outcome: ready(3), changes: true},
		"nothing to say":               {outcome: outcome{silent: true}},
		"a transient state":            {outcome: transient, pruningFor: settleTime / 4, wait: 3 * settleTime / 4},
		"a transient state that lasts": {outcome: transient, pruningFor: settleTime, changes: true},
	} {
		next, wait := planStatus(src, c.outcome, c.pruningFor, throttled)
		if changes := !equality.Semantic.DeepEqual(next, src.Status); changes != c.changes || wait != c.wait {
			t.Errorf("%s: the status changes: %t, after %s", name, changes, wait)
		}
	}
}
