package composite

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

// lose takes resources from a stopped hub's cluster without a trace, and returns them as a backup has them.
func lose(t *testing.T, refs ...testenv.Ref) (backup []testenv.Resource) {
	t.Helper()
	for _, ref := range refs {
		backup = append(backup, env.Hub.Get(t, ref))
		env.Hub.Patch(t, ref, "metadata: {finalizers: null}")
		env.Hub.Delete(t, ref)
	}
	return backup
}

// restore creates a resource as Velero does: with a new UID, and no status or managed fields.
func restore(t *testing.T, r testenv.Resource, owners []metav1.OwnerReference) testenv.Resource {
	t.Helper()
	u := r.DeepCopy()
	delete(u.Object, "status")
	u.SetUID("")
	u.SetResourceVersion("")
	u.SetManagedFields(nil)
	u.SetOwnerReferences(owners)
	if err := env.Hub.Client.Create(context.Background(), u, client.FieldOwner("velero")); err != nil {
		t.Fatal(err)
	}
	return testenv.Resource{Unstructured: u}
}

func waitOwner(t *testing.T, child testenv.Ref, owner types.UID) testenv.Resource {
	t.Helper()
	return env.Hub.Wait(t, child, func(r testenv.Resource) error {
		owners := r.GetOwnerReferences()
		return testenv.Expect(len(owners) == 1 && owners[0].UID == owner, "its owners are %v, want %s", owners, owner)
	})
}

func restoreInAnyOrderChangesNothing(s scene, outage outage) {
	t := s.T
	const arn = `(dig "resources" "b" "resource" "status" "atProvider" "arn" "" .observed)`
	s.composition("NAME", xapp, pipeline(
		resource("b", bucket, "{forProvider: {region: north}}"),
		object("a", `{uid: {{ .observed.composite.resource.metadata.uid }}, arn: "{{ `+arn+` }}" {{ if $spec.more }}, more: here {{ end }} }`),
		when(arn, object("dependent", "{}"))))
	composite := s.composite("more: true")
	s.provision(s.bucket("b"), "{arn: arn-1}")
	delivered := []testenv.Resource{env.Hub.WaitField(t, s.delivered("a"), "data.arn", "arn-1"), env.Hub.WaitExists(t, s.delivered("dependent"))}
	s.settled(composite)

	outage.begin()
	backup := lose(t, composite, s.object("a"), s.object("dependent"), s.bucket("b"))
	outage.end()
	a := restore(t, backup[1], nil)
	restored := restore(t, backup[0], nil)
	dependent := restore(t, backup[2], backup[2].GetOwnerReferences())
	env.Hub.WaitCondition(t, composite, "Synced", "False", "Bucket "+s.name+"-b to be restored")
	b := restore(t, backup[3], backup[3].GetOwnerReferences())
	env.Hub.WaitCondition(t, composite, "Synced", "False", "Bucket "+s.name+"-b to be observed again")
	s.provision(s.bucket("b"), "{arn: arn-1}")
	s.settled(composite)

	for _, child := range []testenv.Resource{a, b, dependent} {
		waitOwner(t, child.Ref(), restored.GetUID())
		if is := s.untouched(child); is.GetGeneration() != child.GetGeneration() {
			t.Errorf("the spec was changed:\n%s", is)
		}
	}
	for _, was := range delivered {
		if is := s.untouched(was); is.Str("data") != was.Str("data") {
			t.Errorf("%s had %s, and has %s", was.Ref(), was.Str("data"), is.Str("data"))
		}
	}
	// What the restore wrote is the composite's own again.
	env.Hub.Patch(t, composite, "spec: {more: false}")
	env.Hub.WaitField(t, s.delivered("a"), "data.more", "")
}

func lastResourceAwaitedKeepsValues(s scene, outage outage) {
	t := s.T
	const arn = `"{{ dig "resources" "b" "resource" "status" "atProvider" "arn" "" .observed }}"`
	const status = `"{{ dig "composite" "resource" "status" "source" "" .observed }}"`
	s.composition("NAME", xapp, pipeline(
		"apiVersion: "+xapp.APIVersion+"\nkind: XApp\nstatus: {source: "+arn+"}",
		resource("b", bucket, "{forProvider: {region: north}}"),
		resource("c", bucket, "{forProvider: {source: "+status+", region: {{ $spec.region }} }}")))
	composite := s.composite("region: north")
	s.provision(s.bucket("b"), "{arn: arn-b}")
	s.provision(s.bucket("c"), "{arn: arn-c}")
	env.Hub.WaitField(t, s.bucket("c"), "spec.forProvider.source", "arn-b")
	s.settled(composite)

	outage.begin()
	backup := lose(t, composite, s.bucket("b"), s.bucket("c"))
	restore(t, backup[0], nil)
	restore(t, backup[1], nil)
	c := restore(t, backup[2], nil)
	s.provision(s.bucket("b"), "{arn: arn-b}")
	env.Hub.PatchStatus(t, c.Ref(), `status: {conditions: [{type: Synced, status: "False", reason: ReconcileError, lastTransitionTime: "2026-01-01T00:00:00Z"}]}`)
	outage.end()
	env.Hub.WaitField(t, composite, "status.source", "arn-b")
	s.nudge(composite)
	if is := env.Hub.Get(t, c.Ref()); is.GetGeneration() != c.GetGeneration() {
		t.Errorf("the spec was changed:\n%s", is)
	}

	// It can still be mended.
	env.Hub.Patch(t, composite, "spec: {region: south}")
	if is := env.Hub.WaitField(t, c.Ref(), "spec.forProvider.region", "south"); is.Str("spec.forProvider.source") != "arn-b" {
		t.Errorf("it lost its source:\n%s", is)
	}
}

func collectedCompositeIsMadeAgain(s scene, outage outage) {
	t := s.T
	s.composition("NAME", xapp, pipeline(resource("part", xpart, "{compositionRef: {name: NAME-part}}")))
	s.composition("NAME-part", xpart, pipeline(resource("b", bucket, "{forProvider: {uid: {{ .observed.composite.resource.metadata.uid }} }}"), object("a", "{}")))
	composite, part := s.composite(""), xpart.Named(s.name+"-part")
	s.provision(s.bucket("b"), "{arn: b}")
	s.settled(composite)
	children := []testenv.Resource{env.Hub.Get(t, s.bucket("b")), env.Hub.Get(t, s.object("a")), env.Hub.Get(t, s.delivered("a"))}

	outage.begin()
	restore(t, lose(t, composite)[0], nil)
	collected := env.Hub.Get(t, part)
	env.Hub.Delete(t, part) // as the collector does, for an owner whose UID is gone
	outage.end()

	again := env.Hub.Wait(t, part, func(r testenv.Resource) error {
		return testenv.Expect(r.GetUID() != collected.GetUID(), "it is the old one")
	})
	s.settled(composite)
	waitOwner(t, s.bucket("b"), again.GetUID())
	for _, was := range children {
		if is := s.untouched(was); is.Str("spec") != was.Str("spec") {
			t.Errorf("the spec was changed:\n%s", is)
		}
	}
}

func collectedCompositeIsMadeAgainByANewController(s scene, outage outage) {
	t := s.T
	definition, site := define(t, s.name+"."+group, "XSite", ""), testenv.KindOf(s.name+"."+group+"/v1", "XSite")
	s.composition("NAME", site, pipeline(resource("part", xpart, "{compositionRef: {name: NAME-part}}")))
	s.composition("NAME-part", xpart, pipeline(object("a", "{}")))
	composite, part := s.apply("---\n{apiVersion: "+site.APIVersion+", kind: XSite, metadata: {name: NAME}, spec: {}}\n"), xpart.Named(s.name+"-part")
	s.settled(composite)

	// The parent renders nothing until an edit of its XRD has started a new controller for it.
	env.Hub.Patch(t, composite, "spec: {compositionRef: {name: absent}}")
	env.Hub.WaitCondition(t, composite, "Synced", "False", "absent")
	outage.begin()
	restore(t, lose(t, composite)[0], nil)
	env.Hub.Delete(t, part) // as the collector does, for an owner whose UID is gone
	outage.end()
	env.Hub.WaitGone(t, part)
	env.Hub.Patch(t, definition, "spec: {defaultCompositionRef: {name: "+s.name+"}}")
	env.Hub.WaitCondition(t, definition, "Established", "True")
	env.Hub.Patch(t, composite, "spec: {compositionRef: null}")

	waitOwner(t, part, env.Hub.Get(t, composite).GetUID())
	s.settled(composite)
}

func crossplanesStateIsAdopted(s scene, outage outage) {
	t := s.T
	text, err := os.ReadFile(testenv.Shared(t, "compat/takeover/hub.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	outage.begin()
	uids, loaded := map[types.UID]types.UID{}, map[string]testenv.Resource{}
	for _, r := range testenv.Parse(t, string(text)) {
		if strings.HasPrefix(r.GetKind(), "ProviderConfig") {
			continue
		}
		old, owners := r.GetUID(), r.GetOwnerReferences()
		for i := range owners {
			owners[i].UID = uids[owners[i].UID]
		}
		r.SetOwnerReferences(owners)
		r.SetUID("")
		r.SetResourceVersion("")
		if r.GetNamespace() != "" {
			env.Hub.Applyf(t, "apiVersion: v1\nkind: Namespace\nmetadata: {name: %s}", r.GetNamespace())
		}
		testenv.Eventually(t, func() error { return env.Hub.Client.Create(context.Background(), r.Unstructured) })
		uids[old], loaded[r.GetKind()+"/"+r.GetName()] = r.GetUID(), r
	}
	env.Register(t, "dev", env.Hub)
	outage.end()

	alpha := s.settled(loaded["Note/alpha"].Ref())
	s.settled(loaded["Note/beta"].Ref())
	for _, r := range loaded {
		if is := s.untouched(r); r.GetKind() == "CustomResourceDefinition" && len(is.GetOwnerReferences()) > 0 {
			t.Errorf("%s still has an owner", r.Ref())
		}
	}
	if got := names(env.Hub.List(t, revision, "crossplane.io/composition-name=notes")); !slices.Equal(got, []string{"notes-c19beaa"}) {
		t.Errorf("the revisions are %v", got)
	}
	objects := func() []string { return names(env.Hub.List(t, testenv.Object, "crossplane.io/claim-name=alpha")) }
	object := testenv.Object.Named("alpha-rzjrk-516d3d389505")
	if !slices.Equal(objects(), []string{object.Name}) {
		t.Errorf("the Objects are %v", objects())
	}

	env.Hub.Patch(t, alpha.Ref(), "spec: {text: null}")
	env.Hub.WaitField(t, object, "spec.forProvider.manifest.data", "")
	// A child that has to be made again keeps the name that Crossplane drew for it.
	was := env.Hub.Get(t, object)
	env.Hub.Delete(t, object)
	env.Hub.Wait(t, object, func(r testenv.Resource) error { return testenv.Expect(r.GetUID() != was.GetUID(), "it is the old one") })
	env.Hub.Delete(t, alpha.Ref())
	env.Hub.WaitGone(t, object)
}

// anonymousTemplatesAreAdopted builds what Crossplane leaves of a Composition with an anonymous
// template: owned CRD and revision, and a child that is known by its position and has a random name.
func anonymousTemplatesAreAdopted(s scene, outage outage) {
	t, kind := s.T, testenv.KindOf(s.name+".axle.dev/v1", "XNote")
	controlledBy := func(ref testenv.Ref) string {
		return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: true}]",
			ref.Kind.APIVersion, ref.Kind.Kind, ref.Name, env.Hub.Get(t, ref).GetUID())
	}
	const (
		manifest  = "apiVersion: v1, kind: ConfigMap, metadata: {namespace: NAME, name: a}"
		object    = "apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object"
		resources = "resources: [{base: {" + object + ", spec: {forProvider: {manifest: {" + manifest + "}}}}, " +
			"patches: [{fromFieldPath: spec.text, toFieldPath: spec.forProvider.manifest.data.text}]}]"
	)
	outage.begin()
	definition := s.apply(xrd("NAME.axle.dev", "XNote", ""))
	generated := s.apply(strings.Replace(crd("NAME.axle.dev", "XNote"), "metadata: {", "metadata: {"+controlledBy(definition)+", ", 1))
	env.Hub.WaitCondition(t, generated, "Established", "True")
	s.apply(`---
{apiVersion: apiextensions.crossplane.io/v1, kind: CompositionRevision,
  metadata: {name: NAME-c19beaa, labels: {crossplane.io/composition-name: NAME}, ` + controlledBy(s.composition("NAME", kind, resources)) + `},
  spec: {revision: 1, compositeTypeRef: {apiVersion: NAME.axle.dev/v1, kind: XNote}, ` + resources + `}}`)
	composite := s.apply(`---
{apiVersion: NAME.axle.dev/v1, kind: XNote, metadata: {name: NAME, labels: {crossplane.io/composite: NAME}},
  spec: {text: one, compositionRef: {name: NAME}, resourceRefs: [{` + object + `, name: NAME-rzjrk}]}}`)
	child := env.Hub.Get(t, s.apply(`---
{`+object+`, metadata: {name: NAME-rzjrk, generateName: NAME-, labels: {crossplane.io/composite: NAME}, `+controlledBy(composite)+`},
  spec: {forProvider: {manifest: {`+manifest+`, data: {text: one}}}}}`))
	outage.end()

	s.settled(composite)
	s.untouched(child)
	if owners := env.Hub.Get(t, generated).GetOwnerReferences(); len(owners) > 0 {
		t.Errorf("the CRD still has the owners %v", owners)
	}
	env.Hub.WaitField(t, revision.Named(s.name+"-c19beaa"), "metadata.ownerReferences", "")
	if revisions, objects := s.revisions(), env.Hub.List(t, testenv.Object, "crossplane.io/composite="+s.name); len(revisions) != 1 || len(objects) != 1 {
		t.Errorf("the revisions are %v, and the Objects %v", names(revisions), names(objects))
	}
	env.Hub.Patch(t, composite, "spec: {text: null}")
	env.Hub.WaitField(t, child.Ref(), "spec.forProvider.manifest.data", "")
	env.Hub.Delete(t, child.Ref())
	env.Hub.Wait(t, child.Ref(), func(r testenv.Resource) error {
		return testenv.Expect(r.GetUID() != child.GetUID(), "it is the old one")
	})
}
