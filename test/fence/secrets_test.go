package fence

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func (w world) secret(namespace, name string) {
	w.Helper()
	w.apply("apiVersion: v1\nkind: Secret\nmetadata: {namespace: " + namespace + ", name: " + name + ", labels: {for: OUT}}\nstringData: {key: value}")
}

func (w world) account(name, labels string) {
	w.Helper()
	w.apply("apiVersion: cloud.axle.dev/v1\nkind: ProviderConfig\nmetadata: {name: " + name + ", labels: {" + labels + "}}\n" +
		"spec: {credentials: {secretRef: {namespace: OUT, name: " + name + ", key: key}}}")
}

func copying(source, path string) string {
	return "references: [{patchesFrom: {" + source + ", fieldPath: " + path + "}, toFieldPath: data.copy}]"
}

func TestForeignSecretIsRefused(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{w.dev, w.prod} {
		w.environment(name, "sharedNamespaces: [OUT, axle-system]")
	}
	for _, namespace := range []string{"DEV", "PROD", "OUT"} {
		w.secret(namespace, "plain")
	}
	w.secret("OUT", "PROD")
	w.account("PROD", "environment: PROD")
	w.claim("PROD", "app", object("PROD", "real", "writeConnectionSecretToRef: {namespace: OUT, name: connection}, "+
		"connectionDetails: [{apiVersion: v1, kind: ConfigMap, namespace: OUT, name: real, fieldPath: metadata.name, toConnectionSecretKey: key}]"))
	env.Hub.WaitExists(t, testenv.Secret.In(w.out, "connection"))

	from := func(namespace, name string) string {
		return copying("apiVersion: v1, kind: Secret, namespace: "+namespace+", name: "+name, "data.key")
	}
	for name, attempt := range map[string]struct{ fields, rule string }{
		"namespace":  {from("PROD", "plain"), "namespace PROD belongs to Environment PROD"},
		"kubeconfig": {from("axle-system", "PROD"), "the hub's own namespace"},
		"credential": {from("OUT", "PROD"), "it is a ProviderConfig's credential"},
		"connection": {from("OUT", "connection"), "its claim belongs to Environment PROD"},
		"object":     {copying("name: OUT-real", "status.atProvider.manifest.metadata.uid"), "its claim belongs to Environment PROD"},
		"write":      {"writeConnectionSecretToRef: {namespace: PROD, name: planted}", "namespace PROD belongs to Environment PROD"},
	} {
		w.refused(w.claim("DEV", name, object("DEV", name, attempt.fields)), "Healthy", name, attempt.rule)
	}
	for name, namespace := range map[string]string{"own": "DEV", "shared": "OUT"} {
		w.claim("DEV", name, object("DEV", name, from(namespace, "plain")))
		env.Hub.WaitField(t, w.delivered(name), "data.copy", "dmFsdWU=")
	}
}

func TestASourcesSecretIsRefusedWhileTheSourceNamesIt(t *testing.T) {
	w := newWorld(t)
	w.environment(w.dev, "sharedNamespaces: [OUT]")
	w.secret("OUT", "hook")
	git := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(git.Close)
	source := func(secret string) {
		w.apply("apiVersion: fleet.axle.dev/v1alpha1\nkind: Source\nmetadata: {name: OUT}\n" +
			"spec: {suspend: true, git: {url: '" + git.URL + "/repo'}, webhook: {secretRef: {namespace: OUT, name: " + secret + "}}}")
	}
	source("hook")
	// The hub's cache has the Source once it has a status.
	env.Hub.WaitCondition(t, testenv.KindOf("fleet.axle.dev/v1alpha1", "Source").Named(w.out), "Synced", "False")

	claim := w.claim("DEV", "app", object("DEV", "copy", copying("apiVersion: v1, kind: Secret, namespace: OUT, name: hook", "data.key")))
	w.refused(claim, "Healthy", "copy", "it is a Source's credential")
	source("another")
	env.Hub.WaitField(t, w.delivered("copy"), "data.copy", "dmFsdWU=")
}

func TestOtherProvidersConfigsAreFenced(t *testing.T) {
	w := newWorld(t)
	w.account("DEV", "environment: DEV")
	w.account("PROD", "environment: PROD")
	w.account("OUT", "")
	in := func(account, fields string) string {
		return "{apiVersion: s3.cloud.axle.dev/v1, kind: Bucket, metadata: {name: OUT}, spec: {providerConfigRef: {name: " + account + "}, forProvider: {" + fields + "}}}"
	}
	claim := w.claim("DEV", "app", in("PROD", ""))
	w.refused(claim, "Synced", "a", "ProviderConfig PROD of cloud.axle.dev belongs to Environment PROD")
	w.claim("DEV", "app", in("DEV", "passwordSecretRef: {namespace: PROD, name: plain, key: key}"))
	w.refused(claim, "Synced", "a", "may not use Secret PROD/plain")
	if env.Hub.Exists(t, bucket.Named(w.out)) {
		t.Error("a refused resource was made")
	}
	for _, account := range []string{w.dev, w.out} {
		w.claim("DEV", "app", in(account, ""))
		env.Hub.WaitField(t, bucket.Named(w.out), "spec.providerConfigRef.name", account)
	}
}

func TestExtraResourcesAreFenced(t *testing.T) {
	w := newWorld(t)
	w.secret("DEV", "plain")
	w.secret("PROD", "plain")
	looking := func(selector string) testenv.Ref {
		return w.apply("apiVersion: test.axle.dev/v1\nkind: App\nmetadata: {name: app, namespace: DEV}\n" +
			"spec: {compositionRef: {name: looks}, find: {apiVersion: v1, kind: Secret, " + selector + "}}")
	}
	env.Hub.WaitField(t, looking("matchLabels: {for: OUT}"), "status.found", w.dev+";")
	w.refused(looking("matchName: plain, namespace: PROD"), "Synced", "a", "may not read Secret PROD/plain")
}
