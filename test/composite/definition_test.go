package composite

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

var clusterRole = testenv.KindOf("rbac.authorization.k8s.io/v1", "ClusterRole")

func TestDeletedXRDWaitsForItsInstancesAndDeletesNone(t *testing.T) {
	s := parallelScene(t)
	group := s.name + ".axle.dev"
	definition := define(t, group, "XNote", "Note")
	crds := []testenv.Ref{testenv.CRD.Named("xnotes." + group), testenv.CRD.Named("notes." + group)}
	for _, ref := range crds {
		if owners := env.Hub.Get(t, ref).GetOwnerReferences(); len(owners) > 0 {
			t.Errorf("%s has the owners %v", ref, owners)
		}
	}
	s.composition("NAME", testenv.KindOf(group+"/v1", "XNote"), pipeline(object("a", "{}")))
	claim := s.settled(s.apply("apiVersion: NAME.axle.dev/v1\nkind: Note\nmetadata: {name: memo, namespace: NAME}\nspec: {}"))

	env.Hub.Delete(t, definition, client.PropagationPolicy("Foreground"))
	env.Hub.WaitCondition(t, definition, "Established", "False", "Terminating", "Note "+s.name+"/memo", "XNote memo-")
	// The collector finds no dependants, and takes its finalizer away.
	env.Hub.Patch(t, definition, "metadata: {finalizers: [defined.apiextensions.crossplane.io, offered.apiextensions.crossplane.io]}")
	s.untouched(claim)

	env.Hub.Delete(t, claim.Ref())
	for _, ref := range append(crds, definition, s.delivered("a"), clusterRole.Named("axle:xrd:xnotes."+group+":hub")) {
		env.Hub.WaitGone(t, ref)
	}
}

func TestXRDLeavesAnotherCRDAlone(t *testing.T) {
	s := parallelScene(t)
	group := s.name + ".axle.dev"
	foreign := env.Hub.WaitCondition(t, env.Hub.Apply(t, crd(group, "Thing")), "Established", "True")
	definition := env.Hub.Apply(t, xrd(group, "Thing", ""))
	env.Hub.WaitCondition(t, definition, "Established", "False", "CRDConflict", "was not made for this XRD")
	if env.Hub.Exists(t, clusterRole.Named("axle:xrd:things."+group+":hub")) {
		t.Error("the hub gave itself rights on another's kind")
	}
	env.Hub.Delete(t, definition)
	env.Hub.WaitGone(t, definition)
	if is := s.untouched(foreign); is.GetGeneration() != foreign.GetGeneration() {
		t.Errorf("the CRD was changed:\n%s", is)
	}

	define(t, group, "XFirst", "Note")
	second := env.Hub.Apply(t, xrd(group, "XSecond", "Note"))
	env.Hub.WaitCondition(t, second, "Offered", "False", "belongs to XRD xfirsts."+group)
}

func TestXRDEditsReachItsCRDAndABadOneBreaksNothing(t *testing.T) {
	s := parallelScene(t)
	group := s.name + ".axle.dev"
	definition := define(t, group, "XNote", "")
	s.composition("NAME", testenv.KindOf(group+"/v1", "XNote"), pipeline(object("a", `{text: "{{ $spec.text }}"}`)))

	s.apply(xrd(group, "XNote", "") + "  - {name: v2, served: true, referenceable: false, schema: " + openSchema + "}\n")
	note := s.apply("apiVersion: NAME.axle.dev/v2\nkind: XNote\nmetadata: {name: NAME}\nspec: {text: one}")
	env.Hub.WaitField(t, s.delivered("a"), "data.text", "one")

	generated := testenv.CRD.Named("xnotes." + group)
	env.Hub.Patch(t, generated, "spec: {names: {categories: [edited]}}")
	env.Hub.WaitField(t, generated, "spec.names.categories", "[composite]")

	s.apply(strings.Replace(xrd(group, "XNote", ""), "spec: {type: object,", "spec: {type: object, properties: {text: {type: prose}},", 1))
	env.Hub.WaitCondition(t, definition, "Established", "False", "InvalidDefinition", "prose")
	env.Hub.Patch(t, note, "spec: {text: two}")
	env.Hub.WaitField(t, s.delivered("a"), "data.text", "two")
}

func TestXRDGetsAggregatedRoles(t *testing.T) {
	t.Parallel()
	for suffix, want := range map[string]struct{ label, resources, verbs string }{
		"view": {"rbac.authorization.k8s.io/aggregate-to-view", "[apps]", "[get list watch]"},
		"edit": {"rbac.authorization.k8s.io/aggregate-to-edit", "[apps]", "[get list watch create update patch delete deletecollection]"},
		"hub":  {"rbac.axle.dev/aggregate-to-hub", "[xapps xapps/status xapps/finalizers]", "[get list watch create update patch delete deletecollection]"},
	} {
		ref := clusterRole.Named("axle:xrd:xapps." + group + ":" + suffix)
		env.Hub.Delete(t, ref)
		role := env.Hub.WaitExists(t, ref)
		if role.GetLabels()[want.label] != "true" || role.Str("rules[0].resources") != want.resources || role.Str("rules[0].verbs") != want.verbs {
			t.Errorf("want %+v, got\n%s", want, role)
		}
	}
}

func TestRemovedXRDLeavesNoGoroutineOrSeries(t *testing.T) {
	s := newScene(t)
	group := s.name + ".axle.dev"
	round := func() {
		definition := define(t, group, "XNote", "Note")
		testenv.Eventually(t, func() error {
			return testenv.Expect(env.Axle.Metrics(t).Has("axle_reconciles_total", "kind=XNote."+group), "the kind has no series")
		})
		env.Hub.Delete(t, definition)
		env.Hub.WaitGone(t, definition)
		testenv.Eventually(t, func() error {
			for name, family := range env.Axle.Metrics(t) {
				if strings.Contains(family.String(), group) {
					return fmt.Errorf("%s still has a series for the XRD", name)
				}
			}
			return nil
		})
	}
	round()
	before := env.Axle.Metrics(t).Sum("go_goroutines")
	const rounds = 4
	for range rounds {
		round()
	}
	testenv.Eventually(t, func() error {
		after := env.Axle.Metrics(t).Sum("go_goroutines")
		return testenv.Expect(after < before+rounds, "%v goroutines grew to %v in %d rounds", before, after, rounds)
	})
}

func TestDemoPackageIsAccepted(t *testing.T) {
	t.Parallel()
	root := testenv.Shared(t, "compat/gitops-demo/package")
	definitions, _ := filepath.Glob(filepath.Join(root, "*", "definition.yaml"))
	compositions, _ := filepath.Glob(filepath.Join(root, "*", "composition", "*.yaml"))
	if len(definitions) != 3 || len(compositions) != 6 {
		t.Fatalf("found %v", slices.Concat(definitions, compositions))
	}
	for _, ref := range env.Hub.ApplyFile(t, definitions...) {
		env.Hub.WaitCondition(t, ref, "Established", "True")
		env.Hub.WaitCondition(t, ref, "Offered", "True")
	}
	for _, ref := range env.Hub.ApplyFile(t, compositions...) {
		env.Hub.WaitCondition(t, ref, "Ready", "True")
	}
}
