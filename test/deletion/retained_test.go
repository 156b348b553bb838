package deletion_test

import (
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestDataThatLeavesARenderIsRetainedUntilItIsWantedOrDecidedOn(t *testing.T) {
	inEachMode(t, "", func(r rig) {
		r.box(web("one"), item("data", volume("data", "")), item("plain", configMap("plain", "")))
		same := r.guard(r.volume("data"))
		claim := r.box(web("one"))
		r.retained("PersistentVolumeClaim LeftRender")
		cluster.WaitGone(r, r.configMap("plain"))
		env.Hub.WaitCondition(r, claim, "Retained", "True", "PersistentVolumeClaim "+r.ns+"/data on spoke "+r.spoke)

		r.box(web("one"), item("renamed", volume("data", "")), item("other", volume("other", "")))
		r.retained()
		env.Hub.Wait(r, claim, func(got testenv.Resource) error {
			return testenv.Expect(got.Condition("Retained").Status == "", "the condition stays")
		})
		same()

		r.box(web("one"), item("renamed", volume("data", "")))
		r.decide(r.retained("PersistentVolumeClaim LeftRender")[0], "Release")
		r.unmarked(r.volume("other"))

		// Deleting the claim does not name what it no longer renders.
		r.box(web("one"))
		record := r.retained("PersistentVolumeClaim LeftRender")[0]
		r.remove(claim)
		r.pruned(0)
		same()
		r.decide(record, "Delete")
		r.equal("existence", cluster.Exists(r, r.volume("data")), false)
	})
}

func TestDataIsRetainedWhenItsObjectTurnsToAnotherOrWouldRecreateIt(t *testing.T) {
	inEachMode(t, "", func(r rig) {
		r.healthy(r.object("o", "", volume("old", "")))
		same := r.guard(r.volume("old"))
		r.healthy(r.object("o", "", volume("new", "")))
		r.retained("PersistentVolumeClaim TargetChanged")

		sameNew := r.guard(r.volume("new"))
		object := r.object("o", "", strings.Replace(volume("new", ""), "ReadWriteOnce", "ReadWriteMany", 1), "updatePolicy: Recreate")
		env.Hub.WaitCondition(r, object, "Synced", "False", "it is not recreated, since it is a volume claim")
		sameNew()
		r.remove(object)
		r.equal("existence of what was deleted by name", cluster.Exists(r, r.volume("new")), false)
		same()
	})
}

func TestAnObjectsAnnotationsStayWithTheTargetThatTheyWereAbout(t *testing.T) {
	inEachMode(t, "", func(r rig) {
		same := r.guard(r.onSpoke(configMap("adopted", "")))
		r.healthy(r.object("o", "", configMap("adopted", "")))
		r.healthy(r.object("o", "annotations: {fleet.axle.dev/own: 'true', fleet.axle.dev/holds-data: 'true'}", configMap("marked", "")))
		r.healthy(r.object("o", "", volume("data", "")))
		r.healthy(r.object("o", "annotations: {fleet.axle.dev/holds-data: 'false'}", volume("scratch", "")))
		r.healthy(r.object("o", "", configMap("last", "")))
		cluster.WaitGone(r, r.volume("scratch"))
		r.retained("ConfigMap TargetChanged", "PersistentVolumeClaim TargetChanged")
		same()
		r.unmarked(r.configMap("adopted"))
	})
}

func TestDeletingAComposedObjectNamesNoData(t *testing.T) {
	inEachMode(t, "", func(r rig) {
		r.box(item("data", volume("data", "")))
		same, object := r.guard(r.volume("data")), r.composed(testenv.Object)[0]
		env.Hub.Delete(r, object.Ref())
		env.Hub.Wait(r, object.Ref(), func(got testenv.Resource) error {
			return testenv.Expect(got.GetUID() != object.GetUID(), "it has not been made again")
		})
		r.healthy(object.Ref())
		r.retained()
		same()
	})
}

func TestDeletingANamespaceOfTheHubRetainsData(t *testing.T) {
	inEachMode(t, "", func(r rig) {
		claim := r.box(web("one"), item("data", volume("data", "")))
		same := r.guard(r.volume("data"))
		env.Hub.Delete(r, testenv.Namespace.Named(r.ns))
		r.remove(claim) // as the namespace controller does
		r.retained("PersistentVolumeClaim NamespaceDeleted")
		r.pruned(0)
		r.equal("existence of the rest", cluster.Exists(r, r.configMap("web")), false)
		same()
	})
}

func TestACopyThatMovesLeavesItsDataRetained(t *testing.T) {
	inEachMode(t, "", func(r rig) {
		r.environment("", spokes...)
		place := func(spoke string) {
			claim := r.onHub(`{apiVersion: $GROUP/v1, kind: Box, metadata: {namespace: $NS, name: box}, spec: {items: [` + item("data", volume("data-$SPOKE", "")) + `],
  placement: {statefulMoves: Allow, selector: {matchLabels: {mode: ` + spoke + `}}}}}`)
			env.Hub.WaitField(r, claim, "status.placement.spokes", []string{spoke})
			r.healthy(claim)
		}
		place(r.spoke)
		same := r.guard(r.volume("data-" + r.spoke))
		place(map[string]string{push: watched, watched: pull, pull: push}[r.spoke])
		record := r.retained("PersistentVolumeClaim Moved")[0]
		r.equal("the spoke", env.Hub.Get(r, record).Str("spec.spoke"), r.spoke)
		same()
	})
}

func TestANamespaceHoldsDataOnlyByContentsThatStay(t *testing.T) {
	inEachMode(t, "", func(r rig) {
		namespace := func(name string) string {
			return item(name, `{apiVersion: v1, kind: Namespace, metadata: {name: $NS-`+name+`}}`)
		}
		in := func(name, manifest string) string { return strings.Replace(manifest, "$NS", "$NS-"+name, 1) }
		r.box(web("one"), namespace("empty"), item("goes", in("empty", configMap("c", ""))), namespace("full"), item("data", in("full", volume("data", ""))))
		same := r.guard(volumeKind.In(r.ns+"-full", "data"))
		r.box(web("one"))
		records := r.retained("Namespace LeftRender", "PersistentVolumeClaim LeftRender")
		testenv.Eventually(r, func() error {
			return testenv.Expect(uid(testenv.Namespace.Named(r.ns+"-empty")) == "", "the empty one stays")
		})

		// Confirming the namespace does not confirm the volume.
		env.Hub.Patch(r, records[0], "spec: {action: Delete}")
		env.Hub.WaitCondition(r, records[0], "Synced", "False", "which is retained")
		same()
		r.decide(records[1], "Delete")
		testenv.Eventually(r, func() error {
			return testenv.Expect(uid(testenv.Namespace.Named(r.ns+"-full")) == "", "the emptied one stays")
		})
	})
}

func TestACustomResourceHoldsDataByItsVolumesOrItsAnnotation(t *testing.T) {
	inEachMode(t, "", func(r rig) {
		store := func(name string) string {
			return item(name, `{apiVersion: $GROUP/v1, kind: Store, metadata: {namespace: $NS, name: `+name+`}}`)
		}
		annotated := func(manifest, value string) string {
			return strings.Replace(manifest, "metadata: {", "metadata: {annotations: {fleet.axle.dev/holds-data: '"+value+"'}, ", 1)
		}
		r.box(web("one"), store("full"), store("empty"), item("marked", annotated(configMap("marked", ""), "true")), item("scratch", annotated(volume("scratch", ""), "false")))
		owner := `ownerReferences: [{apiVersion: $GROUP/v1, kind: Store, name: full, uid: ` + uid(storeKind.In(r.ns, "full")) + `}], `
		r.onSpoke(strings.Replace(volume("owned", ""), "metadata: {", "metadata: {"+owner, 1))
		same := r.guard(storeKind.In(r.ns, "full"), r.configMap("marked"))
		r.box(web("one"))
		r.pruned(1)
		r.retained("Store LeftRender", "ConfigMap LeftRender")
		r.equal("the UIDs of the others", uid(storeKind.In(r.ns, "empty"))+uid(r.volume("scratch")), "")
		same()
	})
}

func TestANestedCompositeWithDataIsRetainedWhole(t *testing.T) {
	inEachMode(t, "", func(r rig) {
		database := inner("database", item("data", volume("data", "")), item("password", configMap("password", "")))
		r.box(web("one"), database)
		same := r.guard(r.volume("data"), r.configMap("password"))
		r.box(web("one"))
		r.retained("XBox LeftRender")
		r.box(web("one"), database)
		r.retained()
		same()

		r.box(web("one"))
		r.decide(r.retained("XBox LeftRender")[0], "Delete")
		r.equal("the UIDs", uid(r.volume("data"))+uid(r.configMap("password")), "")
		r.retained()
	})
}

func TestAProvidersResourceOnTheHubIsRetained(t *testing.T) {
	t.Parallel()
	r := newRig(t, push, "")
	bucket, ref := `{apiVersion: $GROUP/v1, kind: Store, metadata: {namespace: $NS, name: bucket, `+named("bucket")+`}, spec: {forProvider: {}}}`, storeKind.In(r.ns, "bucket")
	r.ask("box", web("one"), bucket)
	was := env.Hub.WaitExists(r, ref).GetUID()
	r.box(web("one"))
	r.retained("Store LeftRender")
	env.Hub.WaitField(r, ref, "metadata.ownerReferences", "")

	r.ask("box", web("one"), bucket)
	r.retained()
	r.equal("the UID", env.Hub.WaitField(r, ref, "metadata.ownerReferences[0].kind", "XBox").GetUID(), was)

	r.box(web("one"))
	record := r.retained("Store LeftRender")[0]
	env.Hub.WaitField(r, ref, "metadata.ownerReferences", "")
	const external = "annotations: {crossplane.io/external-name: $NS}"
	env.Hub.Patch(r, ref, r.expand("metadata: {"+external+"}"))
	twin := r.onHub(`{apiVersion: $GROUP/v1, kind: Store, metadata: {namespace: $NS, name: twin, ` + external + `}}`)
	env.Hub.Patch(r, record, "spec: {action: Delete}")
	env.Hub.WaitCondition(r, record, "Synced", "False", "Store twin stands for the same external resource")
	r.remove(twin)
	env.Hub.WaitGone(r, record)
	r.equal("existence", env.Hub.Exists(r, ref), false)
}

func TestAnEnvironmentThatDeletesDataRetainsNothing(t *testing.T) {
	inEachMode(t, "dataPolicy: Delete", func(r rig) {
		r.box(web("one"), item("data", volume("data", "")))
		r.box(web("one"))
		r.pruned(1)
		r.equal("existence", cluster.Exists(r, r.volume("data")), false)
		r.retained()
	})
}
