package source_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

const (
	adoptedPath  = "metadata.annotations[state.axle.dev/adopted]"
	retainedPath = "metadata.annotations[state.axle.dev/retained]"
	holderPath   = "metadata.annotations[state.axle.dev/source]"
)

var (
	retainedKind    = testenv.KindOf("fleet.axle.dev/v1alpha1", "RetainedResource")
	volumeClaimKind = testenv.KindOf("v1", "PersistentVolumeClaim")
)

func volumeClaim(metadata string) string {
	return "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: " + metadata + "}, " +
		"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n"
}

func namespace(name string) string {
	return "---\n{apiVersion: v1, kind: Namespace, metadata: {name: " + name + "}}\n"
}

// intact returns a resource, and fails if it is being deleted.
func intact(t *testing.T, c *testenv.Cluster, ref testenv.Ref) testenv.Resource {
	t.Helper()
	r := c.Get(t, ref)
	if r.GetDeletionTimestamp() != nil {
		t.Fatalf("%s is being deleted", ref)
	}
	return r
}

// wantRetained returns the record of a retained resource, whose data the words describe.
func wantRetained(t *testing.T, src, ref testenv.Ref, words string) testenv.Ref {
	t.Helper()
	name := intact(t, env.Hub, ref).Str(retainedPath)
	if name == "" {
		t.Fatalf("%s is not retained", ref)
	}
	record := env.Hub.Get(t, retainedKind.Named(name))
	if record.Str("spec.cause") != "LeftFolder" || record.Str("spec.holder.name") != src.Name || !strings.Contains(record.Str("spec.data"), words) {
		t.Errorf("the record of %s does not say that it left %s, and %q:\n%s", ref, src, words, record)
	}
	return record.Ref()
}

func wantLeft(t *testing.T, c *testenv.Cluster, ref testenv.Ref) {
	t.Helper()
	if marks := intact(t, c, ref).Str("metadata.annotations"); strings.Contains(marks, "state.axle.dev/") {
		t.Errorf("%s still has %s", ref, marks)
	}
}

func waitEvent(t *testing.T, src testenv.Ref, words string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		for _, event := range env.Hub.List(t, testenv.Event, "") {
			if event.Str("involvedObject.name") == src.Name && strings.Contains(event.Str("message"), words) {
				return nil
			}
		}
		return fmt.Errorf("%s has no Event with %q", src, words)
	})
}

func TestAdoptedResourceIsLeftUnlessItIsOwned(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	for _, name := range []string{"found", "moved", "owned", "later"} {
		env.Hub.Apply(t, configMap(name+", namespace: "+tm.name, "by hand"))
	}
	const owned = "owned, annotations: {fleet.axle.dev/own: 'true'}"
	tm.Commit(files{
		"a/a.yaml": configMap("a", "") + configMap("later", ""), "b/b.yaml": configMap("b", ""),
		"a/go.yaml": configMap("found", "one") + configMap("made", "") + configMap("moved", "") + configMap(owned, ""),
	})
	a, b := tm.synced("a"), tm.synced("b")

	// Neither a later write, nor a move, nor a repair changes who made a resource.
	tm.push(a, files{"a/go.yaml": configMap("found", "two") + configMap("made", "") + configMap(owned, ""), "b/go.yaml": configMap("moved", "")})
	tm.waitApplied(b)
	env.Hub.Patch(t, tm.configMap("made"), "metadata: {annotations: null}")
	env.Hub.WaitField(t, tm.configMap("made"), holderPath, a.Name)
	for name, want := range map[string]string{"found": "true", "moved": "true", "made": ""} {
		if got := env.Hub.Get(t, tm.configMap(name)).Str(adoptedPath); got != want {
			t.Errorf("%s is marked as adopted with %q, want %q", name, got, want)
		}
	}

	tm.push(a, files{"a/go.yaml": removed, "b/go.yaml": removed})
	tm.waitApplied(b)
	tm.has("a b found later moved")
	wantLeft(t, env.Hub, tm.configMap("found"))
	wantLeft(t, env.Hub, tm.configMap("moved"))
	env.Hub.WaitField(t, tm.configMap("found"), "data.text", "two")
	waitEvent(t, a, "/found is not deleted: it was there before")

	env.Hub.Patch(t, a, "metadata: {annotations: {fleet.axle.dev/own: 'true'}}")
	tm.push(a, files{"a/a.yaml": configMap("a", "")})
	tm.has("a b found moved")
}

func TestResourceThatOptsOutIsHandedOverOrLeft(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	kept := configMap("kept, annotations: {fleet.axle.dev/prune: Disabled}", "")
	tm.Commit(files{"a/a.yaml": configMap("a", ""), "a/k.yaml": kept, "b/b.yaml": configMap("b", "")})
	a, b := tm.synced("a"), tm.synced("b")
	tm.push(a, files{"a/k.yaml": removed, "b/k.yaml": kept})
	if got := env.Hub.WaitField(t, tm.configMap("kept"), holderPath, b.Name); got.Str(adoptedPath) != "" {
		t.Error("it was left and adopted, and not handed over")
	}
	tm.push(b, files{"b/k.yaml": removed})
	wantLeft(t, env.Hub, tm.configMap("kept"))
	waitEvent(t, b, "fleet.axle.dev/prune is Disabled")
}

func TestDataIsRetainedAndTakenBack(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	data := volumeClaim("data") + configMap("precious, annotations: {fleet.axle.dev/holds-data: 'true'}", "")
	tm.Commit(files{
		"a/a.yaml": configMap("a", ""), "a/data.yaml": data, "b/b.yaml": configMap("b", ""),
		"a/cache.yaml": volumeClaim("cache, annotations: {fleet.axle.dev/holds-data: 'false'}"),
	})
	a, b := tm.synced("a"), tm.synced("b", "deletionPolicy: Delete")
	volume, cache := volumeClaimKind.In(tm.name, "data"), volumeClaimKind.In(tm.name, "cache")
	uid := env.Hub.Get(t, volume).GetUID()
	env.Hub.Patch(t, cache, "metadata: {finalizers: null}") // This cluster has no controller to remove it.

	tm.push(a, files{"a/data.yaml": removed, "a/cache.yaml": removed})
	env.Hub.WaitGone(t, cache)
	record := wantRetained(t, a, volume, "it is a volume claim")
	wantRetained(t, a, tm.configMap("precious"), "holds-data")
	waitEvent(t, a, "axle retained delete "+record.Name)

	for _, taker := range []struct {
		src  testenv.Ref
		file string
	}{{a, "a/data.yaml"}, {b, "b/data.yaml"}} {
		tm.push(taker.src, files{taker.file: data})
		got := intact(t, env.Hub, volume)
		if got.GetUID() != uid || got.Str(retainedPath)+got.Str(adoptedPath) != "" || env.Hub.Exists(t, record) {
			t.Fatalf("%s has not taken it back:\n%s", taker.src, got)
		}
		if taker.src == a {
			tm.push(a, files{taker.file: removed})
			wantRetained(t, a, volume, "it is a volume claim")
		}
	}

	env.Hub.Delete(t, b)
	env.Hub.WaitGone(t, b)
	wantRetained(t, b, volume, "it is a volume claim")
	tm.has("a precious")
}

func TestEnvironmentThatDeletesDataRetainsNothing(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	environment := tm.environment(tm.name)
	env.Hub.Patch(t, environment, "spec: {dataPolicy: Delete}")
	tm.Commit(files{"dev/a.yaml": configMap("a", ""), "dev/p.yaml": configMap("precious, annotations: {fleet.axle.dev/holds-data: 'true'}", "")})
	tm.push(tm.synced("dev", "environment: "+tm.name), files{"dev/p.yaml": removed})
	tm.has("a")
}

func TestNamespaceAndCRDAreRetainedForWhatElseTheyHold(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	shared, empty := testenv.Namespace.Named(tm.name+"-shared"), testenv.Namespace.Named(tm.name+"-empty")
	crd := func(kind string) string {
		return fmt.Sprintf(`---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[2]ss.%[1]s.example.org}, spec: {
  group: %[1]s.example.org, scope: Namespaced, names: {kind: %[3]s, plural: %[2]ss},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}
`, tm.name, strings.ToLower(kind), kind)
	}
	instance := func(kind string) string {
		return fmt.Sprintf("---\n{apiVersion: %s.example.org/v1, kind: %s, metadata: {name: one, namespace: %[1]s}}\n", tm.name, kind)
	}
	tm.Commit(files{
		"dev/apis.yaml": tm.platform(), "dev/crds.yaml": crd("Shared") + crd("Own") + instance("Own"),
		"dev/shared.yaml": namespace(shared.Name), "dev/empty.yaml": namespace(empty.Name) + configMap("in, namespace: "+empty.Name, ""),
	})
	src := tm.synced("dev")
	claim := env.Hub.Apply(t, tm.note("namespace: "+shared.Name, "text: mine"))
	env.Hub.Apply(t, instance("Shared"))
	env.Hub.Applyf(t, `{apiVersion: v1, kind: Secret, type: connection.crossplane.io/v1alpha1, metadata: {name: published, namespace: %s,
  annotations: {state.axle.dev/parent: XNote.v1.example.com/gone}}}`, empty.Name)

	tm.push(src, files{"dev/shared.yaml": removed, "dev/crds.yaml": removed})
	wantRetained(t, src, shared, "it contains Note "+shared.Name+"/note")
	intact(t, env.Hub, claim)
	wantRetained(t, src, testenv.CRD.Named("shareds."+tm.name+".example.org"), "it contains Shared")
	env.Hub.WaitGone(t, testenv.CRD.Named("owns."+tm.name+".example.org"))

	tm.Commit(files{"dev/empty.yaml": removed})
	tm.wake(src)
	env.Hub.WaitField(t, empty, "status.phase", "Terminating")
}
