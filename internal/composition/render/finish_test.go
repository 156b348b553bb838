package render

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/apis/names"
	"github.com/axle-hub/axle/internal/composition/internal/value"
)

func namesOf(plan *Plan) map[string]string {
	all := map[string]string{}
	for _, r := range plan.Resources {
		all[r.Name] = r.Object.GetName()
	}
	for _, u := range plan.Keep {
		all[u.GetName()] = "keep"
	}
	for _, u := range plan.Prune {
		all[u.GetName()] = "prune"
	}
	return all
}

func derived(resource string) string {
	return names.Child("shop", names.Parent{GroupKind: schema.GroupKind{Group: "example.org", Kind: "XApp"}, Name: "shop"}, "", resource)
}

func TestNamesAndPruning(t *testing.T) {
	bare := func(name string) Observed {
		return Observed{Resource: object(t, `{apiVersion: example.org/v1, kind: Widget, metadata: {name: `+name+`}}`)}
	}
	named := func(name string) string { return `{name: ` + name + `, ` + base + `},` }
	const patchedName = `{name: a, ` + base + `, patches: [{fromFieldPath: spec.v, toFieldPath: metadata.name}]}`
	for name, c := range map[string]struct {
		spec     string
		observed []Observed
		want     map[string]string
	}{
		"existing, new and dropped": {legacy(named("a") + named("b")), []Observed{existing(t, "c", ""), existing(t, "a", "")},
			map[string]string{"a": "old-a", "b": derived("b"), "old-c": "prune"}},
		"a patched name":               {legacy(patchedName), nil, map[string]string{"a": "given"}},
		"an existing name wins":        {legacy(patchedName), []Observed{existing(t, "a", "")}, map[string]string{"a": "old-a"}},
		"only the template is renamed": {legacy(patchedName), []Observed{{}, bare("given")}, map[string]string{"a": "given"}},
		"anonymous, by position": {legacy(`{` + base + `}, {` + base + `}`), []Observed{{}, bare("second")},
			map[string]string{"resource-0": derived("resource-0"), "resource-1": "second"}},
		"anonymous templates gain names": {legacy(named("a") + named("b")), []Observed{existing(t, "resource-1", ""), existing(t, "resource-0", "")},
			map[string]string{"a": "old-resource-0", "b": "old-resource-1"}},
		"a pipeline keeps what it cannot identify": {pipeline(patchStep(named("a"))), []Observed{bare("stray")},
			map[string]string{"a": derived("a"), "stray": "keep"}},
		"one name twice": {legacy(patchedName + `, {name: b` + patchedName[len("{name: a"):]), nil, map[string]string{"a": "given"}},
	} {
		t.Run(name, func(t *testing.T) {
			same(t, namesOf(mustPlan(t, c.spec, Input{Composite: composite(t, "v: given"), Observed: c.observed})), c.want)
		})
	}
}

func TestALegacyResourceCannotChangeKind(t *testing.T) {
	spec := legacy(`{base: {apiVersion: v1, kind: Gadget}}`)
	in := Input{Composite: composite(t, ""), Observed: []Observed{existing(t, "resource-0", "")}}
	_, err := mustCompile(t, spec).Finish(in, mustRender(t, spec, in))
	failsWith(t, err, `resource "resource-0": exists as Widget "old-resource-0" and cannot become a Gadget`)
}

func TestACompositionCannotSetWhatIsTheHubs(t *testing.T) {
	xr := composite(t, "")
	xr.SetLabels(map[string]string{"crossplane.io/composite": "root", "crossplane.io/claim-name": "c"})
	xr.SetAnnotations(map[string]string{"state.axle.dev/first-uid": "u0"})
	var upward string
	for _, path := range []string{"spec.fleet.spoke", "spec.claimRef.name", "spec.own", "status.conditions", "status.own", "metadata.annotations[state.axle.dev/x]", "metadata.labels.own"} {
		upward += `{type: ToCompositeFieldPath, fromFieldPath: kind, toFieldPath: "` + path + `"},`
	}
	plan := mustPlan(t, legacy(`{name: w, base: {apiVersion: v1, kind: Widget, status: {a: b}, metadata: {uid: x, ownerReferences: [{controller: true}],
labels: {crossplane.io/claim-name: forged, crossplane.io/claim-namespace: forged, own: label}, annotations: {state.axle.dev/targets: x}}},
patches: [{fromFieldPath: metadata.uid, toFieldPath: spec.uid}, `+upward+`]}`), Input{Composite: xr, Observed: []Observed{existing(t, "w", "")}})
	same(t, any(plan.Resources[0].Object.Object), parse(t, `{apiVersion: v1, kind: Widget, spec: {uid: u0}, metadata: {name: old-w, generateName: root-,
labels: {crossplane.io/composite: root, crossplane.io/claim-name: c, own: label}, annotations: {crossplane.io/composition-resource-name: w},
ownerReferences: [{apiVersion: example.org/v1, kind: XApp, name: shop, uid: u1, controller: true, blockOwnerDeletion: true}]}}`))
	own := map[string]any{"own": "Widget"}
	same(t, []any{plan.Spec, plan.Status, plan.Labels, len(plan.Annotations)}, []any{own, own, map[string]string{"own": "Widget"}, 0})
}

func TestFleetDefaults(t *testing.T) {
	const fleet, object = `{spoke: eu, driftPolicy: Report, values: {domain: d}}`, `{base: {apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, spec: `
	in := Input{Composite: composite(t, "fleet: "+fleet), IsComposite: func(k schema.GroupKind) bool { return k.Kind == "XDB" }}
	spec := legacy(object + `{providerConfigRef: {name: default}}}},` + object + `{providerConfigRef: {name: us}, drift: {policy: Repair}}}},
{base: {apiVersion: example.org/v1, kind: XDB, spec: {fleet: {spoke: prod}}}},
{` + base + `, patches: [{type: FromEnvironmentFieldPath, fromFieldPath: domain, toFieldPath: spec.a}, {type: FromEnvironmentFieldPath, fromFieldPath: spoke.name, toFieldPath: spec.b}]}`)
	specs := func() (all []any) {
		for _, r := range mustPlan(t, spec, in).Resources {
			all = append(all, r.Object.Object["spec"])
		}
		return all
	}
	same(t, any(specs()), parse(t, `[{providerConfigRef: {name: eu}, drift: {policy: Report}}, {providerConfigRef: {name: us}, drift: {policy: Repair}}, {fleet: `+fleet+`}, {a: d, b: eu}]`))
	in.IgnoreFleet = true
	same(t, any(specs()), parse(t, `[{providerConfigRef: {name: default}}, {providerConfigRef: {name: us}, drift: {policy: Repair}}, {}, null]`))
	same(t, value.At[string](in.Composite.Object, "spec", "fleet", "spoke"), "eu")
}
