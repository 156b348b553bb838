package source

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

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

func TestWhenAResourceIsReady(t *testing.T) {
	const ready = `{type: Ready, status: "True", observedGeneration: 2}`
	for _, c := range []struct{ kind, status, want string }{
		{"apiVersion: v1, kind: ConfigMap", "", ""},
		{"apiVersion: fleet.axle.dev/v1alpha1, kind: Source", `conditions: [{type: Ready, status: "False"}]`, ""},
		{"apiVersion: bitnami.com/v1alpha1, kind: SealedSecret", "", "it has not been reconciled yet"},
		{"kind: Note", "conditions: [" + ready + "]", ""},
		{"kind: Note", `conditions: [{type: Ready, status: "True", observedGeneration: 1}]`, "it has not been reconciled yet"},
		{"kind: Note", `conditions: [{type: Ready, status: "False", reason: Creating}]`, "Creating"},
		{"kind: Note", "conditions: [" + ready + `, {type: Synced, status: "False", message: undone, observedGeneration: 2}]`, "undone"},
		{"kind: Note", "conditions: [" + ready + "], rollout: {change: a, phase: Paused, message: by hand}", "its rollout is Paused: by hand"},
		{"kind: Note", "conditions: [" + ready + "], rollout: {phase: Paused}", ""},
	} {
		u := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte("{"+c.kind+", metadata: {generation: 2}, status: {"+c.status+"}}"), u); err != nil {
			t.Fatal(err)
		}
		if got := unready(u, u.GetKind() == "Note"); got != c.want {
			t.Errorf("%s with %s: got %q, want %q", c.kind, c.status, got, c.want)
		}
	}
}
