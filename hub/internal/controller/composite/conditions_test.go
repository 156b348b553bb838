package composite

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
)

func TestHealthyNamesTheGravestCause(t *testing.T) {
	object := func(generation int, status, reason, message string) childHealth {
		return reportedHealth(parse(t, fmt.Sprintf(`apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {name: o, generation: 2},
status: {conditions: [{type: Healthy, observedGeneration: %d, status: %q, reason: %s, message: %q}]}`, generation, status, reason, message)))
	}
	well, starting := object(2, "True", "Healthy", ""), object(2, "False", "Progressing", "0 of 1 replicas")
	broken, unseen := object(2, "False", "Degraded", "no such image"), object(2, "Unknown", "Unreachable", "no answer")
	for name, c := range map[string]struct {
		facts                    facts
		healthy                  string
		transient, awaitsReports bool
	}{
		"all well":                     {facts{children: []childHealth{well, well}}, "True: ", false, false},
		"an older generation's word":   {facts{children: []childHealth{well, object(1, "True", "Healthy", "")}}, "False: waiting for Object o", true, true},
		"under way":                    {facts{children: []childHealth{well, starting}}, "False: 0 of 1 replicas", true, false},
		"the cause before the effects": {facts{children: []childHealth{starting, broken, unseen}}, "False: no such image (and 2 more)", false, false},
		"out of sight":                 {facts{children: []childHealth{starting, unseen}}, "Unknown: no answer (and 1 more)", false, false},
		"a failed render":              {facts{err: errors.New("bad patch"), children: []childHealth{well}}, "False: bad patch", false, false},
		"a wait":                       {facts{err: blocked.Waitingf("no CRD"), children: []childHealth{well}}, "False: no CRD", true, false},
	} {
		s := summarize(c.facts)
		if got := fmt.Sprintf("%s: %s", s.healthy.Status, s.healthy.Message); got != c.healthy || s.transient != c.transient || s.awaitsReports != c.awaitsReports {
			t.Errorf("%s: Healthy is %q, transient %v, awaitsReports %v; want %q, %v, %v", name, got, s.transient, s.awaitsReports, c.healthy, c.transient, c.awaitsReports)
		}
	}
}

func TestEachKindOfErrorHasItsReasons(t *testing.T) {
	nested := childHealth{healthy: metav1.Condition{Status: metav1.ConditionFalse, Reason: "Fenced"}, failure: &metav1.Condition{Reason: "Fenced"}}
	for name, tc := range map[string]struct {
		facts facts
		// want has the reasons of Synced, Ready, Healthy and Drifted.
		want string
	}{
		"none":                     {facts{rendered: true, ready: true}, "ReconcileSuccess Available Healthy InSync"},
		"a wait":                   {facts{err: blocked.Waitingf("no CRD")}, "Waiting Creating Progressing InSync"},
		"a failure keeps Ready":    {facts{err: errors.New("bad patch"), wasReady: true}, "ReconcileError Available ReconcileError InSync"},
		"an empty render":          {facts{err: blocked.Stalledf(keys.ReasonEmptyRender, "held"), rendered: true}, "EmptyRender Creating EmptyRender InSync"},
		"a pause":                  {facts{err: blocked.Stalledf(keys.ReasonReconcilePaused, "paused")}, "ReconcilePaused Creating ReconcilePaused ReconcilePaused"},
		"a nested one over a wait": {facts{err: blocked.Waitingf("no CRD"), children: []childHealth{nested}}, "Fenced Creating Fenced InSync"},
		"a deletion":               {facts{err: blocked.Waitingf("a child"), deleting: true, wasReady: true, children: []childHealth{nested}}, "Waiting Deleting Deleting InSync"},
	} {
		s := summarize(tc.facts)
		if got := strings.Join([]string{s.synced.Reason, s.ready.Reason, s.healthy.Reason, s.drifted.Reason}, " "); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestAManagedResourceIsJudgedByCrossplanesConditions(t *testing.T) {
	const ready = `{type: Ready, status: "True"}`
	for conditions, want := range map[string]string{
		"":    "Progressing Bucket b: its provider has not reported yet",
		ready: "Healthy ",
		ready + `, {type: Synced, status: "False", message: quota}`:          "Degraded Bucket b: quota",
		ready + `, {type: Synced, status: "False", reason: ReconcilePaused}`: "Healthy ",
		ready + `, {type: Synced, status: "True", observedGeneration: 1}`:    "Progressing waiting for the provider of Bucket b",
		`{type: Ready, status: "False", reason: Unavailable}`:                "Degraded Bucket b: Unavailable",
	} {
		h := healthOf(parse(t, bucketType+"metadata: {name: b, generation: 2}, spec: {forProvider: {}}, status: {conditions: ["+conditions+"]}"), nil, false)
		if got := h.healthy.Reason + " " + h.healthy.Message; got != want {
			t.Errorf("%s: got %q, want %q", conditions, got, want)
		}
	}
}

func TestTheMostSevereErrorIsReported(t *testing.T) {
	ascending := []error{nil, blocked.Waitingf("a wait"), stalledf("a stall"), errors.New("a failure"), errStale}
	for i, worse := range ascending[1:] {
		if !errors.Is(mostSevere(ascending[i], worse), worse) || !errors.Is(mostSevere(worse, ascending[i]), worse) {
			t.Errorf("%v is reported before %v", ascending[i], worse)
		}
	}
}
