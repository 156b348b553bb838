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
		r.has(o, "data.password", encoded(written+"-two"))
		r.equal("annotations, which must not depend on the value", cluster.Get(r, o.resource).GetAnnotations(), marks)

		cluster.Patch(r, o.resource, `{stringData: {password: `+planted+`-edit}, metadata: {annotations: {copy: was `+written+`-two}}}`)
		r.equal("drift", r.waitDrift(o, "data.password"), []objectv1.Drift{{Path: "data.password", Wanted: redacted, Found: redacted, Manager: testenv.FieldManager}})
		r.converged(o)
		r.has(o, "data.password", encoded(written+"-two"))
		r.equal("the mirrored value", r.touch(o).Str("status.atProvider.manifest.data.password"), redacted)
	})
}

func fromSecret(name, to string) string {
	return `references: [{patchesFrom: {apiVersion: v1, kind: Secret, namespace: $NS, name: ` + name + `, fieldPath: data.password}, toFieldPath: "` + to + `"}]`
}

func TestAReferencedSecretValueIsHiddenInAnyKind(t *testing.T) {
	const path = "spec.template.spec.containers[0].env[0].value"
	inEachMode(t, func(r rig) {
		r.onHub(secret("source", planted+"-one"))
		o := r.deliver("a", deployment("replicas: 0", "image: web:1, env: [{name: KEY}]"), fromSecret("source", path))
		r.has(o, path, encoded(planted+"-one"))
		r.shows(o, path, redacted)
		r.onHub(secret("source", planted+"-two"))
		cluster.WaitField(r, o.resource, path, encoded(planted+"-two"))

		r.edit(o, "a-person", container(`"env": [{"name": "KEY", "value": "`+planted+`-edit"}]`))
		r.equal("drift", r.waitDrift(o, path), []objectv1.Drift{{Path: path, Wanted: redacted, Found: redacted, Manager: "a-person"}})

		// The server repeats a value that it refuses.
		refused := r.ask("b", configMap("c", ""), fromSecret("source", "metadata.finalizers[0]"))
		r.wait(refused, keys.Synced, "False", "ApplyRefused", redacted)
	})
}

func TestASecretValueCannotNameAResource(t *testing.T) {
	t.Parallel()
	r := newRig(t, shared[alone])
	r.onHub(secret("source", planted))
	o := r.ask("a", configMap("c", ""), fromSecret("source", "metadata.name"))
	r.wait(o, keys.Synced, "False", "metadata.name", "Secret")
	r.wrote(0)
}

func TestAReferenceReadsAnotherObjectsHiddenSecret(t *testing.T) {
	inEachMode(t, func(r rig) {
		r.onSpoke(secret("generated", planted+"-one"))
		source := r.deliver("source", `{apiVersion: v1, kind: Secret, metadata: {name: generated, namespace: $NS}}`, observeOnly)
		r.ask("literal", secret("literal", written))
		o := r.deliver("a", configMap("c", ""), `references: [
  {patchesFrom: {name: $NS-source, fieldPath: status.atProvider.manifest.data.password}, toFieldPath: data.observed},
  {patchesFrom: {name: $NS-literal, fieldPath: spec.forProvider.manifest.stringData.password}, toFieldPath: data.literal}]`)
		r.has(o, "data.observed", encoded(planted+"-one"))
		r.has(o, "data.literal", written)

		// A value stays secret however often it is handed on.
		further := r.deliver("b", configMap("d", ""), `references: [{patchesFrom: {name: $NS-a, fieldPath: status.atProvider.manifest.data}, toFieldPath: data}]`)
		r.has(further, "data.observed", encoded(planted+"-one"))

		r.onSpoke(secret("generated", planted+"-two"))
		cluster.WaitField(r, further.resource, "data.observed", encoded(planted+"-two"))
		r.shows(source, "data.password", redacted)
		r.shows(further, "data.observed", redacted)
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
		r.remove(o)
		env.Hub.WaitGone(r, connection)
	})
}

func TestAConnectionSecretOverwritesNoOther(t *testing.T) {
	t.Parallel()
	r := newRig(t, shared[alone])
	theirs := env.Hub.Get(t, r.onHub(secret("theirs", planted)))
	o := r.ask("a", configMap("c", "a: one"), `writeConnectionSecretToRef: {namespace: $NS, name: theirs},
  connectionDetails: [{apiVersion: v1, kind: ConfigMap, namespace: $NS, name: c, fieldPath: data.a, toConnectionSecretKey: password}]`)
	r.wait(o, keys.Synced, "False", "theirs")
	r.remove(o)
	r.equal("the Secret's version", env.Hub.Get(t, theirs.Ref()).GetResourceVersion(), theirs.GetResourceVersion())
}

func TestAnObjectCanMirrorItsSecret(t *testing.T) {
	const manifest = `{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: $NS}}`
	inEachMode(t, func(r rig) {
		r.onSpoke(secret("s", mirrored))
		o := r.deliver("a", manifest, observeOnly, "secretValues: Mirror")
		r.shows(o, "data.password", encoded(mirrored))
		// This also shows that the search finds a value that is there.
		testenv.Eventually(r, func() error {
			return testenv.Expect(len(emitted.find(mirrored)) > 0, "the search misses a mirrored value")
		})
		r.deliver("a", manifest, observeOnly)
		r.shows(o, "data.password", redacted)
	})
}
