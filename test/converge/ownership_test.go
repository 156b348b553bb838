package converge_test

import (
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestASecondObjectCannotTakeAField(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		holder := strings.Repeat("long.", 50) + "one"
		ref := r.deliver(holder, configMap("c", "a: first"))
		r.set("second", configMap("c", "a: second"))
		r.wait("second", problem(converge.FieldHeld, holder, "data.a"))
		writes := r.writes()
		r.touch("second", ref)
		equal(t, "writes while it is held", r.writes(), writes)

		r.remove("second", converge.Delete, ref)
		r.has(ref, "data.a", "first")

		r.set("third", configMap("c", "a: third"))
		r.wait("third", problem(converge.FieldHeld))
		r.remove(holder, converge.Release, ref)
		r.wait("third", converged)
		r.has(ref, "data.a", "third")
	})
}

func TestObjectsShareSeparateFields(t *testing.T) {
	const labeler = `{apiVersion: v1, kind: Service, metadata: {name: s, namespace: $NS, labels: {extra: here}}}`
	inEachMode(t, func(t *testing.T, r *rig) {
		ref := r.set("guest", labeler, noCreate)
		r.wait("guest", health(converge.Missing))
		equal(t, "writes without the right to create", r.writes(), 0)

		r.deliver("owner", normalised["service"])
		r.wait("guest", converged)
		r.has(ref, "metadata.labels.extra", "here")
		r.remove("guest", converge.Delete, ref)
		r.has(ref, "metadata.labels.extra", "")
		equal(t, "the owner's drift", r.touch("owner", ref).Drift, nil)

		r.deliver("guest", labeler, noCreate)
		r.remove("owner", converge.Delete, ref)
		r.wait("guest", health(converge.Missing))
		equal(t, "exists", r.Exists(t, ref), false)
	})
}

func TestAnOwnerLeavesWhatASharedResourceCannotDoWithout(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		ref := r.deliver("first", normalised["service"])
		r.deliver("second", `{apiVersion: v1, kind: Service, metadata: {name: s, namespace: $NS, labels: {extra: here}}}`)
		r.remove("first", converge.Delete, ref)
		r.has(ref, "spec.ports[0].port", 80)
		r.remove("second", converge.Delete, ref)
		equal(t, "exists", r.Exists(t, ref), false)
	})
}

func TestEqualManifestsShareUntilTheLastGoes(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		names := []string{"a", "b", "c"}
		var ref testenv.Ref
		for _, value := range []string{"one", "two"} {
			for _, name := range names {
				ref = r.set(name, configMap("c", "k: "+value))
			}
			for _, name := range names {
				r.wait(name, converged, shows(value))
			}
		}
		uid := r.Patch(t, ref, "data: {k: edited}").GetUID()
		r.WaitField(t, ref, "data.k", "two")
		for _, name := range names {
			r.touch(name, ref)
		}
		r.remove("a", converge.Delete, ref)
		r.has(ref, "metadata.uid", uid)
		r.has(ref, "data.k", "two")

		r.set("b", "", retiring(converge.Delete, ref))
		r.set("c", "", retiring(converge.Delete, ref))
		r.wait("b", removed)
		r.wait("c", removed)
		equal(t, "exists", r.Exists(t, ref), false)
	})
}

func TestAnExistingResourceIsAdopted(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		for name, value := range map[string]string{"same": "ours", "other": "theirs"} {
			uid := r.Get(t, r.Apply(t, r.expand(configMap(name, "kept: here, a: "+value)))).GetUID()
			ref := r.deliver(name, configMap(name, "a: ours"))
			r.has(ref, "data", "map[a:ours kept:here]")
			r.has(ref, "metadata.uid", uid)
		}
		r.deliver("new", configMap("new", "a: ours"))
		r.locked(func() { equal(t, "adopted", r.adopted, map[string]bool{"same": true, "other": true, "new": false}) })
	})
}

func TestFieldsOfProviderKubernetesChangeHands(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		parse := func(name string) testenv.Resource {
			return testenv.Parse(t, r.expand(configMap(name, "a: one, unwanted: here, later: here")))[0]
		}
		applied, created := parse("applied"), parse("created")
		created.SetAnnotations(map[string]string{"kubectl.kubernetes.io/last-applied-configuration": "{}"})
		equal(t, "apply", r.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(applied.Unstructured), client.FieldOwner("provider-kubernetes/applied")), nil)
		equal(t, "create", r.Client.Create(t.Context(), created.Unstructured, client.FieldOwner("crossplane-kubernetes-provider")), nil)

		for name, uid := range map[string]any{"applied": applied.GetUID(), "created": created.GetUID()} {
			ref := r.deliver(name, configMap(name, "a: one, later: here"))
			r.has(ref, "data", "map[a:one later:here]")
			r.deliver(name, configMap(name, "a: one"))
			r.has(ref, "data", "map[a:one]")
			r.has(ref, "metadata.uid", uid)
			equal(t, "managers", r.Get(t, ref).Len("metadata.managedFields"), 1)
		}
	})
}

func TestWithoutUpdateAResourceIsCreatedAndLeftAlone(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		ref := r.deliver("a", configMap("c", "a: one, b: one"), noUpdate)
		r.Patch(t, ref, "data: {a: edited}")
		r.deliver("a", configMap("c", "a: two"), noUpdate)
		r.touch("a", ref)
		equal(t, "writes", r.writes(), 1)

		r.deliver("a", configMap("c", "a: two"))
		r.has(ref, "data", "map[a:two]")
	})
}

func TestAnObservedResourceIsWatchedBeforeItOrItsCRDExists(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		ref := r.set("a", widget("v1", ""), observeOnly)
		r.wait("a", problem(converge.WaitingForCRD))
		r.Apply(t, r.expand(widgets))
		r.wait("a", health(converge.Missing, "does not exist"))
		r.Apply(t, r.expand(widget("v1", "colour: red")))
		r.wait("a", converged, shows("red"))
		equal(t, "writes", r.writes(), 0)

		r.remove("a", converge.Delete, ref)
		equal(t, "what others made exists", r.Exists(t, ref), true)
		r.set("a", "", retiring(converge.Delete, ref), func(d *converge.Desired) { d.Retired[0].Own, d.Retired[0].Observed = true, true })
		r.wait("a", removed)
		equal(t, "what it owns exists", r.Exists(t, ref), false)
	})
}

func TestAnImmutableFieldStallsUnlessRecreationIsAsked(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		for kind, change := range map[string][3]string{
			"Deployment":  {"app: web", "app: other", "spec.selector"},
			"StatefulSet": {"replicas: 0", "replicas: 0, serviceName: other", "spec.serviceName"},
		} {
			manifest := workload(kind, "replicas: 0", "image: web:1")
			ref := r.deliver(kind, manifest)
			uid := r.Get(t, ref).GetUID()
			changed := strings.ReplaceAll(manifest, change[0], change[1])
			r.set(kind, changed)
			r.wait(kind, problem(converge.ImmutableField, change[2]))

			// A manifest that is also invalid would leave nothing in the old one's place.
			r.set(kind, strings.ReplaceAll(changed, "replicas: 0", "replicas: -1"), recreate)
			r.wait(kind, problem(converge.ApplyRefused))
			r.has(ref, "metadata.uid", uid)

			r.deliver(kind, changed, recreate)
			equal(t, "recreated", r.Get(t, ref).GetUID() != uid, true)
			equal(t, "drift", r.wait(kind).Drift, nil)
		}
	})
}

func job(spec, image string) string {
	return `{apiVersion: batch/v1, kind: Job, metadata: {name: j, namespace: $NS}, spec: {` + spec +
		`, template: {spec: {restartPolicy: Never, containers: [{name: j, image: "` + image + `"}]}}}}`
}

func TestAFinishedJobDoesNotRunAgain(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		gone := func(r converge.Report) bool { return r.Finished != "" && len(r.Live) == 0 }
		r.set("a", job("ttlSecondsAfterFinished: 0", "j:1"))
		first := r.wait("a", gone, converged, health(converge.Healthy))
		r.restart()
		r.wait("a", gone, converged, health(converge.Healthy))
		equal(t, "writes", r.writes(), 1)

		r.set("a", job("ttlSecondsAfterFinished: 0", "j:2"))
		equal(t, "the same run", r.wait("a", gone).Finished == first.Finished, false)
		equal(t, "writes", r.writes(), 2)
	})
}

func TestAJobComesBackOnlyIfItWasSeenNotToFinish(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		ref := r.deliver("a", job("ttlSecondsAfterFinished: 0", "j:broken"))
		r.wait("a", health(converge.Degraded, "j:broken"))
		r.Delete(t, ref)
		r.wait("a", driftAt("."), converged)
		r.WaitExists(t, ref)

		r.stop()
		r.Delete(t, ref)
		r.start()
		r.wait("a", converged, health(converge.Unknown, "not run again"))
		equal(t, "writes", r.writes(), 2)
	})
}
