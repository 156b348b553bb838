package delivery_test

import (
	"testing"

	"github.com/axle-hub/axle/apis/keys"
)

func TestReferencesAreAwaitedCopiedAndFollowed(t *testing.T) {
	const references = `references: [
  {dependsOn: {apiVersion: v1, kind: ConfigMap, namespace: $NS, name: gate}},
  {patchesFrom: {apiVersion: v1, kind: ConfigMap, namespace: $NS, name: values, fieldPath: data.same}},
  {patchesFrom: {name: $NS-first, fieldPath: status.atProvider.manifest.metadata.uid}, toFieldPath: data.uid},
  {fromObject: {name: $NS-first, fieldPath: spec.forProvider.manifest.data.a}, toFieldPath: spec.forProvider.manifest.data.copied},
  {fromObject: {name: $NS-first, fieldPath: never.read}}]`
	inEachMode(t, func(r rig) {
		o := r.ask("a", configMap("c", "own: value"), references)
		r.wait(o, keys.Synced, "False", "gate")
		r.onHub(configMap("gate", ""))
		r.wait(o, keys.Synced, "False", "values")
		r.onHub(configMap("values", "other: field"))
		r.wait(o, keys.Synced, "False", "data.same")
		r.onHub(configMap("values", "same: one"))
		r.wait(o, keys.Synced, "False", r.ns+"-first")
		r.exists(o, false)

		first := r.deliver("first", configMap("first", "a: one"))
		r.converged(o)
		r.has(o, "data", "map[copied:one own:value same:one uid:"+r.uid(first)+"]")
		r.onHub(configMap("values", "same: two"))
		r.ask("first", configMap("first", "a: two"))
		cluster.WaitField(r, o.resource, "data", "map[copied:two own:value same:two uid:"+r.uid(first)+"]")
		r.equal("the manifest", env.Hub.Get(r, o.Ref).Str("spec.forProvider.manifest.data"), "map[own:value]")
	})
}

func TestAReferenceCanNameTheResource(t *testing.T) {
	const references = `references: [{patchesFrom: {apiVersion: v1, kind: ConfigMap, namespace: $NS, name: values, fieldPath: data.name}, toFieldPath: metadata.name}]`
	inEachMode(t, func(r rig) {
		r.onHub(configMap("values", "name: one"))
		o := r.deliver("a", configMap("unused", ""), references)
		one, two := o, o
		one.resource.Name, two.resource.Name = "one", "two"
		r.exists(o, false)
		r.exists(one, true)

		values := r.onHub(configMap("values", "name: two"))
		cluster.WaitGone(r, one.resource)
		r.exists(two, true)

		// A reference that no longer resolves removes nothing, and does not hold up a deletion.
		env.Hub.Patch(r, values, "data: null")
		r.wait(o, keys.Synced, "False", "data.name")
		r.exists(two, true)
		r.remove(o)
		r.exists(two, false)
	})
}

func TestDependantsAreDeletedFirst(t *testing.T) {
	inEachMode(t, func(r rig) {
		base := r.deliver("base", configMap("base", ""))
		dependant := r.deliver("dependant", configMap("dependant", ""), "references: [{dependsOn: {name: $NS-base}}]")
		cluster.Patch(r, dependant.resource, "metadata: {finalizers: [example.com/hold]}")
		env.Hub.Delete(r, base.Ref)
		r.wait(base, keys.Synced, "False", dependant.Name)
		env.Hub.Delete(r, dependant.Ref)
		r.wait(dependant, keys.Synced, "False", "example.com/hold")
		r.exists(base, true)

		cluster.Patch(r, dependant.resource, "metadata: {finalizers: null}")
		env.Hub.WaitGone(r, base.Ref)
		r.exists(base, false)
	})
}

func TestObjectsThatReferToEachOtherCanBeDeleted(t *testing.T) {
	t.Parallel()
	r := newRig(t, shared[alone])
	circle := []object{
		r.ask("a", configMap("a", ""), "references: [{dependsOn: {name: $NS-b}}]"),
		r.ask("b", configMap("b", ""), "references: [{dependsOn: {name: $NS-a}}]"),
		r.ask("self", configMap("self", ""), "references: [{dependsOn: {name: $NS-self}}]"),
	}
	for _, o := range circle {
		r.converged(o)
	}
	for _, o := range circle {
		env.Hub.Delete(t, o.Ref)
	}
	for _, o := range circle {
		env.Hub.WaitGone(t, o.Ref)
		r.exists(o, false)
	}
}
