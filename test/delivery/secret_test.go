package delivery_test

import (
	"testing"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// These cases plant values. The search for them comes at the end of the suite.

const redacted = "(redacted)"

func TestASecretIsDeliveredRotatedAndRepairedUnseen(t *testing.T) {
	inEachMode(t, func(r rig) {
		r.onSpoke(`{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: $NS,
  annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"stringData": {"password": "` + planted + `-older"}}'}}}`)
		o := r.deliver("a", secret("s", written+"-one"))
		marks := cluster.Get(r, o.resource).GetAnnotations()
		r.deliver("a", secret("s", written+"-two"))
		o.expectField("data.password", encoded(written+"-two"))
		equal(r, "annotations, which must not depend on the value", cluster.Get(r, o.resource).GetAnnotations(), marks)

		cluster.Patch(r, o.resource, `{stringData: {password: `+planted+`-edit}, metadata: {annotations: {copy: was `+written+`-two}}}`)
		equal(r, "drift", o.waitDrift("data.password"), []objectv1.Drift{{Path: "data.password", Wanted: redacted, Found: redacted, Manager: testenv.FieldManager}})
		o.waitConverged()
		o.expectField("data.password", encoded(written+"-two"))
		equal(r, "the mirrored value", o.touch().Str("status.atProvider.manifest.data.password"), redacted)
	})
}

func fromSecret(name, to string) string {
	return `references: [{patchesFrom: {apiVersion: v1, kind: Secret, namespace: $NS, name: ` + name + `, fieldPath: data.password}, toFieldPath: "` + to + `"}]`
}

func TestAReferencedSecretValueIsHiddenInAnyKind(t *testing.T) {
	const path = "spec.template.spec.containers[0].env[0].value"
	inEachMode(t, func(r rig) {
		r.onHub(secret("source", planted+"-one"))
		// provider-kubernetes needs spec.watch to follow a reference promptly, so its users set it.
		o := r.deliver("a", deployment("replicas: 0", "image: web:1, env: [{name: KEY}]"), fromSecret("source", path), "watch: true")
		o.expectField(path, encoded(planted+"-one"))
		o.waitMirror(path, redacted)
		r.onHub(secret("source", planted+"-two"))
		cluster.WaitField(r, o.resource, path, encoded(planted+"-two"))

		o.edit("a-person", container(`"env": [{"name": "KEY", "value": "`+planted+`-edit"}]`))
		equal(r, "drift", o.waitDrift(path), []objectv1.Drift{{Path: path, Wanted: redacted, Found: redacted, Manager: "a-person"}})

		// The server repeats a value that it refuses.
		refused := r.apply("b", configMap("c", ""), fromSecret("source", "metadata.finalizers[0]"))
		refused.waitCondition(keys.Synced, "False", "ApplyRefused", redacted)
	})
}

func TestASecretValueCannotNameAResource(t *testing.T) {
	t.Parallel()
	r := newRig(t, shared[alone])
	r.onHub(secret("source", planted))
	o := r.apply("a", configMap("c", ""), fromSecret("source", "metadata.name"))
	o.waitCondition(keys.Synced, "False", "metadata.name", "Secret")
	r.wrote(0)
}

func TestAReferenceReadsAnotherObjectsHiddenSecret(t *testing.T) {
	inEachMode(t, func(r rig) {
		r.onSpoke(secret("generated", planted+"-one"))
		source := r.deliver("source", `{apiVersion: v1, kind: Secret, metadata: {name: generated, namespace: $NS}}`, observeOnly)
		r.apply("literal", secret("literal", written))
		o := r.deliver("a", configMap("c", ""), `references: [
  {patchesFrom: {name: $NS-source, fieldPath: status.atProvider.manifest.data.password}, toFieldPath: data.observed},
  {patchesFrom: {name: $NS-literal, fieldPath: spec.forProvider.manifest.stringData.password}, toFieldPath: data.literal}]`)
		o.expectField("data.observed", encoded(planted+"-one"))
		o.expectField("data.literal", written)

		// A value stays secret however often it is handed on.
		further := r.deliver("b", configMap("d", ""), `references: [{patchesFrom: {name: $NS-a, fieldPath: status.atProvider.manifest.data}, toFieldPath: data}]`)
		further.expectField("data.observed", encoded(planted+"-one"))

		r.onSpoke(secret("generated", planted+"-two"))
		cluster.WaitField(r, further.resource, "data.observed", encoded(planted+"-two"))
		source.waitMirror("data.password", redacted)
		further.waitMirror("data.observed", redacted)
	})
}

func TestConnectionDetailsReachTheirSecret(t *testing.T) {
	const details = `writeConnectionSecretToRef: {namespace: $NS, name: connection}, connectionDetails: [
  {apiVersion: v1, kind: Secret, namespace: $NS, name: s, fieldPath: data.password, toConnectionSecretKey: own},
  {apiVersion: v1, kind: Secret, namespace: $NS, name: later, fieldPath: data.password, toConnectionSecretKey: later},
  {apiVersion: v1, kind: Namespace, name: $NS, fieldPath: status.phase, toConnectionSecretKey: phase}]`
	inEachMode(t, func(r rig) {
		o, connection := r.deliver("a", secret("s", written), details), testenv.Secret.In(r.ns, "connection")
		env.Hub.WaitField(r, connection, "data", "map[own:"+encoded(written)+" phase:"+encoded("Active")+"]")
		for _, value := range []string{planted + "-one", planted + "-two"} {
			r.onSpoke(secret("later", value))
			env.Hub.WaitField(r, connection, "data.later", encoded(value))
		}
		env.Hub.Delete(r, connection)
		env.Hub.WaitField(r, connection, "data.own", encoded(written))
		o.remove()
		env.Hub.WaitGone(r, connection)
	})
}

func TestAConnectionSecretOverwritesNoOther(t *testing.T) {
	t.Parallel()
	r := newRig(t, shared[alone])
	theirs := env.Hub.Get(t, r.onHub(secret("theirs", planted)))
	o := r.apply("a", configMap("c", "a: one"), `writeConnectionSecretToRef: {namespace: $NS, name: theirs},
  connectionDetails: [{apiVersion: v1, kind: ConfigMap, namespace: $NS, name: c, fieldPath: data.a, toConnectionSecretKey: password}]`)
	o.waitCondition(keys.Synced, "False", "theirs")
	o.remove()
	equal(r, "the Secret's version", env.Hub.Get(t, theirs.Ref()).GetResourceVersion(), theirs.GetResourceVersion())
}

func TestAnObjectCanMirrorItsSecret(t *testing.T) {
	const manifest = `{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: $NS}}`
	inEachMode(t, func(r rig) {
		r.onSpoke(secret("s", mirrored))
		o := r.deliver("a", manifest, observeOnly, "secretValues: Mirror")
		o.waitMirror("data.password", encoded(mirrored))
		// This also shows that the search finds a value that is there.
		testenv.Eventually(r, func() error {
			return testenv.Expect(len(emitted.find(mirrored)) > 0, "the search misses a mirrored value")
		})
		r.deliver("a", manifest, observeOnly)
		o.waitMirror("data.password", redacted)
	})
}
