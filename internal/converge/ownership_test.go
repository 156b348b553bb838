package converge

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/mark"
)

func TestAnotherHubsOrNamespacesResourceIsNotWritten(t *testing.T) {
	one, two := configMap("k: one"), configMap("k: two")
	theirHub, theirTeam := applyOf(specOf(one, onHub("theirs"))), applyOf(specOf(one, named("b"), inNamespace("theirs")))
	ours := inNamespace("ours")
	for name, c := range map[string]struct {
		spec    *spec
		live    *unstructured.Unstructured
		foreign bool
		reason  Reason
	}{
		"absent":                         {spec: specOf(one, onHub("ours"))},
		"another hub's":                  {specOf(one, onHub("ours")), after(theirHub), true, HeldByAnotherHub},
		"reclaimed":                      {spec: specOf(one, onHub("ours"), reclaim), live: after(theirHub)},
		"marked with an earlier ID":      {spec: specOf(one, func(d *Desired) { d.Hubs = []string{"ours", "theirs"} }), live: after(theirHub)},
		"marked with no ID":              {spec: specOf(one, onHub("ours")), live: after(applyOf(specOf(one)))},
		"another namespace's":            {specOf(two, ours), after(theirTeam), true, HeldByAnotherNamespace},
		"retained by another namespace":  {specOf(two, ours), after(theirTeam, leftAs("b", mark.Retained)), true, HeldByAnotherNamespace},
		"another's, and as we ask":       {specOf(one, ours), after(theirTeam), true, ""},
		"a right guess of a secret":      {specOf(one, ours, sensitive("data.k")), after(theirTeam), true, HeldByAnotherNamespace},
		"not fenced":                     {spec: specOf(two), live: after(theirTeam)},
		"only observed":                  {spec: specOf(two, ours, noCreate, noUpdate), live: after(theirTeam)},
		"shared already":                 {spec: specOf(two, ours), live: after(applyOf(specOf(one, ours)), theirTeam)},
		"a guest that would be an owner": {specOf(two, ours), after(applyOf(specOf(one, ours, noCreate)), theirTeam), true, HeldByAnotherNamespace},
		"with another namespace's guest": {spec: specOf(two, ours), live: after(applyOf(specOf(one, named("b"), inNamespace("theirs"), noCreate)))},
	} {
		problem, foreign := checkForeignOwner(c.spec, observed(c.live))
		expect(t, name, fmt.Sprint(foreign, reasonOf(problem)), fmt.Sprint(c.foreign, c.reason))
	}
}

func TestOnlyAnotherHoldersFieldIsNotTakenByForce(t *testing.T) {
	s, other := specOf(configMap("k: ours")), specOf(configMap("k: theirs"), named("b"))
	held := after(applyOf(other))
	const refused = "Object b holds data.k of ConfigMap shop/c"
	for name, c := range map[string]struct {
		spec    *spec
		live    *unstructured.Unstructured
		manager string
		peer    *spec
		want    string
	}{
		"a person's":                  {s, held, "kubectl", other, "<nil>"},
		"our own, from a create":      {s, held, s.manager, other, "<nil>"},
		"another holder's":            {s, held, other.manager, other, refused},
		"an unknown holder's":         {s, held, other.manager, s, refused},
		"one that changes in step":    {s, held, other.manager, specOf(configMap("k: ours"), named("b")), "<nil>"},
		"one that is replaced":        {specOf(configMap("k: ours"), replacing("b")), held, other.manager, other, "<nil>"},
		"one that has handed it over": {s, after(applyOf(other), leftAs("b", mark.HandedOver)), other.manager, other, "<nil>"},
		"one with another secret": {
			specOf(configMap("k: ours"), sensitive("data.k")), held, other.manager, specOf(configMap("k: theirs"), named("b"), sensitive("data.k")), refused,
		},
	} {
		expect(t, name, fmt.Sprint(checkConflicts(c.spec, observed(c.live), conflictWith(c.manager), peersOf(c.peer))), c.want)
	}
}

func TestOnlyPredecessorsFieldsAreTakenOver(t *testing.T) {
	manifest := configMap("k: one")
	s, other := specOf(manifest), specOf(manifest, named("b"))
	clientSide := editBy(providerClientSide, `{data: {k: one}, metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: "{}"}}}`)
	ours := []string{s.manager}
	for name, c := range map[string]struct {
		spec *spec
		live *unstructured.Unstructured
		want []string
	}{
		"a person's":                    {s, after(editBy("kubectl", manifest)), nil},
		"another holder's":              {s, after(applyOf(other)), nil},
		"a replaced holder's":           {specOf(manifest, replacing("b")), after(applyOf(other)), ours},
		"a retained resource's":         {s, after(editBy("helm", manifest), applyOf(other), leftAs("b", mark.Retained)), []string{"helm", s.manager}},
		"a reclaimed resource's":        {specOf(manifest, onHub("new"), reclaim), after(applyOf(specOf(manifest, named("b"), onHub("old")))), ours},
		"our own, from a create":        {s, after(editBy(s.manager, manifest)), ours},
		"the provider's, for this name": {s, after(editBy("provider-kubernetes/a", manifest)), ours},
		"the provider's, for another":   {s, after(editBy("provider-kubernetes/b", manifest)), nil},
		"the provider's client side":    {s, after(clientSide), ours},
		"that, by a guest":              {specOf(manifest, noCreate), after(clientSide), nil},
		"the provider's finalizer":      {s, after(editBy(providerClientSide, "metadata: {finalizers: [f]}")), nil},
		"without update":                {specOf(manifest, noUpdate), after(clientSide), nil},
	} {
		expect(t, name, managersIn(takeoverPatch(c.spec, c.live)), c.want)
	}

	patch := takeoverPatch(s, after(editBy("provider-kubernetes/a", "{data: {k: one}, metadata: {finalizers: [f]}}")))
	expect(t, "the fields, without the finalizers", field.Map(patch, "metadata", "managedFields", "0", "fieldsV1"), parse(`{"f:data": {"f:k": {}}}`))
}

func TestADeployToolLosesOnlyWhatAnOwnersManifestDrops(t *testing.T) {
	before, next := specOf(configMap("k: one, dropped: x")), configMap("k: one")
	for name, c := range map[string]struct {
		spec *spec
		tool string
		want map[string]any
	}{
		"Helm":             {specOf(next), "helm", parse(`{"f:k": {}, "f:theirs": {}}`)},
		"a controller":     {specOf(next), "operator", nil},
		"for a guest":      {specOf(next, noCreate), "helm", nil},
		"an ignored field": {specOf(next, ignoring("data.dropped")), "helm", nil},
		"nothing dropped":  {before, "helm", nil},
	} {
		live := after(editBy(c.tool, configMap("k: one, dropped: x, theirs: x")), applyOf(before))
		body, _ := applyBody(c.spec, observed(live), applyPlan{}, true)
		expect(t, name, field.Map(disownPatch(c.spec, live, body), "metadata", "managedFields", "0", "fieldsV1", "f:data"), c.want)
	}
}
