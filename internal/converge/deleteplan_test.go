package converge

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/mark"
)

func TestARetiredResourceMeetsItsFate(t *testing.T) {
	manifest := configMap("k: one")
	ours, other, byHand := applyOf(specOf(manifest)), applyOf(specOf(manifest, named("b"))), editBy("kubectl", manifest)
	guest := applyOf(specOf(manifest, named("b"), noCreate))
	del, prune := Retired{Removal: Delete}, Retired{Removal: Prune}
	owned := Retired{Removal: Delete, Overrides: Overrides{Own: true}}
	for name, c := range map[string]struct {
		option    option
		retired   Retired
		live      *unstructured.Unstructured
		holdsData bool
		want      removalAction
		as        string
	}{
		"made":                           {retired: del, live: after(ours), want: deleteResource},
		"data, deleted by name":          {retired: del, live: after(ours), holdsData: true, want: deleteResource},
		"data, pruned":                   {retired: prune, live: after(ours), holdsData: true, want: markRetained},
		"orphaned by policy":             {retired: Retired{Removal: Release}, live: after(ours), want: releaseResource},
		"with an unknown removal":        {retired: Retired{Removal: "Newer"}, live: after(ours), want: releaseResource},
		"adopted":                        {retired: del, live: after(byHand, ours), want: releaseResource},
		"adopted and owned":              {retired: owned, live: after(byHand, ours), want: deleteResource},
		"owned, but never written":       {retired: owned, live: after(byHand), want: releaseResource},
		"owned and observed":             {retired: Retired{Removal: Delete, Overrides: owned.Overrides, Observed: true}, live: after(byHand), want: deleteResource},
		"written by the provider":        {retired: del, live: after(editBy("provider-kubernetes/a", manifest)), want: deleteResource},
		"wanted by another":              {retired: Retired{Removal: Delete, Wanted: true}, live: after(ours), want: markHandedOver},
		"wanted, and never written":      {retired: Retired{Removal: Delete, Wanted: true}, live: after(byHand), want: leaveAlone},
		"shared":                         {retired: del, live: after(ours, other), want: withdrawFields},
		"shared, and orphaned by policy": {retired: Retired{Removal: Release}, live: after(ours, other), want: releaseResource},
		"shared with a guest":            {retired: del, live: after(ours, guest), want: deleteResource},
		"shared with a replaced holder":  {option: replacing("b"), retired: del, live: after(ours, other), want: deleteResource},
		"another hub's":                  {option: onHub("ours"), retired: del, live: after(applyOf(specOf(manifest, onHub("theirs")))), want: leaveAlone},
		"another namespace's": {
			option: inNamespace("ours"), retired: del, live: after(applyOf(specOf(manifest, named("b"), inNamespace("theirs")))), want: leaveAlone,
		},
		"handed over, never written": {retired: del, live: after(other, leftAs("b", mark.HandedOver)), want: deleteResource, as: "b"},
		"the same, with data":        {retired: del, live: after(other, leftAs("b", mark.HandedOver)), holdsData: true, want: markRetained, as: "b"},
		"retained, and confirmed": {
			retired: Retired{Removal: Delete, Retained: true}, live: after(byHand, other, leftAs("b", mark.Retained)), holdsData: true, want: deleteResource, as: "b",
		},
		"confirmed, but taken back": {retired: Retired{Removal: Delete, Retained: true}, live: after(other), want: leaveAlone},
	} {
		s := specOf("")
		if c.option != nil {
			s = specOf("", c.option)
		}
		got := leaveAlone
		if plan, ok := planRemoval(s, c.retired, c.live, ""); ok {
			plan.facts.HoldsData = c.holdsData
			got = plan.action()
			expect(t, name+": acts as another holder", plan.holder == "b", c.as == "b")
		}
		expect(t, name, got, c.want)
	}
}

func TestOnlyAResourceThatIsOursAloneIsDeletedUnread(t *testing.T) {
	s, crd := specOf(configMap("")), specOf(manifestOf("apiextensions.k8s.io/v1", "CustomResourceDefinition", "spec: {}"))
	expect(t, "ours", canDeleteWithoutReading(s, after(applyOf(s)), ""), true)
	for name, live := range map[string]*unstructured.Unstructured{
		"shared":      after(applyOf(s), applyOf(specOf(configMap(""), named("b")))),
		"adopted":     after(editBy("kubectl", configMap("")), applyOf(s)),
		"terminating": after(applyOf(s), terminating),
		"a CRD":       after(applyOf(crd)),
	} {
		expect(t, name, canDeleteWithoutReading(s, live, ""), false)
	}
}

func TestAReleaseTakesOffOnlyTheHoldersOwnTraces(t *testing.T) {
	s, other := specOf(configMap("k: one")), specOf(configMap("k: one"), named("b"))
	expect(t, "the last holder", releasePatch(after(applyOf(s)), "a"), parse(`metadata: {uid: u1, resourceVersion: "7",
  managedFields: [{}], annotations: {`+mark.Key("a")+`: null}, labels: {axle.dev/managed: null}}`))

	shared := releasePatch(after(applyOf(s), applyOf(other)), "a")
	expect(t, "the managers of a shared resource", managersIn(shared), []string{other.manager})
	expect(t, "its labels", field.Get(shared, "metadata", "labels"), nil)
	expect(t, "a patch for another's resource", releasePatch(after(applyOf(other)), "a") != nil, false)
}

func TestARetainedResourceKeepsItsOriginInItsMark(t *testing.T) {
	s := specOf(configMap(""), onHub("h"))
	markAfter := func(live *unstructured.Unstructured) string {
		return field.Text(statePatch(s, live, "a", mark.Retained, true), "metadata", "annotations", mark.Key("a"))
	}
	expect(t, "with a mark", markAfter(after(applyOf(s))), "a "+s.digest+" hub=h retained")
	expect(t, "without one", markAfter(after(editBy("kubectl", configMap("")))), "a none adopted hub=h retained")
	expect(t, "retained already", markAfter(after(applyOf(s), leftAs("a", mark.Retained))), "")
}

func TestContentsCountAsLeavingOnlyIfEveryHolderIsKnownToLetGo(t *testing.T) {
	s := specOf(configMap(""))
	live := after(applyOf(s))
	expect(t, "let go", isUnwanted(live, peersOf(specOf(""))), true)
	expect(t, "still wanted", isUnwanted(live, peersOf(s)), false)
	expect(t, "an unknown holder", isUnwanted(live, peersOf()), false)
	expect(t, "no holder", isUnwanted(after(editBy("kubectl", configMap(""))), peersOf()), false)
}
