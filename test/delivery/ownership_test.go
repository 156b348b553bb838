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
		second := r.apply("second", configMap("c", "a: second"))
		second.waitCondition(keys.Synced, "False", "FieldHeld", holder.Name, "data.a")
		writes := len(r.written())
		second.touch()
		r.wrote(writes)

		second.remove()
		holder.expectField("data.a", "first")

		third := r.apply("third", configMap("c", "a: third"))
		third.waitCondition(keys.Synced, "False", "FieldHeld")
		holder.remove()
		third.waitConverged()
		third.expectField("data.a", "third")
	})
}

func TestObjectsShareSeparateFields(t *testing.T) {
	const (
		labeler = `{apiVersion: v1, kind: Service, metadata: {name: s, namespace: $NS, labels: {extra: here}}}`
		policy  = "managementPolicies: [Observe, Update]"
	)
	inEachMode(t, func(r rig) {
		guest := r.apply("guest", labeler, policy)
		guest.waitCondition(keys.Healthy, "False", "does not exist")
		r.wrote(0)

		owner := r.deliver("owner", normalised["service"])
		guest.waitConverged()
		owner.expectField("metadata.labels.extra", "here")
		guest.remove()
		equal(r, "the owner's drift", driftOf(r, owner.touch()), []objectv1.Drift{})

		r.deliver("guest", labeler, policy)
		owner.remove()
		owner.expectExists(false)
		guest.waitCondition(keys.Ready, "False")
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
			o.expectField("data", "map[a:ours kept:here]")
			o.expectField("metadata.uid", uid)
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
			uid, changed := o.uid(), strings.ReplaceAll(manifest, change[0], change[1])
			r.apply(name, changed)
			o.waitCondition(keys.Synced, "False", "ImmutableField", change[2])

			// A manifest that is also invalid would leave nothing in the old one's place.
			r.apply(name, strings.ReplaceAll(changed, "replicas: 0", "replicas: -1"), recreate)
			o.waitCondition(keys.Synced, "False", "ApplyRefused")
			o.expectField("metadata.uid", uid)

			r.deliver(name, changed, recreate)
			equal(r, "recreated", o.uid() != uid, true)
			equal(r, "drift", driftOf(r, env.Hub.Get(r, o.Ref)), []objectv1.Drift{})
		}
	})
}

func TestAFinishedJobRunsAgainOnlyWhenItChanges(t *testing.T) {
	inEachMode(t, func(r rig) {
		r.apply("a", expiringJob("j:1")).waitJobExpired()
		r.apply("a", expiringJob("j:1"), "deletionPolicy: Orphan").waitJobExpired()
		r.wrote(1)
		r.apply("a", expiringJob("j:2")).waitJobExpired()
		r.wrote(2)
	})
}
