package delivery_test

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// edit changes a resource on the spoke as someone with that field manager. Lists merge by key.
func (r rig) edit(o object, manager, patch string) {
	r.Helper()
	live := cluster.Get(r, o.resource)
	err := cluster.Client.Patch(r.Context(), live.Unstructured, client.RawPatch("application/strategic-merge-patch+json", []byte(patch)), client.FieldOwner(manager))
	if err != nil {
		r.Fatal(err)
	}
}

func container(fields string) string {
	return `{"spec": {"template": {"spec": {"containers": [{"name": "web", ` + fields + `}]}}}}`
}

func TestAnEditIsRepairedAndRecorded(t *testing.T) {
	inEachMode(t, func(r rig) {
		const path = "spec.template.spec.containers[0].image"
		o := r.deliver("a", deployment("replicas: 0", "image: web:1"))
		r.edit(o, "a-person", container(`"image": "web:2"`))

		drift := r.waitDrift(o, path)
		r.equal("drift", drift, []objectv1.Drift{{Path: path, Wanted: "web:1", Found: "web:2", Manager: "a-person"}})
		r.equal("the drift has a time", drift[0].Time.IsZero(), false)
		r.converged(o)
		r.has(o, path, "web:1")
		r.equal("drift after the repair", r.driftOf(r.touch(o)), drift)
		r.wrote(2)
	})
}

func TestARemovedFieldAndADeletedResourceComeBack(t *testing.T) {
	inEachMode(t, func(r rig) {
		o := r.deliver("a", configMap("c", `a: "1.10", b: ""`))
		for _, patch := range []string{`{a: null}`, `{b: null}`, `{a: "1.1"}`} {
			cluster.Patch(r, o.resource, "data: "+patch)
			cluster.WaitField(r, o.resource, "data", "map[a:1.10 b:]")
		}
		cluster.Delete(r, o.resource)
		r.waitDrift(o, ".")
		r.converged(o)
		r.has(o, "data.a", "1.10")
	})
}

func TestDefaultsAdditionsAndNormalisedValuesAreNotDrift(t *testing.T) {
	inEachMode(t, func(r rig) {
		objects := map[string]object{}
		for name, manifest := range normalised {
			objects[name] = r.ask(name, manifest)
		}
		r.converged(objects["deployment"])
		r.edit(objects["deployment"], "an-injector", container(`"env": [{"name": "ADDED", "value": "1"}]`))
		for _, o := range objects {
			r.converged(o)
			cluster.Patch(r, o.resource, "metadata: {annotations: {added: here}}")
		}
		for name, o := range objects {
			r.equal("drift of the "+name, r.driftOf(r.shows(o, "metadata.annotations.added", "here")), []objectv1.Drift{})
		}
		r.wrote(len(normalised) - 1)
		r.equal("writes of the ClusterRole", len(r.writes("/clusterroles/"+r.ns)), 1)
	})
}

func TestReportShowsDriftLeavesItAndDeliversChanges(t *testing.T) {
	inEachMode(t, func(r rig) {
		o := r.deliver("a", configMap("c", "a: one"), reportOnly)
		cluster.Patch(r, o.resource, "data: {a: edited}")
		r.wait(o, keys.Drifted, "True", "data.a")
		r.equal("drift", r.driftOf(r.touch(o)), []objectv1.Drift{{Path: "data.a", Wanted: "one", Found: "edited", Manager: testenv.FieldManager}})
		cluster.Patch(r, o.resource, "data: {a: one}")
		r.converged(o)

		// A replace takes our label and mark along.
		live := cluster.Get(r, o.resource)
		live.SetLabels(nil)
		live.SetAnnotations(nil)
		live.Object["data"] = map[string]any{"a": "replaced"}
		r.equal("update", cluster.Client.Update(r.Context(), live.Unstructured), nil)
		r.wait(o, keys.Drifted, "True")
		r.touch(o)
		r.wrote(1)

		r.deliver("a", configMap("c", "a: two"), reportOnly)
		r.has(o, "data.a", "two")
		cluster.Delete(r, o.resource)
		r.wait(o, keys.Drifted, "True")
		r.wait(o, keys.Healthy, "False", "deleted")
		r.exists(o, false)

		r.deliver("a", configMap("c", "a: two"))
		r.has(o, "data.a", "two")
	})
}

func TestIgnoredFieldsKeepWhatOthersMadeOfThem(t *testing.T) {
	const ignore = `drift: {ignore: [spec.minReadySeconds, "spec.template.spec.containers[*].args[1]", spec.revisionHistoryLimit]}`
	manifest := func(n int) string {
		return deployment(fmt.Sprintf("replicas: 0, minReadySeconds: %d, revisionHistoryLimit: %[1]d", n), fmt.Sprintf("image: 'web:%d', args: [run%[1]d, fast]", n))
	}
	inEachMode(t, func(r rig) {
		o := r.deliver("a", manifest(1), ignore)
		r.edit(o, "a-tuner", strings.Replace(container(`"args": ["run1", "slow"]`), `"template"`, `"minReadySeconds": 9, "template"`, 1))
		r.equal("drift", r.driftOf(r.touch(o)), []objectv1.Drift{})

		for n := 2; n <= 3; n++ {
			r.deliver("a", manifest(n), ignore)
			r.has(o, "spec.minReadySeconds", 9)
			r.has(o, "spec.template.spec.containers[0].args", fmt.Sprintf("[run%d slow]", n))
			r.has(o, "spec.revisionHistoryLimit", n)
		}
		r.deliver("a", manifest(3))
		r.has(o, "spec.minReadySeconds", 3)
		r.has(o, "spec.template.spec.containers[0].args", "[run3 fast]")
	})
}

func TestAnAutoscaledWorkloadKeepsItsReplicas(t *testing.T) {
	inEachMode(t, func(r rig) {
		o := r.deliver("a", deployment("replicas: 2, paused: true", "image: web:1"))
		scaler := r.onSpoke(autoscaler)
		r.deliver("a", deployment("paused: true", "image: web:2"))
		r.has(o, "spec.replicas", 2)

		cluster.Patch(r, o.resource, "spec: {replicas: 5}", client.FieldOwner("kube-controller-manager"))
		r.deliver("a", deployment("replicas: 3, paused: true", "image: web:3"))
		r.equal("drift", r.driftOf(r.touch(o)), []objectv1.Drift{})
		r.has(o, "spec.replicas", 5)
		r.has(o, "spec.template.spec.containers[0].image", "web:3")

		cluster.Delete(r, scaler)
		cluster.WaitField(r, o.resource, "spec.replicas", 3)
	})
}

func TestAControllerThatFightsIsNamedAndBackedOffFrom(t *testing.T) {
	inEachMode(t, func(r rig) {
		o := r.deliver("a", configMap("c", "a: ours"))
		for range 7 {
			cluster.WaitField(r, o.resource, "data.a", "ours")
			r.edit(o, "rival", `{"data": {"a": "theirs"}}`)
		}
		r.wait(o, keys.Synced, "False", "FieldContested", "rival", "data.a")
		// Only a repair that is put off leaves drift to be seen.
		testenv.Eventually(r, func() error {
			r.edit(o, "rival", `{"data": {"a": "theirs"}}`)
			return testenv.Expect(env.Hub.Get(r, o.Ref).Condition(keys.Drifted).Status == "True", "every repair is made at once")
		})
		r.deliver("a", configMap("c", "a: ours"), "drift: {ignore: [data.a]}")
	})
}
