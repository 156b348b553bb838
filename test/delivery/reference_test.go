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
		o := r.apply("a", configMap("c", "own: value"), references)
		o.waitCondition(keys.Synced, "False", "gate")
		r.onHub(configMap("gate", ""))
		o.waitCondition(keys.Synced, "False", "values")
		r.onHub(configMap("values", "other: field"))
		o.waitCondition(keys.Synced, "False", "data.same")
		r.onHub(configMap("values", "same: one"))
		o.waitCondition(keys.Synced, "False", r.ns+"-first")
		o.expectExists(false)

		first := r.deliver("first", configMap("first", "a: one"))
		o.waitConverged()
		o.expectField("data", "map[copied:one own:value same:one uid:"+first.uid()+"]")
		r.onHub(configMap("values", "same: two"))
		r.apply("first", configMap("first", "a: two"))
		cluster.WaitField(r, o.resource, "data", "map[copied:two own:value same:two uid:"+first.uid()+"]")
		equal(r, "the manifest", env.Hub.Get(r, o.Ref).Str("spec.forProvider.manifest.data"), "map[own:value]")
	})
}

func TestAReferenceCanNameTheResource(t *testing.T) {
	const references = `references: [{patchesFrom: {apiVersion: v1, kind: ConfigMap, namespace: $NS, name: values, fieldPath: data.name}, toFieldPath: metadata.name}]`
	inEachMode(t, func(r rig) {
		r.onHub(configMap("values", "name: one"))
		o := r.deliver("a", configMap("unused", ""), references)
		one, two := o, o
		one.resource.Name, two.resource.Name = "one", "two"
		o.expectExists(false)
		one.expectExists(true)

		values := r.onHub(configMap("values", "name: two"))
		cluster.WaitGone(r, one.resource)
		two.expectExists(true)

		// A reference that no longer resolves removes nothing, and does not hold up a deletion.
		env.Hub.Patch(r, values, "data: null")
		o.waitCondition(keys.Synced, "False", "data.name")
		two.expectExists(true)
		o.remove()
		two.expectExists(false)
	})
}

func TestDependantsAreDeletedFirst(t *testing.T) {
	inEachMode(t, func(r rig) {
		base := r.deliver("base", configMap("base", ""))
		dependant := r.deliver("dependant", configMap("dependant", ""), "references: [{dependsOn: {name: $NS-base}}]")
		cluster.Patch(r, dependant.resource, "metadata: {finalizers: [example.com/hold]}")
		env.Hub.Delete(r, base.Ref)
		base.waitCondition(keys.Synced, "False", dependant.Name)
		env.Hub.Delete(r, dependant.Ref)
		dependant.waitCondition(keys.Synced, "False", "example.com/hold")
		base.expectExists(true)

		cluster.Patch(r, dependant.resource, "metadata: {finalizers: null}")
		env.Hub.WaitGone(r, base.Ref)
		base.expectExists(false)
	})
}

func TestObjectsThatReferToEachOtherCanBeDeleted(t *testing.T) {
	t.Parallel()
	r := newRig(t, shared[alone])
	circle := []object{
		r.apply("a", configMap("a", ""), "references: [{dependsOn: {name: $NS-b}}]"),
		r.apply("b", configMap("b", ""), "references: [{dependsOn: {name: $NS-a}}]"),
		r.apply("self", configMap("self", ""), "references: [{dependsOn: {name: $NS-self}}]"),
	}
	for _, o := range circle {
		o.waitConverged()
	}
	for _, o := range circle {
		env.Hub.Delete(t, o.Ref)
	}
	for _, o := range circle {
		env.Hub.WaitGone(t, o.Ref)
		o.expectExists(false)
	}
}
