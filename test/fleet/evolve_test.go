package fleet_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

// An api is a stage with an XRD of its own, in a group that is named after it.
type api struct {
	stage
	group string
}

func newAPI(t *testing.T, spokes ...string) api {
	t.Parallel()
	s := stage{T: t}.next(longDeadline, spokes...)
	s.composition = s.name
	return api{s, s.name + ".test"}
}

// serve applies the XRD. Root holds the fields of its schema, and a version is "NAME", "-NAME" if
// it is not served, or "*NAME" if it is the referenceable one.
func (a api) serve(kind, root string, versions ...string) {
	a.Helper()
	for i, v := range versions {
		versions[i] = fmt.Sprintf("{name: %s, served: %t, referenceable: %t, schema: {openAPIV3Schema: {type: object, %s}}}",
			strings.TrimLeft(v, "-*"), v[0] != '-', v[0] == '*', root)
	}
	xrd := env.Hub.Applyf(a, `{apiVersion: apiextensions.crossplane.io/v1, kind: CompositeResourceDefinition, metadata: {name: x%[2]ss.%[3]s},
  spec: {group: %[3]s, names: {kind: X%[1]s, plural: x%[2]ss}, claimNames: {kind: %[1]s, plural: %[2]ss}, versions: [%[4]s]}}`,
		kind, strings.ToLower(kind), a.group, strings.Join(versions, ", "))
	env.Hub.Wait(a, xrd, func(r testenv.Resource) error {
		c := r.Condition("Offered")
		return testenv.Expect(c.Status == "True" && c.ObservedGeneration == r.GetGeneration(), "the edit is not served")
	})
}

// template applies a Composition, named after the stage and the kind, in which $spec is the composite's spec.
func (a api) template(kind, version, text string) {
	a.Helper()
	env.Hub.Applyf(a, `{apiVersion: apiextensions.crossplane.io/v1, kind: Composition, metadata: {name: %s-%s}, spec: {
  compositeTypeRef: {apiVersion: %s/%s, kind: X%s}, mode: Pipeline, pipeline: [
  {step: render, functionRef: {name: function-go-templating}, input: {apiVersion: gotemplating.fn.crossplane.io/v1beta1, kind: GoTemplate, source: Inline, inline: {template: %q}}},
  {step: ready, functionRef: {name: function-auto-ready}}]}}`,
		a.name, strings.ToLower(kind), a.group, version, kind, "{{ $xr := .observed.composite.resource }}{{ $spec := $xr.spec }}\n"+text)
}

// page is a template for the ConfigMap that api.page names.
func page(data string) string {
	return `apiVersion: kubernetes.crossplane.io/v1alpha2
kind: Object
metadata: {annotations: {gotemplating.fn.crossplane.io/composition-resource-name: page}}
spec: {forProvider: {manifest: {apiVersion: v1, kind: ConfigMap, data: {` + data + `},
  metadata: {namespace: default, name: "{{ index $xr.metadata.labels "crossplane.io/claim-name" }}-{{ $spec.fleet.spoke }}"}}}}`
}

func (a api) page(claim, spoke string) testenv.Ref {
	return testenv.ConfigMap.In("default", claim+"-"+a.spoke(spoke).Name)
}

func (a api) book(name, version, spec string) string {
	return fmt.Sprintf("{apiVersion: %s/%s, kind: Book, metadata: {name: %s, namespace: %s}, spec: {%s}}", a.group, version, name, a.name, spec)
}

func (a api) release(claim testenv.Ref, spec string) {
	a.Helper()
	env.Hub.Apply(a, a.book(claim.Name, "v1", spec))
	waitPhase(a.T, claim, "Complete")
	waitHealthy(a.T, claim)
}

func (a api) composites(version string) []testenv.Resource {
	return env.Hub.List(a, testenv.KindOf(a.group+"/"+version, "XBook"), "")
}

func (a api) undo(claim testenv.Ref) {
	a.Helper()
	axle(a.T, "rollout undo books."+a.group+"/"+claim.Name+" -n "+a.name)
}

func (a api) refuses(manifest string, words ...string) {
	a.Helper()
	testenv.Eventually(a, func() error {
		err := env.Hub.TryApply(a, manifest)
		for _, word := range words {
			if err == nil || !strings.Contains(err.Error(), word) {
				return fmt.Errorf("want a refusal with %q, got %w", word, err)
			}
		}
		return nil
	})
}

func TestAnUndoAndANewCopyPassATighterSchema(t *testing.T) {
	a := newAPI(t, "a")
	a.serve("Book", `properties: {spec: {type: object, properties: {
  text: {type: string}, old: {type: string}, owner: {type: string}, size: {type: integer}, tags: {type: array, items: {type: object, properties: {key: {type: string}}}}}}}`, "*v1")
	a.template("Book", "v1", page(`text: "{{ $spec.text }}", old: "{{ $spec.old | default "none" }}"`))
	undone, untouched := env.Hub.Apply(t, a.book("undone", "v1", "text: ONE, old: kept, size: 1, tags: [{key: k}]")), env.Hub.Apply(t, a.book("untouched", "v1", "text: OLD"))
	waitHealthy(t, undone)
	waitHealthy(t, untouched)
	a.release(undone, "text: two, owner: me, size: 5")

	a.serve("Book", `x-kubernetes-validations: [{rule: "self.spec.text != 'OLD'"}], properties: {spec: {type: object, required: [owner], properties: {
  text: {type: string, pattern: "^[a-z]+$"}, owner: {type: string, enum: [me]},
  size: {type: integer, minimum: 2, x-kubernetes-validations: [{rule: self >= oldSelf, message: only grows}]},
  tags: {type: array, items: {type: object, properties: {key: {type: string}, value: {type: string, default: any}}}}}}}`, "*v1")
	a.undo(undone)
	waitPhase(t, undone, "Undone")
	a.join("b")
	for _, spoke := range []string{"a", "b"} {
		cluster().WaitField(t, a.page("undone", spoke), "data.text", "ONE")
		cluster().WaitField(t, a.page("undone", spoke), "data.old", "kept")
		cluster().WaitField(t, a.page("untouched", spoke), "data.text", "OLD")
	}
	env.Hub.WaitField(t, undone, "status.placement.healthy", 2)
	env.Hub.WaitField(t, untouched, "status.placement.healthy", 2)
	env.Hub.WaitCondition(t, untouched, "Synced", "True")

	// People are held to the schema, for claims and for composites, whatever version they name.
	a.refuses(a.book("new", "v1", "text: new"), "spec.owner: Required")
	a.refuses(a.book("undone", "v1", "text: two, owner: me, size: 4"), "only grows")
	a.refuses(a.book("new", "hub-only", "text: NEW"), "only the Axle hub")
	copied := fmt.Sprintf("{apiVersion: %s/%%s, kind: XBook, metadata: {name: %s}, spec: {text: NEW, owner: you}}", a.group, a.composites("v1")[0].GetName())
	a.refuses(fmt.Sprintf(copied, "v1"), "spec.text", "spec.owner")
	a.refuses(fmt.Sprintf(copied, "hub-only"), "only the Axle hub")

	env.Hub.Delete(t, untouched)
	env.Hub.WaitGone(t, untouched)
	cluster().WaitGone(t, a.page("untouched", "b"))
	a.release(undone, "text: three, owner: me, size: 5")
	cluster().WaitField(t, a.page("undone", "b"), "data.old", "none")
}

func TestAClaimSaysThatItsEarlierStateHasAnotherType(t *testing.T) {
	a := newAPI(t, "a")
	a.serve("Book", "properties: {spec: {type: object, properties: {size: {type: string}}}}", "*v1")
	a.template("Book", "v1", page(`size: "{{ $spec.size }}"`))
	claim := env.Hub.Apply(t, a.book("web", "v1", "size: large"))
	waitHealthy(t, claim)
	a.release(claim, "")
	a.serve("Book", "properties: {spec: {type: object, properties: {size: {type: integer}}}}", "*v1")
	a.refuses(a.book("other", "v1", "size: large"), "size")
	a.undo(claim)
	env.Hub.WaitCondition(t, claim, "Synced", "False", "the XRD can no longer hold this state", "spec.size")
	env.Hub.Delete(t, claim)
	env.Hub.WaitGone(t, claim)
}

func TestClaimsRunOnThroughANewVersion(t *testing.T) {
	const open = "properties: {spec: {type: object, x-kubernetes-preserve-unknown-fields: true}, status: {type: object, properties: {edition: {type: string}}}}"
	a := newAPI(t, "a")
	// A Book composes a Leaf, and sets its own status by naming the version that it is written for.
	edition := func(version string) {
		a.template("Book", version, fmt.Sprintf(`apiVersion: %[1]s/%[2]s
kind: XLeaf
metadata: {annotations: {gotemplating.fn.crossplane.io/composition-resource-name: leaf}}
spec: {seen: "{{ $xr.apiVersion }}"}
---
{apiVersion: %[1]s/%[2]s, kind: XBook, status: {edition: %[2]s}}`, a.group, version))
	}
	shows := func(claim testenv.Ref, version string) {
		t.Helper()
		cluster().WaitField(t, a.page(claim.Name, "a"), "data.seen", a.group+"/"+version)
		env.Hub.WaitField(t, claim, "status.edition", version)
		env.Hub.WaitCondition(t, claim, "Healthy", "True")
	}
	a.serve("Leaf", open, "*v1")
	a.serve("Book", open, "*v1")
	a.template("Leaf", "v1", page(`seen: "{{ $spec.seen }}"`))
	edition("v1")
	claim, manual := env.Hub.Apply(t, a.book("web", "v1", "")), env.Hub.Apply(t, a.book("manual", "v1", "compositionUpdatePolicy: Manual"))
	shows(claim, "v1")
	shows(manual, "v1")
	before, delivered, copies := waitPhase(t, claim, "Complete"), cluster().Get(t, a.page("web", "a")), a.composites("v1")

	// The XRD goes first.
	a.serve("Book", open, "v1", "*v2")
	fresh := env.Hub.Apply(t, a.book("fresh", "v2", ""))
	shows(fresh, "v1")
	testenv.Eventually(t, func() error {
		for _, leaf := range env.Hub.List(t, testenv.KindOf(a.group+"/v1", "XLeaf"), "") {
			if owner := leaf.GetOwnerReferences()[0].APIVersion; owner != a.group+"/v2" {
				return fmt.Errorf("%s has an owner of %s", leaf.GetName(), owner)
			}
		}
		return nil
	})
	after := env.Hub.Get(t, claim)
	for _, path := range []string{"status.conditions", "status.rollout"} {
		check(t, testenv.Expect(after.Str(path) == before.Str(path), "%s was %s, and is %s", path, before.Str(path), after.Str(path)))
	}
	for _, was := range copies {
		is := env.Hub.Get(t, was.Ref())
		check(t, testenv.Expect(is.GetUID() == was.GetUID() && is.GetGeneration() == was.GetGeneration(), "the composite has changed:\n%s", is))
	}

	// The Composition goes first, and names a version that neither XRD has yet.
	edition("v3")
	shows(claim, "v3")
	waitPhase(t, claim, "Complete")
	a.serve("Book", open, "-v1", "v2", "*v3")
	a.serve("Leaf", open, "-v1", "*v3")

	// An undo returns to a revision for a version that is no longer served.
	claim, manual = testenv.KindOf(a.group+"/v3", "Book").In(a.name, "web"), testenv.KindOf(a.group+"/v3", "Book").In(a.name, "manual")
	a.undo(claim)
	waitPhase(t, claim, "Undone")
	shows(claim, "v1")
	shows(manual, "v1")
	check(t, testenv.Expect(cluster().Get(t, a.page("web", "a")).GetUID() == delivered.GetUID(), "the ConfigMap was made again"))
}

func TestAPauseIsNoChangeAndUsesUpNoDeadline(t *testing.T) {
	t.Parallel()
	s := newStage(t, longDeadline, "a")
	claim := s.claim("")
	waitHealthy(t, claim)
	s.claim("tag: broken")
	env.Hub.WaitCondition(t, claim, "Healthy", "False")
	change, composite := waitPhase(t, claim, "Progressing").Str("status.rollout.change"), s.copies()[0].Ref()

	env.Hub.Patch(t, claim, `metadata: {annotations: {crossplane.io/paused: "true"}}`)
	record := env.Hub.WaitCondition(t, composite, "ReconcilePaused", "True").GetAnnotations()["state.axle.dev/copy"]
	// This stands for a pause of years.
	aged := regexp.MustCompile(`"since":"\d{4}`).ReplaceAllString(record, `"since":"2001`)
	check(t, testenv.Expect(aged != record, "the record has no start of the trial: %s", record))
	env.Hub.Patch(t, composite, fmt.Sprintf("metadata: {annotations: {state.axle.dev/copy: %q}}", aged))

	env.Hub.Patch(t, claim, `metadata: {annotations: {crossplane.io/paused: "false"}}`)
	env.Hub.WaitCondition(t, composite, "ReconcilePaused", "False")
	env.Hub.WaitCondition(t, claim, "Synced", "True")
	resumed := env.Hub.WaitCondition(t, claim, "Healthy", "False")
	check(t, testenv.Expect(resumed.Str("status.rollout.phase") == "Progressing" && resumed.Str("status.rollout.change") == change, "the rollout is %s", resumed.Str("status.rollout")))
	s.expectImage("a", appImage, "app:broken")
}
