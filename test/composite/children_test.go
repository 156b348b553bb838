package composite

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestChildrenFollowTheRender(t *testing.T) {
	s := parallelScene(t)
	s.composition("NAME", xapp, pipeline(object("a", "{{ toJson $spec.data }}"), when("$spec.more", object("b", "{}"))))
	composite := s.composite("data: {one: a, two: b}, more: true")
	s.settled(composite)
	kept := env.Hub.Get(t, s.object("a"))
	env.Hub.Get(t, s.delivered("b"))

	s.composite("data: {one: a}")
	env.Hub.WaitField(t, s.delivered("a"), "data", "map[one:a]")
	env.Hub.WaitGone(t, s.delivered("b"))
	env.Hub.Wait(t, composite, func(r testenv.Resource) error {
		return testenv.Expect(r.Len("spec.resourceRefs") == 1, "it lists a pruned child")
	})
	s.untouched(kept)

	env.Hub.Delete(t, composite)
	env.Hub.WaitGone(t, composite)
	if env.Hub.Exists(t, s.object("a")) || env.Hub.Exists(t, s.delivered("a")) {
		t.Error("the composite went before its child")
	}
}

func TestEditedOrDeletedChildIsPutBack(t *testing.T) {
	s := parallelScene(t)
	s.composition("NAME", xapp, pipeline(resource("b", bucket, "{forProvider: {region: north, public: false}}")))
	s.composite("")
	was := env.Hub.WaitExists(t, s.bucket("b"))
	for _, edit := range []string{"spec: {forProvider: {region: south}}", "spec: {forProvider: {public: null}}", "metadata: {ownerReferences: null}"} {
		env.Hub.Patch(t, s.bucket("b"), edit)
		env.Hub.Wait(t, s.bucket("b"), func(r testenv.Resource) error {
			return testenv.Expect(r.Str("spec") == was.Str("spec") && len(r.GetOwnerReferences()) == 1, "the edit %q stays", edit)
		})
	}
	env.Hub.Delete(t, s.bucket("b"))
	env.Hub.WaitField(t, s.bucket("b"), "spec.forProvider.region", "north")
}

func TestProvidersFieldsAreNotFoughtOver(t *testing.T) {
	s := parallelScene(t)
	s.composition("NAME", xapp, pipeline(resource("b", bucket, "{forProvider: {size: {{ $spec.size }}, tags: [{key: team}]}}")))
	composite := s.composite("size: 1")
	env.Hub.WaitExists(t, s.bucket("b"))
	filled := env.Hub.Patch(t, s.bucket("b"), `
metadata: {annotations: {crossplane.io/external-name: b-123}}
spec: {forProvider: {acl: private, tags: [{key: provider}, {key: team, value: ""}]}}`, client.FieldOwner("provider"))
	s.nudge(composite)
	if is := env.Hub.Get(t, s.bucket("b")); is.GetResourceVersion() != filled.GetResourceVersion() {
		t.Errorf("the hub wrote the resource again:\n%s", is)
	}

	env.Hub.Patch(t, composite, "spec: {size: 2}")
	is := env.Hub.WaitField(t, s.bucket("b"), "spec.forProvider.size", 2)
	if is.Str("spec.forProvider.acl") != "private" || is.GetAnnotations()["crossplane.io/external-name"] != "b-123" {
		t.Errorf("a render took the provider's fields:\n%s", is)
	}
}

func TestExternalNameOutlastsThePatchThatSetIt(t *testing.T) {
	s := parallelScene(t)
	s.composition("NAME", xapp, `
resources:
- name: b
  base: {apiVersion: cloud.test.axle.dev/v1, kind: Bucket, spec: {forProvider: {}}}
  patches:
  - {fromFieldPath: metadata.name, toFieldPath: metadata.name, transforms: [{type: string, string: {fmt: "%s-b"}}]}
  - {fromFieldPath: spec.import, toFieldPath: "metadata.annotations[crossplane.io/external-name]"}
  - {fromFieldPath: spec.size, toFieldPath: spec.forProvider.size}`)
	s.composite("import: old-bucket, size: 1")
	env.Hub.WaitExists(t, s.bucket("b"))
	s.composite("size: 2")
	if is := env.Hub.WaitField(t, s.bucket("b"), "spec.forProvider.size", 2); is.GetAnnotations()["crossplane.io/external-name"] != "old-bucket" {
		t.Errorf("the external name is lost:\n%s", is)
	}
}

func TestFailedRenderDeletesNothing(t *testing.T) {
	s := parallelScene(t)
	s.composition("NAME", xapp, pipeline(when("$spec.broken", `{{ fail "no good" }}`), object("a", "{}")))
	claim := s.claim("")
	s.settled(claim)
	child := env.Hub.Get(t, s.object("a"))

	s.claim("broken: true")
	env.Hub.WaitCondition(t, claim, "Synced", "False", s.name, "render", "no good")
	env.Hub.WaitCondition(t, claim, "Healthy", "False", "no good")
	s.untouched(child)

	env.Hub.Delete(t, claim)
	env.Hub.WaitGone(t, s.delivered("a"))
}

func TestResourceOfAnotherCompositeIsNotTaken(t *testing.T) {
	s := parallelScene(t)
	s.composition("NAME", xapp, pipeline(resource("b", bucket, "{forProvider: {for: {{ .observed.composite.resource.metadata.name }} }}")))
	first := s.composite("")
	held := env.Hub.WaitExists(t, s.bucket("b"))
	second := s.apply("apiVersion: test.axle.dev/v1\nkind: XApp\nmetadata: {name: NAME-second}\nspec: {compositionRef: {name: NAME}}")
	env.Hub.WaitCondition(t, second, "Synced", "False", "XApp "+s.name+" controls it")

	// Not even when the resource is listed by hand.
	env.Hub.Patch(t, second, "spec: {resourceRefs: [{apiVersion: "+bucket.APIVersion+", kind: Bucket, name: "+held.GetName()+"}]}")
	env.Hub.Delete(t, second)
	env.Hub.WaitGone(t, second)
	if is := s.untouched(held); is.Str("spec.forProvider.for") != first.Name {
		t.Errorf("the resource was changed:\n%s", is)
	}
}

func TestResourceWaitsForItsCRD(t *testing.T) {
	s := parallelScene(t)
	late := testenv.KindOf(s.name+".axle.dev/v1", "Gadget")
	s.composition("NAME", xapp, pipeline(resource("g", late, "{size: 1}"), object("a", "{}")))
	composite := s.composite("")
	env.Hub.WaitCondition(t, composite, "Synced", "False", "waiting for the CRD", "Gadget")
	env.Hub.WaitExists(t, s.delivered("a"))

	s.apply(crd("NAME.axle.dev", "Gadget"))
	env.Hub.WaitField(t, late.Named(s.name+"-g"), "spec.size", 1)
	env.Hub.WaitCondition(t, composite, "Synced", "True")
}

func TestPauseHoldsChangesAndDeletion(t *testing.T) {
	s := parallelScene(t)
	s.composition("NAME", xapp, pipeline(object("a", "{text: {{ $spec.text }} }")))
	composite := s.composite("text: one")
	s.settled(composite)
	child := env.Hub.Get(t, s.object("a"))

	env.Hub.Patch(t, composite, `{metadata: {annotations: {crossplane.io/paused: "true"}}, spec: {text: two}}`)
	env.Hub.WaitCondition(t, composite, "Synced", "False", "ReconcilePaused")
	env.Hub.Delete(t, composite)
	env.Hub.WaitCondition(t, composite, "Synced", "False", "ReconcilePaused")
	if is := s.untouched(child); is.GetGeneration() != child.GetGeneration() {
		t.Errorf("a paused composite changed its child:\n%s", is)
	}

	env.Hub.Patch(t, composite, "metadata: {annotations: {crossplane.io/paused: null}}")
	env.Hub.WaitGone(t, composite)
	env.Hub.WaitGone(t, s.delivered("a"))
}

func TestOrphaningDeletionKeepsChildren(t *testing.T) {
	s := parallelScene(t)
	s.composition("NAME", xapp, pipeline(object("a", "{}")))
	composite := s.composite("")
	s.settled(composite)
	child := env.Hub.Get(t, s.object("a"))

	env.Hub.Delete(t, composite, client.PropagationPolicy("Orphan"))
	env.Hub.WaitField(t, composite, "metadata.finalizers", "[orphan]")
	if owners := s.untouched(child).GetOwnerReferences(); len(owners) > 0 {
		t.Errorf("the child still has the owners %v", owners)
	}
}

func TestForegroundDeletionRemovesChildren(t *testing.T) {
	s := parallelScene(t)
	s.composition("NAME", xapp, pipeline(object("a", "{}")))
	composite := s.composite("")
	s.settled(composite)
	if child := env.Hub.Get(t, s.object("a")); child.Str("metadata.ownerReferences[0].blockOwnerDeletion") != "true" {
		t.Errorf("the collector would not wait for the child:\n%s", child)
	}
	env.Hub.Delete(t, composite, client.PropagationPolicy("Foreground"))
	env.Hub.WaitField(t, composite, "metadata.finalizers", "[foregroundDeletion]")
	if env.Hub.Exists(t, s.delivered("a")) {
		t.Error("the delivered resource is left")
	}
}

func TestExtraResourcesAreWatched(t *testing.T) {
	s := parallelScene(t)
	s.composition("NAME", xapp, pipeline(`apiVersion: meta.gotemplating.fn.crossplane.io/v1alpha1
kind: ExtraResources
requirements:
  buckets: {apiVersion: cloud.test.axle.dev/v1, kind: Bucket, matchLabels: {for: NAME}}`,
		object("a", `{count: "{{ len (dig "extraResources" "buckets" "items" list .) }}"}`)))
	s.composite("")
	env.Hub.WaitField(t, s.delivered("a"), "data.count", "0")
	s.apply("apiVersion: cloud.test.axle.dev/v1\nkind: Bucket\nmetadata: {name: NAME, labels: {for: NAME}}")
	env.Hub.WaitField(t, s.delivered("a"), "data.count", "1")
}

func TestConnectionDetailsReachTheClaim(t *testing.T) {
	s := parallelScene(t)
	kind := testenv.KindOf(s.name+".axle.dev/v1", "XStore")
	s.apply(xrd("NAME.axle.dev", "XStore", "Store") + "  connectionSecretKeys: [password]\n")
	s.composition("NAME", kind, `
writeConnectionSecretsToNamespace: NAME
resources:
- name: b
  base: {apiVersion: cloud.test.axle.dev/v1, kind: Bucket, spec: {forProvider: {}, writeConnectionSecretToRef: {namespace: NAME, name: from-provider}}}
  connectionDetails: [{fromConnectionSecretKey: password}, {fromConnectionSecretKey: root}]
  readinessChecks: [{type: None}]`)
	claim := s.apply("apiVersion: NAME.axle.dev/v1\nkind: Store\nmetadata: {name: store, namespace: NAME}\nspec: {writeConnectionSecretToRef: {name: for-claim}}")
	for password, encoded := range map[string]string{"first-secret": "Zmlyc3Qtc2VjcmV0", "second-secret": "c2Vjb25kLXNlY3JldA=="} {
		s.apply("apiVersion: v1\nkind: Secret\nmetadata: {name: from-provider, namespace: NAME}\nstringData: {root: unlisted, password: " + password + "}")
		env.Hub.WaitField(t, testenv.Secret.In(s.name, "for-claim"), "data", "map[password:"+encoded+"]")
	}
	composite := env.Hub.Get(t, kind.Named(env.Hub.Get(t, claim).Str("spec.resourceRef.name")))
	own := env.Hub.Get(t, testenv.Secret.In(s.name, string(composite.GetUID())))
	if strings.Contains(env.Axle.Log(), "second-secret") {
		t.Error("the hub logged a connection detail")
	}
	env.Hub.Delete(t, claim)
	env.Hub.WaitGone(t, own.Ref())
}

func TestItsConnectionSecretIsNoChildOfAComposite(t *testing.T) {
	s := parallelScene(t)
	s.composition("NAME", xapp, `
resources:
- name: s
  base: {apiVersion: v1, kind: Secret, stringData: {a: b}}
  readinessChecks: [{type: None}]
  patches: [{fromFieldPath: metadata.name, toFieldPath: metadata.namespace}]`)
	composite := s.composite("writeConnectionSecretToRef: {namespace: NAME, name: first}")
	first := env.Hub.WaitExists(t, testenv.Secret.In(s.name, "first"))
	env.Hub.Patch(t, composite, "spec: {writeConnectionSecretToRef: {name: second}}")
	second := env.Hub.WaitExists(t, testenv.Secret.In(s.name, "second"))
	s.nudge(composite)
	if refs := s.settled(composite).Field("spec.resourceRefs").([]any); len(refs) != 1 {
		t.Errorf("want only the composed Secret, got %v", refs)
	}
	s.untouched(first)
	s.untouched(second)
}

func TestConnectionSecretDoesNotOverwriteAnother(t *testing.T) {
	s := parallelScene(t)
	s.composition("NAME", xapp, pipeline(object("a", "{}")))
	secret := env.Hub.Get(t, s.apply("apiVersion: v1\nkind: Secret\nmetadata: {name: mine, namespace: NAME}\nstringData: {a: b}"))
	composite := s.composite("writeConnectionSecretToRef: {namespace: NAME, name: mine}")
	env.Hub.WaitCondition(t, composite, "Synced", "False", "exists already")
	env.Hub.Delete(t, composite)
	env.Hub.WaitGone(t, composite)
	if is := s.untouched(secret); is.GetResourceVersion() != secret.GetResourceVersion() {
		t.Error("the Secret was changed")
	}
}

// Crossplane's Resources mode patches, and the API server drops what it does not know. Its pipelines apply.
func TestAStaleFieldIsLeftOutInResourcesModeAndRefusedInAPipeline(t *testing.T) {
	s := parallelScene(t)
	disk := testenv.KindOf(s.name+"."+group+"/v1", "Disk")
	define := func(fields string) {
		strict := "{openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {" + fields + "}}}}}"
		env.Hub.WaitCondition(s, env.Hub.Apply(s, strings.Replace(crd(s.name+"."+group, "Disk"), openSchema, strict, 1)), "Established", "True")
	}
	define("size: {type: integer}")
	s.composition("NAME", xapp, fmt.Sprintf(`
resources:
- {name: disk, readinessChecks: [{type: None}], base: {apiVersion: %s, kind: Disk, spec: {size: 1, zone: a}}}
- name: map
  base: {apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, spec: {forProvider: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: NAME, name: c}, spec: {}}}}}
`, disk.APIVersion))
	claim := s.claim("")
	s.settled(claim)
	env.Hub.WaitCondition(s, claim, "UnsupportedFields", "True", "spec.zone of resource disk", "spec.forProvider.manifest.spec of resource map")
	made := env.Hub.List(s, disk, "")[0]

	define("size: {type: integer}, zone: {type: string}")
	env.Hub.WaitField(s, made.Ref(), "spec", "map[size:1 zone:a]")
	env.Hub.Wait(s, claim, func(r testenv.Resource) error {
		return testenv.Expect(!strings.Contains(r.Condition("UnsupportedFields").Message, "spec.zone"), "it still names the field")
	})

	piped := newScene(t)
	piped.composition("NAME", xapp, pipeline(resource("disk", disk, "{size: 1, tier: cold}")))
	env.Hub.WaitCondition(piped, piped.composite(""), "Synced", "False", ".spec.tier: field not declared in schema")
}
