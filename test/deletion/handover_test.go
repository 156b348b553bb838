package deletion_test

import (
	"fmt"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestARenamedEntryHandsItsResourcesOver(t *testing.T) {
	inEachMode(t, "", func(r rig) {
		claim := r.deliverBox(item("a", volume("data", "version: one, dropped: here")), item("b", configMap("c", "same: value")))
		same := recordUIDs(r, r.volume("data"), r.configMap("c"))
		r.deliverBox(item("x", volume("data", "version: two")), item("z", configMap("c", "same: value")))
		r.waitPruned(2)
		same()
		equal(r, "the labels", cluster.Get(r, r.volume("data")).Str("metadata.labels"), "map[axle.dev/managed:true version:two]")
		r.waitRetained()

		// The new holders know who made them.
		remove(r, claim)
		cluster.WaitGone(r, r.volume("data"))
		cluster.WaitGone(r, r.configMap("c"))
	})
}

func TestAListThatShiftsLetsGoOnlyOfWhatLeftIt(t *testing.T) {
	list := func(names ...string) (items []string) {
		for i, name := range names {
			items = append(items, item(fmt.Sprint("volume-", i), volume(name, fmt.Sprintf("position: p%d", i))))
		}
		return items
	}
	inEachMode(t, "", func(r rig) {
		r.deliverBox(list("a", "b", "c")...)
		same := recordUIDs(r, r.volume("a"), r.volume("b"), r.volume("c"))
		r.deliverBox(list("c", "b")...)
		r.waitPruned(2)
		r.deliverBox(list("b", "c")...)
		r.waitPruned(2)
		same()
		record := r.waitRetained("PersistentVolumeClaim TargetChanged")[0]
		equal(r, "what is retained", env.Hub.Get(r, record).Str("spec.resource.name"), "a")
	})
}

func TestResourcesMoveBetweenNestedComposites(t *testing.T) {
	inEachMode(t, "", func(r rig) {
		r.deliverBox(inner("first", web("one"), item("c", configMap("c", "in: first"))), inner("old", item("data", volume("data", "in: old"))))
		same := recordUIDs(r, r.configMap("c"), r.volume("data"))
		r.deliverBox(inner("first", web("one")), inner("new", item("c", configMap("c", "in: new")), item("data", volume("data", "in: new"))))
		r.waitPruned(3)
		same()
		r.waitRetained()
	})
}

func TestAVanishedHolderIsReplaced(t *testing.T) {
	onEachSpoke(t, func(r rig) {
		ghost := r.applyObject("ghost", "", configMap("c", "text: old, dropped: here"))
		waitHealthy(r, ghost)
		same := recordUIDs(r, r.configMap("c"))
		// A paused Object gets no finalizer back, and so goes as one does that a restore lacks.
		env.Hub.Patch(r, ghost, "metadata: {annotations: {crossplane.io/paused: 'true'}, finalizers: null}")
		remove(r, ghost)

		heir := r.applyObject("heir", "", configMap("c", "text: new"))
		waitHealthy(r, heir)
		same()
		equal(r, "the data", cluster.Get(r, r.configMap("c")).Str("data"), "map[text:new]")
		remove(r, heir)
		equal(r, "existence", cluster.Exists(r, r.configMap("c")), false)
	})
}

func TestAResourceOnTheHubPassesBetweenComposites(t *testing.T) {
	t.Parallel()
	r := newRig(t, push, "")
	settings := `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NS, name: settings, ` + named("settings") + `}}`
	r.deliverBox(settings, inner("inner", web("one")))
	was := env.Hub.Get(r, r.configMap("settings")).GetUID()
	r.deliverBox(inner("inner", web("one"), settings))
	env.Hub.Wait(r, r.configMap("settings"), func(got testenv.Resource) error {
		owner := env.Hub.Get(r, testenv.KindOf(group+"/v1", "XBox").Named(got.Str("metadata.ownerReferences[0].name")))
		return testenv.Expect(owner.Len("metadata.ownerReferences") == 1, "the outer composite still controls it")
	})
	equal(r, "the UID", env.Hub.Get(r, r.configMap("settings")).GetUID(), was)
}
