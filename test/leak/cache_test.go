package leak_test

import (
	"testing"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// ownSecretWatches are those of the API server itself, from before the hub started.
var ownSecretWatches float64

func secretWatches(t testenv.TB) float64 {
	return env.Hub.Metrics(t).Sum("apiserver_longrunning_requests", "verb=WATCH", "resource=secrets", "scope=cluster")
}

func TestSecretsAreWatchedOnce(t *testing.T) {
	name := testenv.Name(t)
	spoke := env.Register(t, name, env.Hub)
	// The cache has no data of Helm's records, and they can be read all the same.
	const secret = "{apiVersion: v1, kind: Secret, metadata: {namespace: default, name: %s}, type: %s, stringData: {value: %s}}"
	plain := env.Hub.Applyf(t, secret, name+"-plain", "Opaque", "one")
	env.Hub.Applyf(t, secret, name+"-helm", "helm.sh/release.v1", "two")
	object := env.Hub.Applyf(t, `
apiVersion: kubernetes.crossplane.io/v1alpha2
kind: Object
metadata: {name: %[1]s}
spec:
  providerConfigRef: {name: %[1]s}
  references:
  - {patchesFrom: {apiVersion: v1, kind: Secret, namespace: default, name: %[1]s-plain, fieldPath: data.value}, toFieldPath: data.plain}
  - {patchesFrom: {apiVersion: v1, kind: Secret, namespace: default, name: %[1]s-helm, fieldPath: data.value}, toFieldPath: data.helm}
  forProvider: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default}}}`, name)
	env.Hub.WaitCondition(t, object, keys.Ready, "True")
	delivered := testenv.ConfigMap.In("default", name)
	env.Hub.WaitField(t, delivered, "data.helm", "dHdv")
	env.Hub.WaitField(t, delivered, "data.plain", "b25l")
	env.Hub.Patch(t, plain, "data: {value: bmV3}")
	env.Hub.WaitField(t, delivered, "data.plain", "bmV3")

	if got := secretWatches(t) - ownSecretWatches; got != 1 {
		t.Errorf("the hub has %v watches of all Secrets, want 1", got)
	}
	for _, ref := range []testenv.Ref{object, spoke, testenv.Secret.In(testenv.HubNamespace, name)} {
		env.Hub.Delete(t, ref)
		env.Hub.WaitGone(t, ref)
	}
}
