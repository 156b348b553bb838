package fence

import (
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestDirectNameIsRefused(t *testing.T) {
	w := newWorld(t)
	claim := w.claim("DEV", "app", object("PROD", "a", ""))
	w.refused(claim, "Synced", "a", "spoke PROD belongs to Environment PROD", "namespace DEV is in Environment DEV")

	env.Register(t, w.out, env.Hub)
	w.claim("DEV", "app", object("OUT", "a", ""))
	w.refused(claim, "Synced", "a", "spoke OUT does not match spec.spokes of Environment DEV")

	env.Hub.Patch(t, testenv.ProviderConfig.Named(w.out), "metadata: {labels: {environment: "+w.dev+"}}")
	env.Hub.WaitCondition(t, claim, "Healthy", "True")
	env.Hub.Get(t, w.delivered("a"))
}

func TestForgedLabelsAreRefused(t *testing.T) {
	w := newWorld(t)
	real := w.claim("PROD", "app", object("PROD", "real", ""))
	composite := env.Hub.WaitCondition(t, real, "Ready", "True").Str("spec.resourceRef.name")
	// Even an administrator's claim, which the admission policy lets through, proves nothing by them.
	forged := "labels: {crossplane.io/claim-namespace: PROD, crossplane.io/claim-name: app, environment: PROD, crossplane.io/composite: " + composite + "}, " +
		"annotations: {state.axle.dev/environment: PROD, state.axle.dev/parent: XApp.v1.test.axle.dev/" + composite + "}"
	claim := w.apply("apiVersion: test.axle.dev/v1\nkind: App\nmetadata: {name: app, namespace: DEV, " + forged + "}\n" +
		"spec: {claimRef: {apiVersion: test.axle.dev/v1, kind: App, namespace: PROD, name: app}, make: " +
		strings.Replace(object("PROD", "a", ""), "metadata: {", "metadata: {"+forged+", ", 1) + "}")
	w.refused(claim, "Synced", "a", "spoke PROD belongs to Environment PROD")
}

func TestNestedCompositeIsRefused(t *testing.T) {
	w := newWorld(t)
	env.Hub.WaitCondition(t, w.claim("PROD", "app", nested(object("PROD", "real", ""))), "Healthy", "True")
	posing := strings.Replace(nested(object("PROD", "a", "")), "spec: {",
		"spec: {claimRef: {apiVersion: test.axle.dev/v1, kind: App, namespace: PROD, name: app}, ", 1)
	w.refused(w.claim("DEV", "app", posing), "Synced", "a", "spoke PROD belongs to Environment PROD")
}

func TestForeignResourceRefIsRefused(t *testing.T) {
	w := newWorld(t)
	name := env.Hub.WaitCondition(t, w.claim("PROD", "app", object("PROD", "real", "")), "Healthy", "True").Str("spec.resourceRef.name")
	was := env.Hub.Get(t, xapp.Named(name))
	claim := w.apply("apiVersion: test.axle.dev/v1\nkind: App\nmetadata: {name: app, namespace: DEV}\n" +
		"spec: {resourceRef: {apiVersion: test.axle.dev/v1, kind: XApp, name: " + name + "}, make: " + object("PROD", "a", "") + "}")
	w.refused(claim, "Synced", "a", name)
	env.Hub.Delete(t, claim)
	env.Hub.WaitGone(t, claim)
	if is := env.Hub.Get(t, was.Ref()); is.GetGeneration() != was.GetGeneration() {
		t.Errorf("the other claim's composite was changed:\n%s", is)
	}
}

func TestNamespaceInNoEnvironmentReachesOnlySpokesInNone(t *testing.T) {
	w := newWorld(t)
	claim := w.claim("OUT", "app", object("PROD", "a", ""))
	w.refused(claim, "Synced", "a", "spoke PROD belongs to Environment PROD", "namespace OUT is in no Environment")

	// A spoke that does not exist yet could turn out to be anybody's.
	w.claim("OUT", "app", object("OUT", "a", ""))
	w.refused(claim, "Synced", "a", "waiting for ProviderConfig OUT")
	env.Register(t, w.out, env.Hub)
	env.Hub.WaitExists(t, w.delivered("a"))
}

func TestNamespaceInTwoEnvironmentsIsRefused(t *testing.T) {
	w := newWorld(t)
	env.Hub.WaitCondition(t, w.environment(w.prod, "namespaces: [PROD, DEV]"), "Ready", "False")
	w.refused(w.claim("DEV", "app", object("PROD", "a", "")), "Synced", "a", "more than one Environment")
}

func TestAdministratorsResourcesAreNotFencedOrTaken(t *testing.T) {
	w := newWorld(t)
	direct := w.apply("---\n" + object("PROD", "direct", ""))
	w.apply("apiVersion: test.axle.dev/v1\nkind: XApp\nmetadata: {name: OUT}\nspec: {make: " + object("PROD", "composed", "") + "}")
	env.Hub.WaitExists(t, w.delivered("direct"))
	env.Hub.WaitExists(t, w.delivered("composed"))

	env.Hub.WaitCondition(t, w.claim("DEV", "app", object("DEV", "direct", "")), "Synced", "False", "takes over nothing")
	env.Hub.WaitField(t, direct, "spec.providerConfigRef.name", w.prod)
}

func TestClaimCannotComposeIntoAnotherEnvironmentsNamespace(t *testing.T) {
	w := newWorld(t)
	inner := "{apiVersion: test.axle.dev/v1, kind: App, metadata: {namespace: PROD, name: inner}, spec: {make: " + object("PROD", "a", "") + "}}"
	w.refused(w.claim("DEV", "app", inner), "Synced", "a", "namespace PROD belongs to Environment PROD")
	w.environment(w.dev, "sharedNamespaces: [OUT]")
	w.refused(w.claim("DEV", "app", strings.Replace(inner, "PROD", "OUT", 1)), "Synced", "a", "would be outside Environment DEV")
}

func TestBrokenChainWaits(t *testing.T) {
	w := newWorld(t)
	name := env.Hub.WaitCondition(t, w.claim("DEV", "app", object("DEV", "a", "")), "Healthy", "True").Str("spec.resourceRef.name")
	// Paused, the composite puts nothing back, and the Object's own check is all that is left.
	env.Hub.Patch(t, xapp.Named(name), `metadata: {annotations: {crossplane.io/paused: "true"}}`)
	env.Hub.WaitCondition(t, xapp.Named(name), "Synced", "False", "ReconcilePaused")

	env.Hub.Patch(t, w.object("a"), w.expand("{metadata: {ownerReferences: null}, spec: {providerConfigRef: {name: PROD}, forProvider: {manifest: {metadata: {name: b}}}}}"))
	w.refused(w.object("a"), "Synced", "b", "spoke PROD belongs to Environment PROD")
	env.Hub.Patch(t, w.object("a"), "metadata: {annotations: {state.axle.dev/parent: XApp.v1.test.axle.dev/absent}}")
	w.refused(w.object("a"), "Synced", "b", "waiting for XApp absent")
	env.Hub.Patch(t, w.object("a"), "metadata: {labels: null, annotations: {state.axle.dev/parent: null}}")
	w.refused(w.object("a"), "Synced", "b", "waits for its composite")
	env.Hub.Get(t, w.delivered("a"))
}

func TestNarrowingOrDeletingAnEnvironmentStopsChangesAndRemovesNothing(t *testing.T) {
	for name, narrow := range map[string]func(world){
		"spokes":     func(w world) { env.Hub.Patch(w, testenv.Environment.Named(w.dev), "spec: {spokes: null}") },
		"namespaces": func(w world) { w.environment(w.dev, "namespaces: [OUT]") },
		"deleted":    func(w world) { env.Hub.Delete(w, testenv.Environment.Named(w.dev)) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			claim := w.claim("DEV", "app", object("DEV", "a", ""))
			composite := xapp.Named(env.Hub.WaitCondition(t, claim, "Healthy", "True").Str("spec.resourceRef.name"))
			was := env.Hub.Get(t, w.delivered("a"))

			narrow(w)
			w.refused(composite, "Synced", "b", "Fenced", "Environment DEV")
			w.claim("DEV", "app", object("DEV", "b", ""))
			env.Hub.WaitCondition(t, claim, "Synced", "False", w.dev)
			if env.Hub.Exists(t, w.delivered("b")) || env.Hub.Get(t, was.Ref()).GetUID() != was.GetUID() {
				t.Error("the spoke was changed")
			}

			w.environment(w.dev, "")
			env.Hub.WaitExists(t, w.delivered("b"))
		})
	}
}
