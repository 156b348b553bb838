package delivery_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestASecondObjectCannotTakeAField(t *testing.T) {
	inEachMode(t, func(r rig) {
		holder := r.deliver(strings.Repeat("long.", 40)+"one", configMap("c", "a: first"), "deletionPolicy: Orphan")
		second := r.ask("second", configMap("c", "a: second"))
		r.wait(second, keys.Synced, "False", "FieldHeld", holder.Name, "data.a")
		writes := len(r.written())
		r.touch(second)
		r.wrote(writes)

		r.remove(second)
		r.has(holder, "data.a", "first")

		third := r.ask("third", configMap("c", "a: third"))
		r.wait(third, keys.Synced, "False", "FieldHeld")
		r.remove(holder)
		r.converged(third)
		r.has(third, "data.a", "third")
	})
}

func TestObjectsShareSeparateFields(t *testing.T) {
	const (
		labeler = `{apiVersion: v1, kind: Service, metadata: {name: s, namespace: $NS, labels: {extra: here}}}`
		policy  = "managementPolicies: [Observe, Update]"
	)
	inEachMode(t, func(r rig) {
		guest := r.ask("guest", labeler, policy)
		r.wait(guest, keys.Healthy, "False", "does not exist")
		r.wrote(0)

		owner := r.deliver("owner", normalised["service"])
		r.converged(guest)
		r.has(owner, "metadata.labels.extra", "here")
		r.remove(guest)
		r.equal("the owner's drift", r.driftOf(r.touch(owner)), []objectv1.Drift{})

		r.deliver("guest", labeler, policy)
		r.remove(owner)
		r.exists(owner, false)
		r.wait(guest, keys.Ready, "False")
	})
}

// adoptions returns the names of the case's Objects that have the Event.
func (r rig) adoptions() (names []string) {
	for _, e := range env.Hub.List(r, testenv.Event, "") {
		if name, ours := strings.CutPrefix(e.Str("involvedObject.name"), r.ns+"-"); ours && e.Str("reason") == "Adopted" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func TestAnExistingResourceIsAdoptedWithAnEvent(t *testing.T) {
	inEachMode(t, func(r rig) {
		r.deliver("new", configMap("new", "a: ours"))
		for name, value := range map[string]string{"same": "ours", "other": "theirs"} {
			uid := cluster.Get(r, r.onSpoke(configMap(name, "kept: here, a: "+value))).GetUID()
			o := r.deliver(name, configMap(name, "a: ours"))
			r.has(o, "data", "map[a:ours kept:here]")
			r.has(o, "metadata.uid", uid)
		}
		testenv.Eventually(r, func() error {
			got := r.adoptions()
			return testenv.Expect(slices.Equal(got, []string{"other", "same"}), "the adoptions are %q", got)
		})
	})
}

func TestAnImmutableFieldStallsUnlessRecreationIsAsked(t *testing.T) {
	inEachMode(t, func(r rig) {
		for kind, change := range map[string][3]string{
			"Deployment":  {"app: web", "app: other", "spec.selector"},
			"StatefulSet": {"replicas: 0", "replicas: 0, serviceName: other", "spec.serviceName"},
		} {
			name, manifest := strings.ToLower(kind), workload(kind, "replicas: 0", "image: web:1")
			o := r.deliver(name, manifest)
			uid, changed := r.uid(o), strings.ReplaceAll(manifest, change[0], change[1])
			r.ask(name, changed)
			r.wait(o, keys.Synced, "False", "ImmutableField", change[2])

			// A manifest that is also invalid would leave nothing in the old one's place.
			r.ask(name, strings.ReplaceAll(changed, "replicas: 0", "replicas: -1"), recreate)
			r.wait(o, keys.Synced, "False", "ApplyRefused")
			r.has(o, "metadata.uid", uid)

			r.deliver(name, changed, recreate)
			r.equal("recreated", r.uid(o) != uid, true)
			r.equal("drift", r.driftOf(env.Hub.Get(r, o.Ref)), []objectv1.Drift{})
		}
	})
}

// ranOnce waits until a Job has run, and its time to live has removed it.
func (r rig) ranOnce(o object) {
	r.Helper()
	r.converged(o)
	cluster.WaitGone(r, o.resource)
	r.shows(o, "kind", "")
	r.converged(o)
	r.wait(o, keys.Healthy, "True")
}

func TestAFinishedJobRunsAgainOnlyWhenItChanges(t *testing.T) {
	inEachMode(t, func(r rig) {
		r.ranOnce(r.ask("a", expiringJob("j:1")))
		r.ranOnce(r.ask("a", expiringJob("j:1"), "deletionPolicy: Orphan"))
		r.wrote(1)
		r.ranOnce(r.ask("a", expiringJob("j:2")))
		r.wrote(2)
	})
}
