package deletion_test

import (
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestDataThatLeavesARenderIsRetainedUntilItIsWantedOrDecidedOn(t *testing.T) {
	inEachMode(t, "", func(r rig) {
		r.deliverBox(web("one"), item("data", volume("data", "")), item("plain", configMap("plain", "")))
		same := recordUIDs(r, r.volume("data"))
		claim := r.deliverBox(web("one"))
		r.waitRetained("PersistentVolumeClaim LeftRender")
		cluster.WaitGone(r, r.configMap("plain"))
		env.Hub.WaitCondition(r, claim, "Retained", "True", "PersistentVolumeClaim "+r.ns+"/data on spoke "+r.spoke)

		r.deliverBox(web("one"), item("renamed", volume("data", "")), item("other", volume("other", "")))
		r.waitRetained()
		env.Hub.Wait(r, claim, func(got testenv.Resource) error {
			return testenv.Expect(got.Condition("Retained").Status == "", "the condition stays")
		})
		same()

		r.deliverBox(web("one"), item("renamed", volume("data", "")))
		applyAction(r, r.waitRetained("PersistentVolumeClaim LeftRender")[0], "Release")
		expectUnmarked(r, r.volume("other"))

		// Deleting the claim does not name what it no longer renders.
		r.deliverBox(web("one"))
		record := r.waitRetained("PersistentVolumeClaim LeftRender")[0]
		remove(r, claim)
		r.waitPruned(0)
		same()
		applyAction(r, record, "Delete")
		equal(r, "existence", cluster.Exists(r, r.volume("data")), false)
	})
}

func TestDataIsRetainedWhenItsObjectTurnsToAnotherOrWouldRecreateIt(t *testing.T) {
	onEachSpoke(t, func(r rig) {
		waitHealthy(r, r.applyObject("o", "", volume("old", "")))
		same := recordUIDs(r, r.volume("old"))
		waitHealthy(r, r.applyObject("o", "", volume("new", "")))
		r.waitRetained("PersistentVolumeClaim TargetChanged")

		sameNew := recordUIDs(r, r.volume("new"))
		object := r.applyObject("o", "", strings.Replace(volume("new", ""), "ReadWriteOnce", "ReadWriteMany", 1), "updatePolicy: Recreate")
		env.Hub.WaitCondition(r, object, "Synced", "False", "it is not recreated, since it is a volume claim")
		sameNew()
		remove(r, object)
		equal(r, "existence of what was deleted by name", cluster.Exists(r, r.volume("new")), false)
		same()
	})
}

func TestAnObjectsAnnotationsStayWithTheTargetThatTheyWereAbout(t *testing.T) {
	onEachSpoke(t, func(r rig) {
		same := recordUIDs(r, r.onSpoke(configMap("adopted", "")))
		waitHealthy(r, r.applyObject("o", "", configMap("adopted", "")))
		waitHealthy(r, r.applyObject("o", "annotations: {fleet.axle.dev/own: 'true', fleet.axle.dev/holds-data: 'true'}", configMap("marked", "")))
		waitHealthy(r, r.applyObject("o", "", volume("data", "")))
		waitHealthy(r, r.applyObject("o", "annotations: {fleet.axle.dev/holds-data: 'false'}", volume("scratch", "")))
		waitHealthy(r, r.applyObject("o", "", configMap("last", "")))
		cluster.WaitGone(r, r.volume("scratch"))
		r.waitRetained("ConfigMap TargetChanged", "PersistentVolumeClaim TargetChanged")
		same()
		expectUnmarked(r, r.configMap("adopted"))
	})
}

func TestDeletingAComposedObjectNamesNoData(t *testing.T) {
	inEachMode(t, "", func(r rig) {
		r.deliverBox(item("data", volume("data", "")))
		same, object := recordUIDs(r, r.volume("data")), r.composed(testenv.Object)[0]
		env.Hub.Delete(r, object.Ref())
		env.Hub.Wait(r, object.Ref(), func(got testenv.Resource) error {
			return testenv.Expect(got.GetUID() != object.GetUID(), "it has not been made again")
		})
		waitHealthy(r, object.Ref())
		r.waitRetained()
		same()
	})
}

func TestDeletingANamespaceOfTheHubRetainsData(t *testing.T) {
	inEachMode(t, "", func(r rig) {
		claim := r.deliverBox(web("one"), item("data", volume("data", "")))
		same := recordUIDs(r, r.volume("data"))
		env.Hub.Delete(r, testenv.Namespace.Named(r.ns))
		remove(r, claim) // as the namespace controller does
		r.waitRetained("PersistentVolumeClaim NamespaceDeleted")
		r.waitPruned(0)
		equal(r, "existence of the rest", cluster.Exists(r, r.configMap("web")), false)
		same()
	})
}

func TestACopyThatMovesLeavesItsDataRetained(t *testing.T) {
	inEachMode(t, "", func(r rig) {
		r.applyEnvironment("", spokes...)
		place := func(spoke string) {
			claim := r.onHub(`{apiVersion: $GROUP/v1, kind: Box, metadata: {namespace: $NS, name: box}, spec: {items: [` + item("data", volume("data-$SPOKE", "")) + `],
  placement: {statefulMoves: Allow, selector: {matchLabels: {mode: ` + spoke + `}}}}}`)
			env.Hub.WaitField(r, claim, "status.placement.spokes", []string{spoke})
			waitHealthy(r, claim)
		}
		place(r.spoke)
		same := recordUIDs(r, r.volume("data-"+r.spoke))
		place(map[string]string{push: watched, watched: pull, pull: push}[r.spoke])
		record := r.waitRetained("PersistentVolumeClaim Moved")[0]
		equal(r, "the spoke", env.Hub.Get(r, record).Str("spec.spoke"), r.spoke)
		same()
	})
}

func TestANamespaceHoldsDataOnlyByContentsThatStay(t *testing.T) {
	inEachMode(t, "", func(r rig) {
		namespace := func(name string) string {
			return item(name, `{apiVersion: v1, kind: Namespace, metadata: {name: $NS-`+name+`}}`)
		}
		in := func(name, manifest string) string { return strings.Replace(manifest, "$NS", "$NS-"+name, 1) }
		r.deliverBox(web("one"), namespace("empty"), item("goes", in("empty", configMap("c", ""))), namespace("full"), item("data", in("full", volume("data", ""))))
		same := recordUIDs(r, volumeKind.In(r.ns+"-full", "data"))
		r.deliverBox(web("one"))
		records := r.waitRetained("Namespace LeftRender", "PersistentVolumeClaim LeftRender")
		testenv.Eventually(r, func() error {
			return testenv.Expect(uid(testenv.Namespace.Named(r.ns+"-empty")) == "", "the empty one stays")
		})

		// Confirming the namespace does not confirm the volume.
		env.Hub.Patch(r, records[0], "spec: {action: Delete}")
		env.Hub.WaitCondition(r, records[0], "Synced", "False", "which is retained")
		same()
		applyAction(r, records[1], "Delete")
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
		r.deliverBox(web("one"), store("full"), store("empty"), item("marked", annotated(configMap("marked", ""), "true")), item("scratch", annotated(volume("scratch", ""), "false")))
		owner := `ownerReferences: [{apiVersion: $GROUP/v1, kind: Store, name: full, uid: ` + uid(storeKind.In(r.ns, "full")) + `}], `
		r.onSpoke(strings.Replace(volume("owned", ""), "metadata: {", "metadata: {"+owner, 1))
		same := recordUIDs(r, storeKind.In(r.ns, "full"), r.configMap("marked"))
		r.deliverBox(web("one"))
		r.waitPruned(1)
		r.waitRetained("Store LeftRender", "ConfigMap LeftRender")
		equal(r, "the UIDs of the others", uid(storeKind.In(r.ns, "empty"))+uid(r.volume("scratch")), "")
		same()
	})
}

func TestANestedCompositeWithDataIsRetainedWhole(t *testing.T) {
	inEachMode(t, "", func(r rig) {
		database := inner("database", item("data", volume("data", "")), item("password", configMap("password", "")))
		r.deliverBox(web("one"), database)
		same := recordUIDs(r, r.volume("data"), r.configMap("password"))
		r.deliverBox(web("one"))
		r.waitRetained("XBox LeftRender")
		r.deliverBox(web("one"), database)
		r.waitRetained()
		same()

		r.deliverBox(web("one"))
		applyAction(r, r.waitRetained("XBox LeftRender")[0], "Delete")
		equal(r, "the UIDs", uid(r.volume("data"))+uid(r.configMap("password")), "")
		r.waitRetained()
	})
}

func TestAProvidersResourceOnTheHubIsRetained(t *testing.T) {
	t.Parallel()
	r := newRig(t, push, "")
	bucket, ref := `{apiVersion: $GROUP/v1, kind: Store, metadata: {namespace: $NS, name: bucket, `+named("bucket")+`}, spec: {forProvider: {}}}`, storeKind.In(r.ns, "bucket")
	r.applyBox("box", web("one"), bucket)
	was := env.Hub.WaitExists(r, ref).GetUID()
	r.deliverBox(web("one"))
	r.waitRetained("Store LeftRender")
	env.Hub.WaitField(r, ref, "metadata.ownerReferences", "")

	r.applyBox("box", web("one"), bucket)
	r.waitRetained()
	equal(r, "the UID", env.Hub.WaitField(r, ref, "metadata.ownerReferences[0].kind", "XBox").GetUID(), was)

	r.deliverBox(web("one"))
	record := r.waitRetained("Store LeftRender")[0]
	env.Hub.WaitField(r, ref, "metadata.ownerReferences", "")
	const external = "annotations: {crossplane.io/external-name: $NS}"
	env.Hub.Patch(r, ref, r.expand("metadata: {"+external+"}"))
	twin := r.onHub(`{apiVersion: $GROUP/v1, kind: Store, metadata: {namespace: $NS, name: twin, ` + external + `}}`)
	env.Hub.Patch(r, record, "spec: {action: Delete}")
	env.Hub.WaitCondition(r, record, "Synced", "False", "Store twin stands for the same external resource")
	remove(r, twin)
	env.Hub.WaitGone(r, record)
	equal(r, "existence", env.Hub.Exists(r, ref), false)
}

func TestAnEnvironmentThatDeletesDataRetainsNothing(t *testing.T) {
	inEachMode(t, "dataPolicy: Delete", func(r rig) {
		r.deliverBox(web("one"), item("data", volume("data", "")))
		r.deliverBox(web("one"))
		r.waitPruned(1)
		equal(r, "existence", cluster.Exists(r, r.volume("data")), false)
		r.waitRetained()
	})
}
