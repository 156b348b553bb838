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

func container(fields string) string {
	return `{"spec": {"template": {"spec": {"containers": [{"name": "web", ` + fields + `}]}}}}`
}

func TestAnEditIsRepairedAndRecorded(t *testing.T) {
	inEachMode(t, func(r rig) {
		const path = "spec.template.spec.containers[0].image"
		o := r.deliver("a", deployment("replicas: 0", "image: web:1"))
		o.edit("a-person", container(`"image": "web:2"`))

		drift := o.waitDrift(path)
		equal(r, "drift", drift, []objectv1.Drift{{Path: path, Wanted: "web:1", Found: "web:2", Manager: "a-person"}})
		equal(r, "the drift has a time", drift[0].Time.IsZero(), false)
		o.waitConverged()
		o.expectField(path, "web:1")
		equal(r, "drift after the repair", driftOf(r, o.touch()), drift)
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
		o.waitDrift(".")
		o.waitConverged()
		o.expectField("data.a", "1.10")
	})
}

func TestDefaultsAdditionsAndNormalisedValuesAreNotDrift(t *testing.T) {
	inEachMode(t, func(r rig) {
		objects := map[string]object{}
		for name, manifest := range normalised {
			objects[name] = r.apply(name, manifest)
		}
		objects["deployment"].waitConverged()
		objects["deployment"].edit("an-injector", container(`"env": [{"name": "ADDED", "value": "1"}]`))
		for _, o := range objects {
			o.waitConverged()
			cluster.Patch(r, o.resource, "metadata: {annotations: {added: here}}")
		}
		for name, o := range objects {
			equal(r, "drift of the "+name, driftOf(r, o.waitMirror("metadata.annotations.added", "here")), []objectv1.Drift{})
		}
		r.wrote(len(normalised) - 1)
		equal(r, "writes of the ClusterRole", len(r.writes("/clusterroles/"+r.ns)), 1)
	})
}

func TestReportShowsDriftLeavesItAndDeliversChanges(t *testing.T) {
	inEachMode(t, func(r rig) {
		o := r.deliver("a", configMap("c", "a: one"), reportOnly)
		cluster.Patch(r, o.resource, "data: {a: edited}")
		o.waitCondition(keys.Drifted, "True", "data.a")
		equal(r, "drift", driftOf(r, o.touch()), []objectv1.Drift{{Path: "data.a", Wanted: "one", Found: "edited", Manager: testenv.FieldManager}})
		cluster.Patch(r, o.resource, "data: {a: one}")
		o.waitConverged()

		// A replace takes our label and mark along.
		live := cluster.Get(r, o.resource)
		live.SetLabels(nil)
		live.SetAnnotations(nil)
		live.Object["data"] = map[string]any{"a": "replaced"}
		equal(r, "update", cluster.Client.Update(r.Context(), live.Unstructured), nil)
		o.waitCondition(keys.Drifted, "True")
		o.touch()
		r.wrote(1)

		r.deliver("a", configMap("c", "a: two"), reportOnly)
		o.expectField("data.a", "two")
		cluster.Delete(r, o.resource)
		o.waitCondition(keys.Drifted, "True")
		o.waitCondition(keys.Healthy, "False", "deleted")
		o.expectExists(false)

		r.deliver("a", configMap("c", "a: two"))
		o.expectField("data.a", "two")
	})
}

func TestIgnoredFieldsKeepWhatOthersMadeOfThem(t *testing.T) {
	const ignore = `drift: {ignore: [spec.minReadySeconds, "spec.template.spec.containers[*].args[1]", spec.revisionHistoryLimit]}`
	manifest := func(n int) string {
		return deployment(fmt.Sprintf("replicas: 0, minReadySeconds: %d, revisionHistoryLimit: %[1]d", n), fmt.Sprintf("image: 'web:%d', args: [run%[1]d, fast]", n))
	}
	inEachMode(t, func(r rig) {
		o := r.deliver("a", manifest(1), ignore)
		o.edit("a-tuner", strings.Replace(container(`"args": ["run1", "slow"]`), `"template"`, `"minReadySeconds": 9, "template"`, 1))
		equal(r, "drift", driftOf(r, o.touch()), []objectv1.Drift{})

		for n := 2; n <= 3; n++ {
			r.deliver("a", manifest(n), ignore)
			o.expectField("spec.minReadySeconds", 9)
			o.expectField("spec.template.spec.containers[0].args", fmt.Sprintf("[run%d slow]", n))
			o.expectField("spec.revisionHistoryLimit", n)
		}
		r.deliver("a", manifest(3))
		o.expectField("spec.minReadySeconds", 3)
		o.expectField("spec.template.spec.containers[0].args", "[run3 fast]")
	})
}

func TestAnAutoscaledWorkloadKeepsItsReplicas(t *testing.T) {
	inEachMode(t, func(r rig) {
		o := r.deliver("a", deployment("replicas: 2, paused: true", "image: web:1"))
		scaler := r.onSpoke(autoscaler)
		r.deliver("a", deployment("paused: true", "image: web:2"))
		o.expectField("spec.replicas", 2)

		cluster.Patch(r, o.resource, "spec: {replicas: 5}", client.FieldOwner("kube-controller-manager"))
		r.deliver("a", deployment("replicas: 3, paused: true", "image: web:3"))
		equal(r, "drift", driftOf(r, o.touch()), []objectv1.Drift{})
		o.expectField("spec.replicas", 5)
		o.expectField("spec.template.spec.containers[0].image", "web:3")

		cluster.Delete(r, scaler)
		cluster.WaitField(r, o.resource, "spec.replicas", 3)
	})
}

func TestAControllerThatFightsIsNamedAndBackedOffFrom(t *testing.T) {
	inEachMode(t, func(r rig) {
		o := r.deliver("a", configMap("c", "a: ours"))
		for range 7 {
			cluster.WaitField(r, o.resource, "data.a", "ours")
			o.edit("rival", `{"data": {"a": "theirs"}}`)
		}
		o.waitCondition(keys.Synced, "False", "FieldContested", "rival", "data.a")
		// Only a repair that is put off leaves drift to be seen.
		testenv.Eventually(r, func() error {
			o.edit("rival", `{"data": {"a": "theirs"}}`)
			return testenv.Expect(env.Hub.Get(r, o.Ref).Condition(keys.Drifted).Status == "True", "every repair is made at once")
		})
		r.deliver("a", configMap("c", "a: ours"), "drift: {ignore: [data.a]}")
	})
}
