package compat_test

import (
	"encoding/base64"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/content/manifest"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// An example is one file of provider-kubernetes's. As there, the spoke is the hub's own cluster.
type example struct {
	*testing.T
	*testenv.Cluster
	path string
}

// What most of the examples deliver, and what they refer to.
var (
	fooObject = testenv.Object.Named("foo")
	foo       = testenv.ConfigMap.In("default", "foo")
	bar       = testenv.ConfigMap.In("default", "bar")
)

var behaviours = map[string]func(example){
	"object.yaml":               takesTheObjectsName,
	"object-watching.yaml":      followsASecret,
	"object-ssa-owner.yaml":     ownsOnlyItsFields,
	"object-ssa-labeler.yaml":   onlyLabels,
	"object-csa-migration.yaml": takesOverFromClientSideApply,

	"policy/default.yaml":               controlsFully,
	"policy/observe.yaml":               observes(false),
	"policy/observe-delete.yaml":        observes(true),
	"policy/observe-create-update.yaml": neverDeletes,

	"references/depends-on-object.yaml":               dependsOn(testenv.Object.Named("bar")),
	"references/depends-on-resource.yaml":             dependsOn(bar),
	"references/patches-from-resource.yaml":           patchesFromOne,
	"references/patches-from-multiple-resources.yaml": patchesFromTwo,

	"deprecated/default.yaml":               controlsFully,
	"deprecated/observe.yaml":               observes(false),
	"deprecated/observe-delete.yaml":        observes(true),
	"deprecated/observe-create-update.yaml": neverDeletes,
	"deprecated/patches-from-resource.yaml": patchesFromOne,
	"deprecated/connection-details.yaml":    publishesAToken,
}

func TestEachObjectBehavesAsItsFileSays(t *testing.T) {
	dir := testenv.Shared(t, "compat/objects/object")
	config := env.Hub.ApplyFile(t, filepath.Join(dir, "../provider/config-in-cluster.yaml"))[0]
	env.Hub.WaitCondition(t, config, "Reachable", "True")
	paths, err := manifest.Files(dir)
	if err != nil || len(paths) != len(behaviours) {
		t.Fatalf("found %d files, want %d: %v", len(paths), len(behaviours), err)
	}
	for _, path := range paths {
		name := strings.TrimPrefix(path, dir+"/")
		t.Run(name, func(t *testing.T) {
			e := example{T: t, Cluster: env.Hub, path: path}
			t.Cleanup(e.clear)
			behaviours[name](e)
		})
	}
}

func (e example) documents() []testenv.Resource {
	text, err := os.ReadFile(e.path)
	if err != nil {
		e.Fatal(err)
	}
	return testenv.Parse(e.T, string(text))
}

// apply gives the whole file to kubectl, and returns the last Object in it.
func (e example) apply() (object testenv.Ref) {
	e.Helper()
	e.Kubectl(e.T, "apply", "-f", e.path).OK(e.T)
	for _, d := range e.documents() {
		if d.GetKind() == "Object" {
			object = d.Ref()
		}
	}
	return object
}

func (e example) ready(object testenv.Ref) testenv.Resource {
	e.Helper()
	e.WaitCondition(e.T, object, "Synced", "True")
	return e.WaitCondition(e.T, object, "Ready", "True")
}

func (e example) remove(refs ...testenv.Ref) {
	e.Helper()
	for _, ref := range refs {
		e.Delete(e.T, ref)
	}
	for _, ref := range refs {
		e.WaitGone(e.T, ref)
	}
}

// clear frees the names, which the files share.
func (e example) clear() {
	var refs []testenv.Ref
	for _, d := range e.documents() {
		if d.GetKind() != "Object" {
			d.SetNamespace("default")
		}
		refs = append(refs, d.Ref())
	}
	e.remove(refs...)
	e.remove(foo)
}

func (e example) expect(r testenv.Resource, path, want string) {
	e.Helper()
	if got := r.Str(path); got != want {
		e.Errorf("%s is %q, want %q:\n%s", path, got, want, r)
	}
}

func (e example) expectAbsent(ref testenv.Ref) {
	e.Helper()
	if e.Exists(e.T, ref) {
		e.Errorf("%s exists", ref)
	}
}

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func takesTheObjectsName(e example) {
	namespace := testenv.Namespace.Named("sample-namespace")
	object := e.apply()
	e.expect(e.ready(object), "status.atProvider.manifest.status.phase", "Active")
	e.Patch(e.T, namespace, "metadata: {labels: {example: null}}")
	e.WaitField(e.T, namespace, "metadata.labels.example", "true")
	e.remove(object)
	e.expectAbsent(namespace)
}

func controlsFully(e example) {
	object := e.apply()
	e.ready(object)
	first := e.Get(e.T, foo).GetUID()
	e.Delete(e.T, foo)
	e.Wait(e.T, foo, func(r testenv.Resource) error { return testenv.Expect(r.GetUID() != first, "it is the deleted one") })
	e.Patch(e.T, object, "spec: {forProvider: {manifest: {data: {new: value}}}}")
	e.WaitField(e.T, foo, "data.new", "value")
	e.remove(object)
	e.expectAbsent(foo)
}

func neverDeletes(e example) {
	object := e.apply()
	e.ready(object)
	e.Patch(e.T, foo, "data: {sample-key: edited}")
	e.WaitField(e.T, foo, "data.sample-key", "sample-value")
	e.remove(object)
	e.expect(e.Get(e.T, foo), "data.sample-key", "sample-value")
}

func observes(deletes bool) func(example) {
	return func(e example) {
		object := e.Apply(e.T, e.documents()[1].String())
		e.WaitCondition(e.T, object, "Ready", "False")
		e.expectAbsent(foo)

		e.apply()
		e.expect(e.ready(object), "status.atProvider.manifest.data.sample-key", "sample-value")
		e.Patch(e.T, object, "spec: {forProvider: {manifest: {data: {sample-key: wanted}}}}")
		edited := e.Patch(e.T, foo, "data: {sample-key: theirs}")
		e.WaitField(e.T, object, "status.atProvider.manifest.data.sample-key", "theirs")

		e.remove(object)
		if deletes {
			e.expectAbsent(foo)
		} else {
			e.expect(e.Get(e.T, foo), "metadata.resourceVersion", edited.GetResourceVersion())
		}
	}
}

func dependsOn(referenced testenv.Ref) func(example) {
	return func(e example) {
		e.WaitCondition(e.T, e.Apply(e.T, e.documents()[0].String()), "Synced", "False", "bar")
		e.expectAbsent(foo)
		e.apply()
		e.ready(fooObject)
		e.expect(e.Get(e.T, foo), "data.sample-key", "sample-value")

		// What is depended on outlasts its dependant.
		e.Delete(e.T, referenced)
		e.Patch(e.T, fooObject, "spec: {forProvider: {manifest: {data: {sample-key: later}}}}")
		e.WaitField(e.T, foo, "data.sample-key", "later")
		e.Get(e.T, referenced)
		e.remove(fooObject)
		e.WaitGone(e.T, referenced)
		e.WaitGone(e.T, bar)
	}
}

func patchesFromOne(e example) {
	e.ready(e.apply())
	e.expect(e.Get(e.T, foo), "data", "map[sample-key:sample-value sample-key-from-bar:sample-value]")
	e.Patch(e.T, bar, "data: {sample-key: changed}")
	e.WaitField(e.T, foo, "data", "map[sample-key:sample-value sample-key-from-bar:changed]")
}

func patchesFromTwo(e example) {
	e.ready(e.apply())
	e.expect(e.Get(e.T, foo), "data", "map[sample-key:sample-value sample-key-from-bar:sample-value sample-key-from-baz:sample-value]")
}

func followsASecret(e example) {
	secret := testenv.Secret.In("default", "foo")
	object := e.ready(e.apply())
	e.expect(e.Get(e.T, secret), "data.key-from-bar", encoded("some-value"))
	if text := object.String(); strings.Contains(text, "some-value") || strings.Contains(text, encoded("some-value")) {
		e.Errorf("the Object shows the value that it copies:\n%s", text)
	}
	e.Patch(e.T, testenv.Secret.In("default", "bar"), "stringData: {key: new-value}")
	e.WaitField(e.T, secret, "data.key-from-bar", encoded("new-value"))
	e.Patch(e.T, secret, "stringData: {another-key: edited}")
	e.WaitField(e.T, secret, "data.another-key", encoded("another-value"))
}

func publishesAToken(e example) {
	e.ready(e.apply())
	token := e.Wait(e.T, testenv.Secret.In("default", "test-sa-token"), func(r testenv.Resource) error {
		return testenv.Expect(r.Str("data.token") != "", "Kubernetes has made no token yet")
	}).Str("data.token")
	e.WaitField(e.T, testenv.Secret.In("default", "test-sa-conn-out"), "data.token", token)
}

var sampleService = testenv.Service.In("default", "sample-service")

func ownsOnlyItsFields(e example) {
	object := e.apply()
	e.ready(object)
	e.Patch(e.T, sampleService, "metadata: {labels: {theirs: kept}}")
	e.Patch(e.T, object, "spec: {forProvider: {manifest: {metadata: {labels: {some-key: null}}}}}")
	e.expect(e.WaitField(e.T, sampleService, "metadata.labels.some-key", ""), "metadata.labels.theirs", "kept")
	e.remove(object)
	e.expectAbsent(sampleService)
}

func onlyLabels(e example) {
	labeler := e.apply()
	e.WaitCondition(e.T, labeler, "Ready", "False")
	e.expectAbsent(sampleService)

	owner := e.ApplyFile(e.T, filepath.Join(filepath.Dir(e.path), "object-ssa-owner.yaml"))[0]
	defer e.remove(owner)
	e.ready(owner)
	e.ready(labeler)
	service := e.WaitField(e.T, sampleService, "metadata.labels.another-key", "another-value")
	e.expect(service, "metadata.labels.some-key", "some-value")

	e.remove(labeler)
	left := e.Get(e.T, sampleService)
	e.expect(left, "metadata.uid", string(service.GetUID()))
	e.expect(left, "metadata.labels.another-key", "another-value")
}

// The test makes the Service as provider-kubernetes does without server-side apply.
func takesOverFromClientSideApply(e example) {
	ref := testenv.Service.In("default", "foo-service")
	object := e.apply()
	paused := e.WaitCondition(e.T, object, "Synced", "False", "ReconcilePaused")
	e.expectAbsent(ref)

	wanted, err := json.Marshal(paused.Field("spec.forProvider.manifest"))
	if err != nil {
		e.Fatal(err)
	}
	old := testenv.Parse(e.T, string(wanted))[0]
	old.SetAnnotations(map[string]string{corev1.LastAppliedConfigAnnotation: string(wanted)})
	if err := e.Client.Create(e.Context(), old.Unstructured, client.FieldOwner("crossplane-kubernetes-provider")); err != nil {
		e.Fatal(err)
	}

	e.Patch(e.T, object, "metadata: {annotations: {crossplane.io/paused: null}}")
	e.ready(object)
	e.Patch(e.T, object, "spec: {forProvider: {manifest: {metadata: {labels: {unwanted: null}}}}}")
	service := e.WaitField(e.T, ref, "metadata.labels.unwanted", "")
	e.expect(service, "metadata.uid", string(old.GetUID()))
	e.expect(service, "metadata.labels.foo", "fooval")
}
