package claim_test

import (
	"encoding/base64"
	"testing"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestTheConnectionSecretReachesTheClaimsNamespace(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	claim, secret := tm.claim("a", "text: one, writeConnectionSecretToRef: {name: access}"), testenv.Secret.In(tm.name, "access")
	tm.ready(claim)
	if got := env.Hub.Get(t, secret).Str("data.text"); got != encoded("one") {
		t.Errorf("the claim is Ready, and its secret holds %q", got)
	}
	tm.claim("a", "text: two, writeConnectionSecretToRef: {name: access}")
	env.Hub.WaitField(t, secret, "data.text", encoded("two"))

	env.Hub.Delete(t, secret)
	env.Hub.WaitField(t, secret, "data.text", encoded("two"))
	env.Hub.Delete(t, claim)
	env.Hub.WaitGone(t, secret)
}

func TestAnothersSecretIsNeitherOverwrittenNorDeleted(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	secret := env.Hub.Applyf(t, "{apiVersion: v1, kind: Secret, metadata: {name: theirs, namespace: %s}, data: {text: %s}}", tm.name, encoded("theirs"))
	claim := tm.claim("a", "text: mine, writeConnectionSecretToRef: {name: theirs}")
	env.Hub.WaitCondition(t, claim, "Synced", "False", "theirs", "not this claim's")
	env.Hub.Delete(t, claim)
	env.Hub.WaitGone(t, claim)
	if got := env.Hub.Get(t, secret).Str("data.text"); got != encoded("theirs") {
		t.Errorf("the Secret holds %q", got)
	}
}

func TestPausingStopsChangesAndDeletion(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	claim := tm.claim("a", "text: hello")
	composite := tm.ready(claim)
	env.Hub.Patch(t, claim, `{metadata: {annotations: {crossplane.io/paused: "true"}}, spec: {text: later}}`)
	env.Hub.Delete(t, claim)
	env.Hub.WaitCondition(t, claim, "Synced", "False", "ReconcilePaused")
	if got := env.Hub.Get(t, composite); got.Str("spec.text") != "hello" || got.GetDeletionTimestamp() != nil {
		t.Errorf("the paused claim's composite changed:\n%s", got)
	}
	env.Hub.Patch(t, claim, `metadata: {annotations: {crossplane.io/paused: null}}`)
	env.Hub.WaitGone(t, claim)
	spoke().WaitGone(t, tm.delivered("a"))
}

func TestOnlyForegroundDeletionWaitsForTheSpoke(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	background, foreground := tm.claim("background", "text: b"), tm.claim("foreground", "text: f, compositeDeletePolicy: Foreground")
	for _, claim := range []testenv.Ref{background, foreground} {
		tm.ready(claim)
		spoke().Patch(t, tm.delivered(claim.Name), `metadata: {finalizers: [claim.test/hold]}`)
		env.Hub.Delete(t, claim)
	}
	env.Hub.WaitGone(t, background)
	env.Hub.WaitCondition(t, foreground, "Ready", "False", "Deleting")

	again := tm.claim("background", "text: again")
	env.Hub.WaitCondition(t, again, "Ready", "False", "still being deleted")
	for _, name := range []string{"background", "foreground"} {
		spoke().Patch(t, tm.delivered(name), `metadata: {finalizers: null}`)
	}
	env.Hub.WaitGone(t, foreground)
	if spoke().Exists(t, tm.delivered("foreground")) {
		t.Error("the claim went before its resource")
	}
	env.Hub.WaitField(t, again, "status.delivered", "again")
}

func TestResourceRefBindsNoCompositeOfAnother(t *testing.T) {
	t.Parallel()
	owner, tm := newTeam(t), newTeam(t)
	theirs := owner.ready(owner.claim("a", "text: theirs"))
	nested := env.Hub.Applyf(t, `
apiVersion: claim.test/v1
kind: XMemo
metadata: {name: %[1]s, annotations: {state.axle.dev/parent: XMemo.v1.claim.test/other}}
spec: {text: theirs, claimRef: {apiVersion: claim.test/v1, kind: Memo, namespace: %[1]s, name: nested}}`, tm.name)

	for name, composite := range map[string]testenv.Ref{"a": theirs, "nested": nested} {
		claim := tm.claim(name, "text: mine, resourceRef: {apiVersion: claim.test/v1, kind: XMemo, name: "+composite.Name+"}")
		env.Hub.WaitCondition(t, claim, "Stalled", "True", "ForeignComposite", composite.Name)
		tm.waitKstatus(claim, status.FailedStatus)
		env.Hub.Patch(t, claim, `metadata: {finalizers: [finalizer.apiextensions.crossplane.io]}`)
		env.Hub.Delete(t, claim)
		env.Hub.WaitGone(t, claim)
		if got := env.Hub.Get(t, composite); got.Str("spec.text") != "theirs" || got.GetDeletionTimestamp() != nil {
			t.Errorf("the other's composite changed:\n%s", got)
		}
	}
}

func TestResourceRefBindsAFreeCompositeOnAHubWithoutEnvironments(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	free := env.Hub.Applyf(t, "{apiVersion: claim.test/v1, kind: XMemo, metadata: {name: %[1]s}, spec: {compositionRef: {name: %[1]s}}}", tm.name)
	claim := tm.claim("a", "text: mine, resourceRef: {apiVersion: claim.test/v1, kind: XMemo, name: "+free.Name+"}")
	env.Hub.WaitField(t, claim, "status.delivered", "mine")
	env.Hub.WaitField(t, free, "spec.claimRef.name", "a")
}
