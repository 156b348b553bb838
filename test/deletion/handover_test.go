package deletion_test

import (
	"fmt"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestARenamedEntryHandsItsResourcesOver(t *testing.T) {
	inEachMode(t, "", func(r rig) {
		claim := r.box(item("a", volume("data", "version: one, dropped: here")), item("b", configMap("c", "same: value")))
		same := r.guard(r.volume("data"), r.configMap("c"))
		r.box(item("x", volume("data", "version: two")), item("z", configMap("c", "same: value")))
		r.pruned(2)
		same()
		r.equal("the labels", cluster.Get(r, r.volume("data")).Str("metadata.labels"), "map[axle.dev/managed:true version:two]")
		r.retained()

		// The new holders know who made them.
		r.remove(claim)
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
		r.box(list("a", "b", "c")...)
		same := r.guard(r.volume("a"), r.volume("b"), r.volume("c"))
		r.box(list("c", "b")...)
		r.pruned(2)
		r.box(list("b", "c")...)
		r.pruned(2)
		same()
		record := r.retained("PersistentVolumeClaim TargetChanged")[0]
		r.equal("what is retained", env.Hub.Get(r, record).Str("spec.resource.name"), "a")
	})
}

func TestResourcesMoveBetweenNestedComposites(t *testing.T) {
	inEachMode(t, "", func(r rig) {
		r.box(inner("first", web("one"), item("c", configMap("c", "in: first"))), inner("old", item("data", volume("data", "in: old"))))
		same := r.guard(r.configMap("c"), r.volume("data"))
		r.box(inner("first", web("one")), inner("new", item("c", configMap("c", "in: new")), item("data", volume("data", "in: new"))))
		r.pruned(3)
		same()
		r.retained()
	})
}

func TestAVanishedHolderIsReplaced(t *testing.T) {
	inEachMode(t, "", func(r rig) {
		ghost := r.object("ghost", "", configMap("c", "text: old, dropped: here"))
		r.healthy(ghost)
		same := r.guard(r.configMap("c"))
		// A paused Object gets no finalizer back, and so goes as one does that a restore lacks.
		env.Hub.Patch(r, ghost, "metadata: {annotations: {crossplane.io/paused: 'true'}, finalizers: null}")
		r.remove(ghost)

		heir := r.object("heir", "", configMap("c", "text: new"))
		r.healthy(heir)
		same()
		r.equal("the data", cluster.Get(r, r.configMap("c")).Str("data"), "map[text:new]")
		r.remove(heir)
		r.equal("existence", cluster.Exists(r, r.configMap("c")), false)
	})
}

func TestAResourceOnTheHubPassesBetweenComposites(t *testing.T) {
	t.Parallel()
	r := newRig(t, push, "")
	settings := `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NS, name: settings, ` + named("settings") + `}}`
	r.box(settings, inner("inner", web("one")))
	was := env.Hub.Get(r, r.configMap("settings")).GetUID()
	r.box(inner("inner", web("one"), settings))
	env.Hub.Wait(r, r.configMap("settings"), func(got testenv.Resource) error {
		owner := env.Hub.Get(r, testenv.KindOf(group+"/v1", "XBox").Named(got.Str("metadata.ownerReferences[0].name")))
		return testenv.Expect(owner.Len("metadata.ownerReferences") == 1, "the outer composite still controls it")
	})
	r.equal("the UID", env.Hub.Get(r, r.configMap("settings")).GetUID(), was)
}
