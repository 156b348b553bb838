package fence

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

var usage = testenv.KindOf("apiextensions.crossplane.io/v1beta1", "Usage")

// newTeams is a world whose namespaces DEV and OUT are two teams' in the Environment DEV.
func newTeams(t *testing.T) world {
	w := newWorld(t)
	env.Hub.WaitCondition(t, w.environment(w.dev, "namespaces: [DEV, OUT]"), "Ready", "True")
	return w
}

func TestAClaimComposesOnlyInItsOwnNamespaceAndSharedOnes(t *testing.T) {
	w := newTeams(t)
	unlisted := env.Hub.NewNamespace(t)
	secretIn := func(namespace string) testenv.Ref {
		return w.claim("DEV", "in-"+namespace, "{apiVersion: v1, kind: Secret, metadata: {namespace: "+namespace+", name: planted}}")
	}
	check := func(rules map[string]string) {
		t.Helper()
		for namespace, rule := range rules {
			if claim := secretIn(namespace); rule == "" {
				env.Hub.WaitExists(t, testenv.Secret.In(namespace, "planted"))
			} else if w.refused(claim, "Synced", "a", rule); env.Hub.Exists(t, testenv.Secret.In(namespace, "planted")) {
				t.Errorf("a Secret was made in %s", namespace)
			}
		}
	}
	const notShared = "neither the claim's nor in spec.sharedNamespaces"
	check(map[string]string{w.dev: "", w.out: notShared, unlisted: notShared, "kube-system": notShared, "axle-system": "the hub's own namespace"})
	w.refused(w.claim(unlisted, "stray", "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: OUT}}"), "Synced", "a", "namespace default is not the claim's")

	w.environment(w.dev, "namespaces: [DEV, OUT], sharedNamespaces: [OUT, "+unlisted+", PROD, axle-system]")
	check(map[string]string{w.out: "", unlisted: ""})
	check(map[string]string{w.prod: "belongs to Environment PROD", "axle-system": "the hub's own namespace"})
}

func TestAClaimReadsNothingOfAnotherTeamOrEnvironment(t *testing.T) {
	w := newTeams(t)
	w.secret("OUT", "plain")
	env.Hub.WaitCondition(t, w.claim("OUT", "app", object("DEV", "theirs", "")), "Healthy", "True")
	for name, attempt := range map[string]struct{ source, rule string }{
		"secret":      {"apiVersion: v1, kind: Secret, namespace: OUT, name: plain", "namespace OUT is neither the claim's"},
		"claim":       {"apiVersion: test.axle.dev/v1, kind: App, namespace: OUT, name: app", "namespace OUT is neither the claim's"},
		"object":      {"name: OUT-theirs", "its claim is in another namespace"},
		"namespace":   {"apiVersion: v1, kind: Namespace, name: PROD", "belongs to Environment PROD"},
		"environment": {"apiVersion: fleet.axle.dev/v1alpha1, kind: Environment, name: PROD", "may not read Environment PROD"},
	} {
		w.refused(w.claim("DEV", name, object("DEV", name, copying(attempt.source, "metadata.name"))), "Healthy", name, attempt.rule)
	}
	w.claim("DEV", "own", object("DEV", "own", copying("apiVersion: fleet.axle.dev/v1alpha1, kind: Environment, name: DEV", "metadata.name")))
	env.Hub.WaitField(t, w.delivered("own"), "data.copy", w.dev)
	w.refused(w.apply("apiVersion: test.axle.dev/v1\nkind: App\nmetadata: {name: looks, namespace: DEV}\n"+
		"spec: {compositionRef: {name: looks}, find: {apiVersion: fleet.axle.dev/v1alpha1, kind: Environment, matchName: PROD}}"), "Synced", "a", "may not read Environment PROD")
}

func TestTheNamespaceOfACompositionsConnectionSecretsNeedsNoSharing(t *testing.T) {
	w := newTeams(t)
	system := env.Hub.NewNamespace(t)
	w.secret(system, "plain")
	w.apply("apiVersion: apiextensions.crossplane.io/v1\nkind: Composition\nmetadata: {name: DEV}\nspec: {compositeTypeRef: {apiVersion: test.axle.dev/v1, kind: XApp}, " +
		"writeConnectionSecretsToNamespace: " + system + ", resources: [{name: it, base: {apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object}, " +
		"patches: [{fromFieldPath: spec.make.spec, toFieldPath: spec}], connectionDetails: [{fromConnectionSecretKey: key}]}]}")
	w.apply("apiVersion: test.axle.dev/v1\nkind: App\nmetadata: {name: app, namespace: DEV}\nspec: {compositionRef: {name: DEV}, writeConnectionSecretToRef: {name: mine}, make: " +
		object("DEV", "real", "writeConnectionSecretToRef: {namespace: "+system+", name: connection}, "+
			"connectionDetails: [{apiVersion: v1, kind: ConfigMap, namespace: OUT, name: real, fieldPath: metadata.name, toConnectionSecretKey: key}]") + "}")
	env.Hub.WaitField(t, testenv.Secret.In(w.dev, "mine"), "data.key", "cmVhbA==")

	from := func(name string) string {
		return copying("apiVersion: v1, kind: Secret, namespace: "+system+", name: "+name, "data.key")
	}
	w.claim("DEV", "same", object("DEV", "same", from("connection")))
	env.Hub.WaitField(t, w.delivered("same"), "data.copy", "cmVhbA==")
	w.refused(w.claim("OUT", "other", object("DEV", "other", from("connection"))), "Healthy", "other", "its claim is in another namespace")
	w.refused(w.claim("DEV", "plain", object("DEV", "plain", from("plain"))), "Healthy", "plain", "neither the claim's")
	w.refused(w.claim("DEV", "compose", "{apiVersion: v1, kind: Secret, metadata: {namespace: "+system+", name: new}}"), "Synced", "a", "neither the claim's")
}

func TestAClaimsUsageProtectsOnlyWhatIsItsOwn(t *testing.T) {
	w := newTeams(t)
	labelled := func(spoke, name string) string {
		return strings.Replace(object(spoke, name, ""), "metadata: {", "metadata: {labels: {for: OUT}, ", 1)
	}
	prod := w.claim("PROD", "app", labelled("PROD", "a-prod"))
	env.Hub.WaitCondition(t, prod, "Healthy", "True")
	env.Hub.WaitCondition(t, w.claim("OUT", "app", labelled("DEV", "b-team")), "Healthy", "True")
	using := func(name, of string) testenv.Ref {
		return w.claim("DEV", name, "{apiVersion: apiextensions.crossplane.io/v1beta1, kind: Usage, metadata: {name: OUT-"+name+"}, spec: {reason: mine, of: {"+of+"}}}")
	}
	const anObject = "apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, "
	for name, attempt := range map[string]struct{ of, rule string }{
		"prod":  {anObject + "resourceRef: {name: OUT-a-prod}", "its claim belongs to Environment PROD"},
		"team":  {anObject + "resourceRef: {name: OUT-b-team}", "its claim is in another namespace"},
		"later": {anObject + "resourceRef: {name: OUT-absent}", "it does not exist"},
		"spoke": {"apiVersion: kubernetes.crossplane.io/v1alpha1, kind: ProviderConfig, resourceRef: {name: PROD}", "spoke PROD belongs to Environment PROD"},
		"admin": {"apiVersion: apiextensions.crossplane.io/v1, kind: Composition, resourceRef: {name: nested}", "it is an administrator's"},
	} {
		if w.refused(using(name, attempt.of), "Synced", "none", "may not protect", attempt.rule); env.Hub.Exists(t, usage.Named(w.out+"-"+name)) {
			t.Errorf("the Usage %s was made", name)
		}
	}

	using("selects", anObject+"resourceSelector: {matchLabels: {for: OUT}}")
	selecting := usage.Named(w.out + "-selects")
	env.Hub.WaitCondition(t, selecting, "Ready", "False", "waiting for the Object")
	env.Hub.Delete(t, prod)
	env.Hub.WaitGone(t, w.delivered("a-prod"))
	w.claim("DEV", "app", labelled("DEV", "c-own"))
	env.Hub.WaitField(t, selecting, "spec.of.resourceRef.name", w.out+"-c-own")
}

func TestOnlyAdministratorsWriteTheHubsRecordsOnAClaim(t *testing.T) {
	w := newWorld(t)
	claim := w.claim("DEV", "app", object("DEV", "a", ""))
	env.Hub.WaitCondition(t, claim, "Healthy", "True")
	author, err := client.New(env.Hub.ServiceAccount(t, w.dev, "[{apiGroups: [test.axle.dev], resources: [apps], verbs: ['*']}]"), client.Options{})
	if err != nil {
		t.Fatal(err)
	}
	patch := func(metadata string) error {
		u := &unstructured.Unstructured{Object: env.Hub.Get(t, claim).Object}
		return author.Patch(t.Context(), u, client.RawPatch(types.MergePatchType, []byte(`{"metadata": `+metadata+`}`)))
	}
	for metadata, key := range map[string]string{
		`{"annotations": {"state.axle.dev/deletion-cause": "Orphaned"}}`: "state.axle.dev/deletion-cause",
		`{"annotations": {"state.axle.dev/binding": "{}"}}`:              "state.axle.dev/binding",
		`{"annotations": null}`:                                          "state.axle.dev/binding",
		`{"labels": {"state.axle.dev/any": ""}}`:                         "state.axle.dev/any",
	} {
		if err := patch(metadata); err == nil || !strings.Contains(err.Error(), key+" is a record of the Axle hub") {
			t.Errorf("%s: got %v, want a refusal that names %s", metadata, err, key)
		}
	}
	if err := patch(`{"labels": {"team": "a"}, "annotations": {"fleet.axle.dev/retry": "1"}}`); err != nil {
		t.Errorf("an ordinary edit: %v", err)
	}
	create := func(metadata string) error {
		text := w.expand("{apiVersion: test.axle.dev/v1, kind: App, metadata: {namespace: DEV, name: new, " + metadata + "}, spec: {}}")
		return author.Create(t.Context(), &unstructured.Unstructured{Object: testenv.Parse(t, text)[0].Object}, client.DryRunAll)
	}
	if err := create("annotations: {state.axle.dev/source: prod}"); err == nil || !strings.Contains(err.Error(), "is a record of the Axle hub") {
		t.Errorf("a new claim with a record: got %v, want a refusal", err)
	}
	if err := create(""); err != nil {
		t.Errorf("an ordinary new claim: %v", err)
	}
	env.Hub.Patch(t, claim, "metadata: {annotations: {state.axle.dev/any: restored}}")
}
