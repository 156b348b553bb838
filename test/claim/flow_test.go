package claim_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestAClaimReachesItsSpokeAndStatusComesBack(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	claim := tm.claim("a", "text: hello, options: {colour: red, other: kept}")
	composite := tm.ready(claim)
	tm.waitKstatus(claim, status.CurrentStatus)

	got := env.Hub.WaitField(t, claim, "status.delivered", "hello")
	for path, want := range map[string]string{
		"spec.compositionRef.name":         tm.name,
		"spec.compositionRevisionRef.name": env.Hub.Get(t, composite).Str("spec.compositionRevisionRef.name"),
		"status.observedGeneration":        got.Str("metadata.generation"),
		"status.placement":                 "",
	} {
		if got.Str(path) != want {
			t.Errorf("%s is %q, want %q", path, got.Str(path), want)
		}
	}
	env.Hub.WaitCondition(t, claim, "Drifted", "False")
	spoke().WaitField(t, tm.delivered("a"), "data.colour", "red")

	tm.claim("a", "text: again, options: {other: kept}")
	env.Hub.WaitField(t, claim, "status.delivered", "again")
	if options := env.Hub.Get(t, composite).Str("spec.options"); options != "map[other:kept]" {
		t.Errorf("the composite's options are %s, want the removed one gone", options)
	}

	env.Hub.Delete(t, claim)
	env.Hub.WaitGone(t, claim)
	env.Hub.WaitGone(t, composite)
	spoke().WaitGone(t, tm.delivered("a"))
}

func TestLabelsAndAnnotationsFlowDownButTrackingAndStateDoNot(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	claim := tm.claim("a", "text: hello")
	composite := tm.ready(claim)
	env.Hub.Patch(t, composite, `metadata: {labels: {by: admin}, annotations: {crossplane.io/external-name: theirs}}`)
	env.Hub.Patch(t, claim, `metadata:
  labels: {team: shop, app.kubernetes.io/instance: argo, kustomize.toolkit.fluxcd.io/name: flux, crossplane.io/claim-namespace: forged}
  annotations: {note: kept, argocd.argoproj.io/tracking-id: argo, state.axle.dev/first-uid: forged, crossplane.io/external-name: mine}`)

	got := env.Hub.WaitField(t, composite, "metadata.labels.team", "shop")
	if len(got.GetLabels()) != 5 || got.GetLabels()["crossplane.io/claim-namespace"] != tm.name {
		t.Errorf("the composite's labels are %v, want Crossplane's three, the admin's and the team's", got.GetLabels())
	}
	if a := got.GetAnnotations(); a["note"] != "kept" || a["argocd.argoproj.io/tracking-id"] != "" || a["state.axle.dev/first-uid"] == "forged" {
		t.Errorf("the composite's annotations are %v", a)
	}
	env.Hub.WaitField(t, claim, "metadata.annotations[crossplane.io/external-name]", "theirs")

	env.Hub.Patch(t, claim, `metadata: {labels: {team: null}}`)
	if env.Hub.WaitField(t, composite, "metadata.labels.team", "").GetLabels()["by"] != "admin" {
		t.Error("the admin's label went with the claim's")
	}
}

func TestAnEditOfTheCompositeIsPutBackAndADeletedOneMadeAgain(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	composite := tm.ready(tm.claim("a", "text: hello"))
	uid := env.Hub.Patch(t, composite, `spec: {text: edited}`).GetUID()
	env.Hub.WaitField(t, composite, "spec.text", "hello")

	env.Hub.Delete(t, composite)
	env.Hub.Wait(t, composite, func(r testenv.Resource) error { return testenv.Expect(r.GetUID() != uid, "still the first composite") })
	spoke().WaitField(t, tm.delivered("a"), "data.text", "hello")
}

func TestAClaimWaitsForAMatchingComposition(t *testing.T) {
	t.Parallel()
	tm := team{t, env.Hub.NewNamespace(t)}
	claim := tm.claim("a", "text: hello")
	env.Hub.WaitCondition(t, claim, "Synced", "False", "no Composition", "owner="+tm.name)
	tm.waitKstatus(claim, status.InProgressStatus)
	tm.compose("first")
	tm.ready(claim)
	env.Hub.WaitField(t, claim, "spec.compositionRef.name", tm.name)
}

func TestUpdatePolicies(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	automatic, manual := tm.claim("automatic", "text: a"), tm.claim("manual", "text: m, compositionUpdatePolicy: Manual")
	tm.ready(automatic)
	tm.ready(manual)
	first := env.Hub.Get(t, automatic).Str("spec.compositionRevisionRef.name")

	tm.compose("second")
	spoke().WaitField(t, tm.delivered("automatic"), "data.edition", "second")
	second := env.Hub.Wait(t, automatic, func(r testenv.Resource) error {
		return testenv.Expect(r.Str("spec.compositionRevisionRef.name") != first, "the claim still names the first revision")
	}).Str("spec.compositionRevisionRef.name")

	tm.claim("manual", "text: marker, compositionUpdatePolicy: Manual")
	if edition := spoke().WaitField(t, tm.delivered("manual"), "data.text", "marker").Str("data.edition"); edition != "first" {
		t.Errorf("the Manual claim moved to the %s edition", edition)
	}
	tm.claim("manual", "text: marker, compositionUpdatePolicy: Manual, compositionRevisionRef: {name: "+second+"}")
	spoke().WaitField(t, tm.delivered("manual"), "data.edition", "second")
}

func TestTheClaimStatesTheRootCause(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	unrendered := tm.claim("unrendered", "options: {size: huge}")
	env.Hub.WaitCondition(t, unrendered, "Synced", "False", tm.name, "huge")

	refused := tm.claim("refused", "namespace: "+tm.name)
	env.Hub.Wait(t, refused, func(r testenv.Resource) error {
		c := r.Condition("Healthy")
		return testenv.Expect(c.Status != "True" && containsAll(c.Message, "default", "ConfigMap", "namespace", tm.name), "Healthy is %+v", c)
	})
	env.Hub.WaitCondition(t, refused, "Ready", "False", "Waiting")
	spoke().Applyf(t, "{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", tm.name)
	tm.waitKstatus(refused, status.CurrentStatus)
}

func TestDriftShowsOnTheClaim(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	claim := tm.claim("a", "text: hello, options: {drift: Report}")
	tm.ready(claim)
	spoke().Patch(t, tm.delivered("a"), `data: {text: edited}`)
	env.Hub.WaitCondition(t, claim, "Drifted", "True")
	spoke().Patch(t, tm.delivered("a"), `data: {text: hello}`)
	env.Hub.WaitCondition(t, claim, "Drifted", "False")
}

func containsAll(text string, words ...string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}
