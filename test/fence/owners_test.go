package fence

import (
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

const (
	owners     = "state.axle.dev/environment"
	sharedWith = "fleet.axle.dev/shared-with"
)

var account = testenv.KindOf("cloud.axle.dev/v1", "ProviderConfig")

func (w world) remembers(config testenv.Ref, environment string) {
	w.Helper()
	env.Hub.Wait(w, config, func(r testenv.Resource) error {
		return testenv.Expect(r.GetAnnotations()[owners] == environment, "it does not remember Environment %s", environment)
	})
}

// selecting gives an Environment another selector, and further fields.
func (w world) selecting(name, selector, fields string) testenv.Ref {
	w.Helper()
	return w.apply("apiVersion: fleet.axle.dev/v1alpha1\nkind: Environment\nmetadata: {name: " + name + "}\nspec: {spokes: " + selector + ", " + fields + "}")
}

func TestASecondEnvironmentGetsNothingOnASpokeUnlessItIsShared(t *testing.T) {
	w := newWorld(t)
	// With no label that names its Environment, only the spoke's memory tells whose it is.
	spoke := env.Register(t, w.out, env.Hub, "tier="+w.prod, "region="+w.out)
	w.selecting(w.prod, "{matchLabels: {tier: PROD}}", "")
	w.remembers(spoke, w.prod)
	dev := w.selecting(w.dev, "{matchLabels: {region: OUT}}", "")
	env.Hub.WaitCondition(t, dev, "Ready", "False", "SpokeConflict", w.expand("spoke OUT, which belongs to Environment PROD"))
	env.Hub.WaitField(t, dev, "status.spokes", 0)

	named := w.claim("DEV", "named", object("OUT", "named", ""))
	w.refused(named, "Synced", "named", "spoke OUT belongs to Environment PROD")
	placed := w.apply("apiVersion: test.axle.dev/v1\nkind: App\nmetadata: {name: placed, namespace: DEV}\nspec: {placement: {}, make: " + object("default", "placed", "") + "}")
	w.refused(placed, "Placed", "placed", "found 0 of 1 spokes")
	env.Hub.WaitCondition(t, w.claim("PROD", "app", object("OUT", "real", "")), "Healthy", "True")

	env.Hub.Patch(t, spoke, "metadata: {annotations: {"+sharedWith+": "+w.dev+"}}")
	env.Hub.WaitCondition(t, dev, "Ready", "True")
	env.Hub.WaitExists(t, w.delivered("named"))
	env.Hub.WaitExists(t, w.delivered("placed"))
	w.remembers(spoke, w.prod)
}

func TestDeletingAnEnvironmentOpensNoProviderConfig(t *testing.T) {
	w := newWorld(t)
	w.account("PROD", "environment: PROD")
	w.remembers(account.Named(w.prod), w.prod)
	spoke := testenv.ProviderConfig.Named(w.prod)
	w.remembers(spoke, w.prod)
	env.Hub.Delete(t, testenv.Environment.Named(w.prod))
	dev := w.selecting(w.dev, "{matchExpressions: [{key: environment, operator: In, values: [DEV, PROD]}]}", "")
	env.Hub.WaitCondition(t, dev, "Ready", "False", "SpokeConflict")

	for _, namespace := range []string{"DEV", "OUT"} {
		w.refused(w.claim(namespace, "app", object("PROD", "a", "")), "Synced", "a", "spoke PROD belongs to Environment PROD")
		w.refused(w.claim(namespace, "cloud", "{apiVersion: s3.cloud.axle.dev/v1, kind: Bucket, spec: {providerConfigRef: {name: PROD}}}"),
			"Synced", "a", "ProviderConfig PROD of cloud.axle.dev belongs to Environment PROD")
	}
	env.Hub.Patch(t, spoke, "metadata: {annotations: {"+owners+": null}}")
	w.remembers(spoke, w.dev)
	env.Hub.WaitExists(t, w.delivered("a"))
}

// It does not run beside others, as it changes what holds for the whole hub.
func TestAnEmptySelectorAndTheLastEnvironmentsDeletionOpenNothing(t *testing.T) {
	if all := env.Hub.List(t, testenv.Environment, ""); len(all) > 0 {
		t.Fatalf("the hub has %d Environments already", len(all))
	}
	w := makeWorld(t)
	w.remembers(testenv.ProviderConfig.Named(w.prod), w.prod)
	env.Register(t, w.out, env.Hub)
	for _, selector := range []string{"{}", "{matchLabels: {}}", "{matchExpressions: []}"} {
		env.Hub.WaitCondition(t, w.selecting(w.dev, selector, ""), "Ready", "False", "InvalidSelector", "the selector is empty")
	}
	w.refused(w.claim("DEV", "app", object("OUT", "a", "")), "Synced", "a", "the selector is empty")

	for _, name := range []string{w.dev, w.prod} {
		env.Hub.Delete(t, testenv.Environment.Named(name))
	}
	// This one gets through only once the hub has seen the Environment with the empty selector go.
	env.Hub.WaitCondition(t, w.claim("OUT", "free", object("OUT", "free", "")), "Healthy", "True")
	w.refused(w.claim("OUT", "app", object("PROD", "b", "")), "Synced", "b", "spoke PROD belongs to Environment PROD")
	env.Hub.Delete(t, app.In(w.dev, "app"))
	env.Hub.WaitGone(t, app.In(w.dev, "app"))
}
