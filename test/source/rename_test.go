package source_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

// shelves defines the claim Shelf, which delivers a ConfigMap for each of its items.
func (f fixtures) shelves() string {
	return fmt.Sprintf(`
apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: xshelves.%[1]s.example.com}
spec:
  group: %[1]s.example.com
  names: {kind: XShelf, plural: xshelves}
  claimNames: {kind: Shelf, plural: shelves}
  versions:
  - name: v1
    served: true
    referenceable: true
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {text: {type: string}, items: {type: array, items: {type: string}}}}}}}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: %[1]s}
spec:
  compositeTypeRef: {apiVersion: %[1]s.example.com/v1, kind: XShelf}
  mode: Pipeline
  pipeline:
  - step: render
    functionRef: {name: function-go-templating}
    input:
      apiVersion: gotemplating.fn.crossplane.io/v1beta1
      kind: GoTemplate
      source: Inline
      inline:
        template: |
          {{- $spec := .observed.composite.resource.spec }}
          {{- range $spec.items }}
          ---
          apiVersion: kubernetes.crossplane.io/v1alpha2
          kind: Object
          metadata: {annotations: {gotemplating.fn.crossplane.io/composition-resource-name: {{ . }} }}
          spec:
            providerConfigRef: {name: %[1]s}
            forProvider: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s-{{ . }}, namespace: default}, data: {text: {{ $spec.text }} }}}
          {{- end }}
`, f.name)
}

func (f fixtures) shelf(name, text string, items ...string) string {
	return fmt.Sprintf("---\n{apiVersion: %s.example.com/v1, kind: Shelf, metadata: {name: %s}, spec: {text: %s, items: [%s]}}\n",
		f.name, name, text, strings.Join(items, ", "))
}

func (f fixtures) shelfRef(name string) testenv.Ref {
	return testenv.KindOf(f.name+".example.com/v1", "Shelf").In(f.name, name)
}

// keeps waits until a resource on the spoke has the text, and returns a check that it is still the same
// resource once it has another.
func (tm *team) keeps(name, text string) (stillThere func(text string)) {
	tm.t.Helper()
	uid := env.Spoke("spoke").WaitField(tm.t, tm.delivered(name), "data.text", text).GetUID()
	return func(text string) {
		tm.t.Helper()
		if got := env.Spoke("spoke").WaitField(tm.t, tm.delivered(name), "data.text", text); got.GetUID() != uid {
			tm.t.Errorf("%s was made anew", got.Ref())
		}
	}
}

func TestHoldersBelowASourceWaitForItsChangeButNotForItsSuspension(t *testing.T) {
	t.Parallel()
	tm := newTeamWithSpoke(t)
	tm.Commit(files{"dev/apis.yaml": tm.shelves(), "dev/app.yaml": tm.shelf("a", "one", "a", "first", "second")})
	src := tm.synced("dev")
	stillThere := tm.keeps("first", "one")
	env.Spoke("spoke").WaitExists(t, tm.delivered("second"))

	tm.push(src, files{"dev/app.yaml": tm.shelf("a", "two", "a", "second"), "dev/new.yaml": tm.object("new", "new", "broken")})
	env.Spoke("spoke").WaitField(t, tm.delivered("a"), "data.text", "two")
	env.Hub.Wait(t, tm.shelfRef("a"), func(r testenv.Resource) error {
		healthy := r.Condition("Healthy")
		return testenv.Expect(healthy.Status == "True" && healthy.ObservedGeneration == r.GetGeneration(), "the change is not Healthy")
	})
	stillThere("one")

	env.Hub.Patch(t, src, "spec: {suspend: true}")
	env.Hub.WaitCondition(t, src, "Synced", "False", "Suspended")
	env.Hub.Patch(t, tm.objectRef("new"), "spec: {forProvider: {manifest: {data: {text: mended}}}}")
	env.Spoke("spoke").WaitGone(t, tm.delivered("first"))
	env.Hub.Patch(t, tm.shelfRef("a"), "spec: {items: [a]}")
	env.Spoke("spoke").WaitGone(t, tm.delivered("second"))
}

func TestRenamedObjectKeepsItsResource(t *testing.T) {
	t.Parallel()
	tm := newTeamWithSpoke(t)
	tm.Commit(files{"dev/app.yaml": tm.object("old", "settings", "one")})
	src := tm.synced("dev")
	stillThere := tm.keeps("settings", "one")
	tm.push(src, files{"dev/app.yaml": tm.object("new", "settings", "two")})
	env.Hub.WaitGone(t, tm.objectRef("old"))
	env.Hub.WaitCondition(t, tm.objectRef("new"), "Healthy", "True")
	stillThere("two")
}

func TestRenamedClaimKeepsItsResources(t *testing.T) {
	t.Parallel()
	tm := newTeamWithSpoke(t)
	tm.Commit(files{"dev/apis.yaml": tm.shelves(), "dev/app.yaml": tm.shelf("old", "one", "kept", "dropped")})
	src := tm.synced("dev")
	stillThere := tm.keeps("kept", "one")
	env.Spoke("spoke").WaitExists(t, tm.delivered("dropped"))
	tm.push(src, files{"dev/app.yaml": tm.shelf("new", "two", "kept")})
	env.Hub.WaitGone(t, tm.shelfRef("old"))
	env.Hub.WaitCondition(t, tm.shelfRef("new"), "Healthy", "True")
	env.Spoke("spoke").WaitGone(t, tm.delivered("dropped"))
	stillThere("two")
}

func TestResourceThatMovesBetweenClaimsKeepsItsUID(t *testing.T) {
	t.Parallel()
	tm := newTeamWithSpoke(t)
	withA := tm.shelf("a", "one", "a", "moving", "dropped") + tm.shelf("b", "two", "b")
	tm.Commit(files{"dev/apis.yaml": tm.shelves(), "dev/app.yaml": withA})
	src := tm.synced("dev")
	stillThere := tm.keeps("moving", "one")
	env.Spoke("spoke").WaitExists(t, tm.delivered("dropped"))

	// What is dropped goes once the gate is open, so by then the rest has met its fate too.
	tm.push(src, files{"dev/app.yaml": tm.shelf("a", "one", "a") + tm.shelf("b", "two", "b", "moving", "brief")})
	env.Spoke("spoke").WaitGone(t, tm.delivered("dropped"))
	stillThere("two")

	tm.push(src, files{"dev/app.yaml": tm.shelf("a", "one", "a", "moving") + tm.shelf("b", "two", "b")})
	env.Spoke("spoke").WaitGone(t, tm.delivered("brief"))
	stillThere("one")
}

func TestResourceThatMovesIntoACompositionAndBackIsHandedOver(t *testing.T) {
	t.Parallel()
	tm := newTeamWithSpoke(t)
	tm.Commit(files{"dev/apis.yaml": tm.shelves(), "dev/app.yaml": tm.object("kept", "kept", "one")})
	src := tm.synced("dev")
	stillThere := tm.keeps("kept", "one")
	uid := env.Hub.Get(t, tm.objectRef("kept")).GetUID()

	named := strings.Replace(tm.shelves(), "metadata: {annotations:", "metadata: {name: "+tm.name+"-{{ . }}, annotations:", 1)
	tm.push(src, files{"dev/apis.yaml": named})
	// Not a claim, which takes over nothing on a hub with Environments.
	composite := strings.Replace(tm.shelf(tm.name, "two", "kept"), "kind: Shelf", "kind: XShelf", 1)
	tm.push(src, files{"dev/app.yaml": composite})
	if got := intact(t, env.Hub, tm.objectRef("kept")); got.GetUID() != uid || got.Str(holderPath) != "" || len(got.GetOwnerReferences()) != 1 {
		t.Errorf("the composite does not have it alone:\n%s", got)
	}
	stillThere("two")

	composite = strings.Replace(tm.shelf(tm.name, "two", "other"), "kind: Shelf", "kind: XShelf", 1)
	tm.push(src, files{"dev/app.yaml": composite, "dev/kept.yaml": tm.object("kept", "kept", "three")})
	if got := env.Hub.WaitField(t, tm.objectRef("kept"), "metadata.ownerReferences", ""); got.GetUID() != uid || got.Str(holderPath) == "" {
		t.Errorf("the Source does not have it back:\n%s", got)
	}
	stillThere("three")
}
