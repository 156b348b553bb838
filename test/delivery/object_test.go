package delivery_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// object is an Object on the hub, and its resource on the spoke.
type object struct {
	testenv.Ref
	resource testenv.Ref
	t        *testing.T
}

func (o object) waitConverged() {
	o.t.Helper()
	o.waitCondition(keys.Synced, "True")
	o.waitCondition(keys.Ready, "True")
	o.waitCondition(keys.Drifted, "False")
}

func (o object) waitCondition(condition, status string, words ...string) testenv.Resource {
	o.t.Helper()
	return env.Hub.WaitCondition(o.t, o.Ref, condition, status, words...)
}

// remove deletes an Object and waits until it has gone.
func (o object) remove() {
	o.t.Helper()
	env.Hub.Delete(o.t, o.Ref)
	env.Hub.WaitGone(o.t, o.Ref)
}

// touch makes a harmless change on the spoke and returns the Object once it shows that, by when all
// earlier changes have been judged.
func (o object) touch() testenv.Resource {
	o.t.Helper()
	marker := testenv.Name(o.t)
	cluster.Patch(o.t, o.resource, `metadata: {labels: {marker: `+marker+`}}`)
	return o.waitMirror("metadata.labels.marker", marker)
}

// waitMirror waits until the Object mirrors a value of its resource.
func (o object) waitMirror(path string, want any) testenv.Resource {
	o.t.Helper()
	return env.Hub.WaitField(o.t, o.Ref, "status.atProvider.manifest."+path, want)
}

func driftOf(t testing.TB, object testenv.Resource) []objectv1.Drift {
	t.Helper()
	var typed objectv1.Object
	object.Decode(t, &typed)
	return typed.Status.Drift
}

// waitDrift returns status.drift once it has the path.
func (o object) waitDrift(path string) []objectv1.Drift {
	o.t.Helper()
	return driftOf(o.t, env.Hub.Wait(o.t, o.Ref, func(got testenv.Resource) error {
		return testenv.Expect(slices.ContainsFunc(driftOf(o.t, got), func(d objectv1.Drift) bool { return d.Path == path }), "no drift at %s", path)
	}))
}

// expectField fails unless a field on the spoke prints as want does now.
func (o object) expectField(path string, want any) {
	o.t.Helper()
	equal(o.t, o.resource.String()+" "+path, cluster.Get(o.t, o.resource).Str(path), fmt.Sprint(want))
}

func (o object) expectExists(want bool) {
	o.t.Helper()
	equal(o.t, o.resource.String()+" exists", cluster.Exists(o.t, o.resource), want)
}

func (o object) uid() string {
	o.t.Helper()
	return string(cluster.Get(o.t, o.resource).GetUID())
}

// waitMirrorCurrent waits until an Object shows its resource as that is now.
func (o object) waitMirrorCurrent() {
	o.t.Helper()
	env.Hub.Wait(o.t, o.Ref, func(got testenv.Resource) error {
		live, _ := cluster.TryGet(o.resource)
		return testenv.Expect(got.Str("status.atProvider.manifest.metadata.resourceVersion") == live.GetResourceVersion(), "it shows an older version")
	})
}

// edit changes a resource on the spoke as someone with that field manager. Lists merge by key.
func (o object) edit(manager, patch string) {
	o.t.Helper()
	live := cluster.Get(o.t, o.resource)
	err := cluster.Client.Patch(o.t.Context(), live.Unstructured, client.RawPatch("application/strategic-merge-patch+json", []byte(patch)), client.FieldOwner(manager))
	if err != nil {
		o.t.Fatal(err)
	}
}

// waitJobExpired waits until a Job has run, and its time to live has removed it.
func (o object) waitJobExpired() {
	o.t.Helper()
	o.waitConverged()
	cluster.WaitGone(o.t, o.resource)
	o.waitMirror("kind", "")
	o.waitConverged()
	o.waitCondition(keys.Healthy, "True")
}

// waitOneTarget waits until the Object has nothing left to remove.
func (o object) waitOneTarget() {
	o.t.Helper()
	env.Hub.Wait(o.t, o.Ref, func(got testenv.Resource) error {
		return testenv.Expect(strings.Count(got.GetAnnotations()[keys.AnnotationTargets], `"spoke"`) == 1, "it has not one target")
	})
}
