package delivery_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"sigs.k8s.io/yaml"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// rig is one case on one spoke. Its namespace exists on the hub and on the spoke.
type rig struct {
	*testing.T
	*spoke
	ns string
}

func newRig(t *testing.T, s *spoke) rig {
	t.Helper()
	return rig{T: t, spoke: s, ns: cluster.NewNamespace(t, env.Hub)}
}

// expand puts the case's namespace, which is also a unique name, in the place of $NS.
func (r rig) expand(text string) string { return strings.ReplaceAll(text, "$NS", r.ns) }

func (r rig) onHub(manifest string) testenv.Ref {
	r.Helper()
	return env.Hub.Apply(r, "---\n"+r.expand(manifest))
}

func (r rig) onSpoke(manifest string) testenv.Ref {
	r.Helper()
	return cluster.Apply(r, "---\n"+r.expand(manifest))
}

// object is an Object on the hub, and its resource on the spoke.
type object struct {
	testenv.Ref
	resource testenv.Ref
}

// ask applies the Object $NS-name. More holds further fields of its spec.
func (r rig) ask(name, manifest string, more ...string) object {
	r.Helper()
	text, err := yaml.YAMLToJSON([]byte(r.expand(manifest)))
	if err != nil {
		r.Fatal(err)
	}
	ref := r.onHub(fmt.Sprintf(`{apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {name: $NS-%s},
  spec: {providerConfigRef: {name: %s}, forProvider: {manifest: %s}, %s}}`, name, r.name, text, strings.Join(more, ", ")))
	return object{ref, testenv.Parse(r, string(text))[0].Ref()}
}

// deliver is ask, and waits until the resource is as asked.
func (r rig) deliver(name, manifest string, more ...string) object {
	r.Helper()
	o := r.ask(name, manifest, more...)
	r.converged(o)
	return o
}

func (r rig) converged(o object) {
	r.Helper()
	r.wait(o, keys.Synced, "True")
	r.wait(o, keys.Ready, "True")
	r.wait(o, keys.Drifted, "False")
}

func (r rig) wait(o object, condition, status string, words ...string) testenv.Resource {
	r.Helper()
	return env.Hub.WaitCondition(r, o.Ref, condition, status, words...)
}

// remove deletes an Object and waits until it has gone.
func (r rig) remove(o object) {
	r.Helper()
	env.Hub.Delete(r, o.Ref)
	env.Hub.WaitGone(r, o.Ref)
}

// touch makes a harmless change on the spoke and returns the Object once it shows that, by when all
// earlier changes have been judged.
func (r rig) touch(o object) testenv.Resource {
	r.Helper()
	marker := testenv.Name(r)
	cluster.Patch(r, o.resource, `metadata: {labels: {marker: `+marker+`}}`)
	return r.shows(o, "metadata.labels.marker", marker)
}

// shows waits until the Object mirrors a value of its resource.
func (r rig) shows(o object, path string, want any) testenv.Resource {
	r.Helper()
	return env.Hub.WaitField(r, o.Ref, "status.atProvider.manifest."+path, want)
}

func (r rig) driftOf(object testenv.Resource) []objectv1.Drift {
	r.Helper()
	var typed objectv1.Object
	object.Decode(r, &typed)
	return typed.Status.Drift
}

// waitDrift returns status.drift once it has the path.
func (r rig) waitDrift(o object, path string) []objectv1.Drift {
	r.Helper()
	return r.driftOf(env.Hub.Wait(r, o.Ref, func(got testenv.Resource) error {
		return testenv.Expect(slices.ContainsFunc(r.driftOf(got), func(d objectv1.Drift) bool { return d.Path == path }), "no drift at %s", path)
	}))
}

// has fails unless a field on the spoke prints as want does now.
func (r rig) has(o object, path string, want any) {
	r.Helper()
	r.equal(o.resource.String()+" "+path, cluster.Get(r, o.resource).Str(path), fmt.Sprint(want))
}

func (r rig) exists(o object, want bool) {
	r.Helper()
	r.equal(o.resource.String()+" exists", cluster.Exists(r, o.resource), want)
}

func (r rig) uid(o object) string {
	r.Helper()
	return string(cluster.Get(r, o.resource).GetUID())
}

// written lists the writes of hub and agent in the case's namespace.
func (r rig) written() []string { return r.writes("/namespaces/" + r.ns + "/") }

// wrote checks the number of writes. A few may be sent again because a controller on the spoke came first.
func (r rig) wrote(want int) {
	r.Helper()
	const mayLose = 6
	outrun := func(q request) bool { return q.outrun && strings.Contains(q.path, "/namespaces/"+r.ns+"/deployments/") }
	lost := len(r.hubs.seen(outrun)) + len(r.agents.seen(outrun))
	if got := r.written(); len(got)-lost != want || lost > mayLose {
		r.Errorf("the writes to the spoke are %q, of which %d lost a race; want %d", got, lost, want)
	}
}

func (r rig) equal(what string, got, want any) {
	r.Helper()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(objectv1.Drift{}, "Time"), cmpopts.EquateEmpty()); diff != "" {
		r.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
