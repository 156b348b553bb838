package delivery_test

import (
	"strings"
	"testing"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// The cases that count the hub's requests or stop it are not parallel, and so run before the others.

func hubWrites(t *testing.T, before testenv.Requests) testenv.Requests {
	t.Helper()
	return env.Hub.Requests(t).Since(before).Writes().Of("objects", "secrets", "events")
}

func TestAComposedObjectCostsOneSpokeWriteAndOneStatus(t *testing.T) {
	for _, m := range modes {
		r := newRig(t, shared[m])
		witness := r.deliver("witness", configMap("witness", ""))
		witness.touch()
		before := env.Hub.Requests(t)

		// It is born as a composite makes it, with its finalizer and its record.
		o := object{t: t, Ref: r.onHub(`{apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {name: $NS-a, finalizers: [` + keys.FinalizerObject + `],
  annotations: {` + keys.AnnotationTargets + `: '[{"spoke":"` + r.name + `","apiVersion":"v1","kind":"ConfigMap","namespace":"$NS","name":"c"}]'}},
  spec: {providerConfigRef: {name: ` + r.name + `}, forProvider: {manifest: ` + configMap("c", "a: one") + `}}}`)}
		o.waitConverged()
		o.waitCondition(keys.Healthy, "True")
		witness.touch()

		const birth, statusOfWitness = 1, 1
		if writes := hubWrites(t, before); writes.Total() != birth+1+statusOfWitness {
			t.Errorf("%s: the hub's writes are %v", m, writes)
		}
		named := func(q request) bool { return strings.HasSuffix(q.path, r.ns+"/configmaps/c") }
		equal(r, string(m)+": requests", append(r.hubs.seen(named), r.agents.seen(named)...), []string{"PATCH /api/v1/namespaces/" + r.ns + "/configmaps/c"})
	}
}

// scene is one Object in each state that a new engine could take for something to do.
type scene struct {
	rig
	objects map[string]object
	witness object
}

func newScene(r rig) scene {
	r.Helper()
	r.onHub(secret("source", planted))
	s := scene{rig: r, objects: map[string]object{
		"job":        r.apply("job", expiringJob("j:1")),
		"autoscaled": r.apply("autoscaled", deployment("replicas: 0, paused: true", "image: web:1")),
		"edited":     r.apply("edited", configMap("edited", "a: one"), reportOnly),
		"deleted":    r.apply("deleted", configMap("deleted", ""), reportOnly),
		"repaired":   r.apply("repaired", configMap("repaired", "a: one")),
		"referring": r.apply("referring", configMap("referring", ""), fromSecret("source", "data.a"), `writeConnectionSecretToRef: {namespace: $NS, name: connection},
  connectionDetails: [{apiVersion: v1, kind: ConfigMap, namespace: $NS, name: referring, fieldPath: data.a, toConnectionSecretKey: a}]`),
	}}
	for name, manifest := range normalised {
		s.objects[name] = r.apply(name, manifest)
	}
	s.witness = r.deliver("witness", configMap("witness", ""))
	return s
}

func (s scene) disturb() {
	s.Helper()
	for _, o := range s.objects {
		o.waitConverged()
	}
	s.onSpoke(autoscaler)
	cluster.Patch(s, s.objects["autoscaled"].resource, "spec: {replicas: 2}")
	cluster.Patch(s, s.objects["edited"].resource, "data: {a: edited}")
	cluster.Patch(s, s.objects["repaired"].resource, "data: {a: edited}")
	cluster.Delete(s, s.objects["deleted"].resource)
}

func (s scene) settle() {
	s.Helper()
	s.objects["job"].waitJobExpired()
	s.objects["autoscaled"].waitMirror("status.observedGeneration", 2)
	s.objects["deployment"].waitCondition(keys.Healthy, "True")
	s.objects["edited"].waitCondition(keys.Drifted, "True")
	s.objects["deleted"].waitCondition(keys.Drifted, "True")
	s.objects["repaired"].waitDrift("data.a")
	s.objects["repaired"].waitConverged()
	for _, o := range s.objects {
		o.waitMirrorCurrent()
	}
}

// versions returns the version of each Object.
func (s scene) versions() map[string]string {
	versions := map[string]string{}
	for name, o := range s.objects {
		versions[name] = env.Hub.Get(s, o.Ref).GetResourceVersion()
	}
	return versions
}

func TestARestartOfHubAndAgentsWritesNothing(t *testing.T) {
	var scenes []scene
	for _, m := range modes {
		scenes = append(scenes, newScene(newRig(t, shared[m])))
	}
	for _, step := range []func(scene){scene.disturb, scene.settle} {
		for _, s := range scenes {
			step(s)
		}
	}
	versions, writes := map[mode]map[string]string{}, map[mode]int{}
	for _, s := range scenes {
		versions[s.mode], writes[s.mode] = s.versions(), len(s.writes(""))
	}
	before := env.Hub.Requests(t)

	emitted.addProcess(t, "the first hub", env.Axle.Process)
	env.Axle.Restart(t)
	for _, s := range scenes {
		if s.agent != nil {
			s.agent.Kill()
			s.agent.Launch(t)
		}
	}
	for _, s := range scenes {
		if s.agent != nil {
			s.agent.WaitReady(t)
		}
		s.witness.touch()
		s.witness.touch()
	}
	for _, s := range scenes {
		equal(s, string(s.mode)+": versions of the Objects", s.versions(), versions[s.mode])
		equal(s, string(s.mode)+": writes to the spoke", s.writes("")[writes[s.mode]:], []string{})
	}
	if writes := hubWrites(t, before); writes.Total() != 2*len(scenes) {
		t.Errorf("the hub's writes are %v, want only two for each witness", writes)
	}
}

func TestASpokeChangesModeWithNothingWritten(t *testing.T) {
	t.Parallel()
	r := newRig(t, newSpoke(t, testenv.Name(t), pull))
	s := newScene(r)
	s.disturb()
	s.settle()
	writes := len(r.written())
	expectNothing := func() {
		t.Helper()
		s.witness.touch()
		s.settle()
		r.wrote(writes)
	}

	env.RegisterConfig(t, r.name, r.hubs.config(applier))
	r.agent.Kill()
	r.hubs.waitWatching(t, "configmaps", true)
	expectNothing()

	r.agent.Start(t)
	r.hubs.waitWatching(t, "configmaps", false)
	expectNothing()

	env.Hub.Applyf(t, pulling, r.name)
	testenv.Eventually(t, func() error {
		return testenv.Expect(r.agent.Metrics(t).Sum("axle_agent_pull_mode") == 1, "the agent does not pull")
	})
	expectNothing()
	equal(r, "drift", driftOf(r, env.Hub.Get(t, s.objects["autoscaled"].Ref)), []objectv1.Drift{})
}
