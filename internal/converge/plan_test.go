package converge

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/compare"
	"github.com/axle-hub/axle/internal/converge/mark"
	"github.com/axle-hub/axle/internal/converge/restart"
)

func TestAWriteIsMadeOnlyWhenNeededAndAllowed(t *testing.T) {
	exists, some := after(editBy("kubectl", configMap(""))), []compare.Difference{{}}
	edited := assessment{current: true, changed: some}
	for name, c := range map[string]struct {
		option   option
		live     *unstructured.Unstructured
		a        assessment
		progress writeProgress
		patched  bool
		want     writeNeed
	}{
		"absent":                             {want: deliver},
		"absent, and no create":              {option: noCreate},
		"absent under report only":           {option: reportOnly, want: deliver},
		"absent, as a Job that has run":      {a: assessment{current: true}},
		"gone right after our apply":         {a: assessment{deleted: true}, progress: writeProgress{applied: true}},
		"deleted":                            {a: assessment{deleted: true}, want: repair},
		"deleted under report only":          {option: reportOnly, a: assessment{deleted: true}},
		"converged":                          {live: exists, a: assessment{current: true}},
		"a new manifest":                     {live: exists, want: deliver},
		"a new manifest under report only":   {option: reportOnly, live: exists, want: deliver},
		"a new manifest, and no update":      {option: noUpdate, live: exists},
		"terminating":                        {live: after(editBy("kubectl", configMap("")), terminating)},
		"edited":                             {live: exists, a: edited, want: repair},
		"edited under report only":           {option: reportOnly, live: exists, a: edited},
		"edited right after our apply":       {live: exists, a: edited, progress: writeProgress{applied: true}},
		"unmarked":                           {live: exists, a: assessment{current: true, unmarked: true}, want: repair},
		"unmarked under report only":         {option: reportOnly, live: exists, a: assessment{current: true, unmarked: true}, want: repair},
		"unmarked and edited, report only":   {option: reportOnly, live: exists, a: assessment{current: true, unmarked: true, changed: some}},
		"normalised by the server":           {live: exists, a: assessment{current: true, altered: some}},
		"mutated on admission":               {live: exists, a: assessment{current: true, altered: some, mutators: "webhook w"}, want: repair},
		"after a takeover":                   {live: exists, a: edited, progress: writeProgress{applied: true, unfinished: true}, want: deliver},
		"after the removal of an obstacle":   {live: exists, a: assessment{current: true}, progress: writeProgress{unfinished: true}, patched: true, want: deliver},
		"edited since that removal, a rival": {live: exists, a: edited, progress: writeProgress{unfinished: true}, patched: true, want: repair},
	} {
		s := specOf(configMap(""))
		if c.option != nil {
			s = specOf(configMap(""), c.option)
		}
		expect(t, name, decideWrite(s, c.live, c.a, c.progress, c.patched), c.want)
	}
}

func TestTheBodyOfAnApplyHasTheStoredLabelAndMark(t *testing.T) {
	body, _ := applyBody(specOf(configMap("k: one"), onHub("h1"), inNamespace("team"), noCreate), observed(nil), applyPlan{}, true)
	expect(t, "body", body, parse(`{apiVersion: v1, kind: ConfigMap, data: {k: one}, metadata: {name: c, namespace: shop,
  labels: {axle.dev/managed: "true"}, annotations: {object.axle.dev/ca978112ca1bbdcafac2: a b1e4321d36f379048c06 guest adopted hub=h1 namespace=team}}}`))
}

func TestAnApplyLeavesToOthersWhatTheyMayDecide(t *testing.T) {
	deployment := func(spec string, o ...option) *spec {
		return specOf(manifestOf("apps/v1", "Deployment", "spec: {"+spec+"}"), o...)
	}
	account := func(list string) *spec { return specOf(manifestOf("v1", "ServiceAccount", "imagePullSecrets: "+list)) }
	widget := specOf(manifestOf("example.com/v1", "Widget", "spec: {cpu: 2000m}"))
	for name, c := range map[string]struct {
		spec       *spec
		live       *unstructured.Unstructured
		autoscaled bool
		want       string
		yielded    bool
	}{
		"an ignored field is left out": {
			spec: deployment("x: 2, z: 2", ignoring("spec.x")), live: after(applyOf(deployment("x: 1")), editBy("kubectl", "spec: {x: 9}")), want: "spec: {z: 2}",
		},
		"an ignored part of an atomic list is repeated": {
			spec: deployment("args: [two, fast]", ignoring("spec.args[1]")),
			live: after(applyOf(deployment("args: [one, fast]")), editBy("kubectl", "spec: {args: [one, slow]}")), want: "spec: {args: [two, slow]}", yielded: true,
		},
		"an autoscaler's replicas are left out": {
			spec: deployment("replicas: 3"), live: after(applyOf(deployment("replicas: 2")), editBy("hpa", "spec: {replicas: 5}")), autoscaled: true, want: "spec: {}",
		},
		"replicas that it has yet to set are repeated": {
			spec: deployment("replicas: 3"), live: after(applyOf(deployment("replicas: 2"))), autoscaled: true, want: "spec: {replicas: 2}", yielded: true,
		},
		"an operator's spelling is repeated": {
			spec: widget, live: after(applyOf(widget), editBy("operator", `spec: {cpu: "2"}`)), want: `spec: {cpu: "2"}`, yielded: true,
		},
		"a controller's pull secret stays, and a dropped one goes": {
			spec: account("[{name: two}]"), live: after(applyOf(account("[{name: one}]")), editBy("registry", "imagePullSecrets: [{name: theirs}, {name: one}]")),
			want: "imagePullSecrets: [{name: two}, {name: theirs}]", yielded: true,
		},
	} {
		plan := applyPlan{assessment: assess(c.spec, c.live, evidence{autoscaled: c.autoscaled})}
		body, yielded := applyBody(c.spec, observed(c.live), plan, false)
		expect(t, name+": yielded", [2]bool{yielded, mark.On(&unstructured.Unstructured{Object: body}, "a").Yielded}, [2]bool{c.yielded, c.yielded})
		for key, want := range parse(c.want) {
			expect(t, name, body[key], want)
		}
	}
}

func TestAnApplyRepeatsOnlyTheRestartCountThatItOwnsOrChanges(t *testing.T) {
	s := specOf(manifestOf("apps/v1", "Deployment", "spec: {}"))
	counted := func(manager string) *unstructured.Unstructured {
		body := map[string]any{}
		field.Put(body, "1", restart.CountPath...)
		return write(nil, manager, "Apply", body)
	}
	for name, c := range map[string]struct {
		live       *unstructured.Unstructured
		next, want string
	}{
		"ours":          {counted(s.manager), "1", "1"},
		"another's":     {counted(restartManager), "1", ""},
		"a new restart": {counted(restartManager), "2", "2"},
		"no workload":   {nil, "", ""},
	} {
		body, _ := applyBody(s, observed(c.live), applyPlan{restart: restart.State{Count: c.next}}, false)
		expect(t, name, field.Text(body, restart.CountPath...), c.want)
	}
}

func TestAnApplyIsTiedToWhatItWasDecidedFrom(t *testing.T) {
	type outcome struct {
		uid, version string
		force        bool
	}
	s := specOf(configMap("k: one"))
	alone, shared := after(applyOf(s)), after(applyOf(s), applyOf(specOf(configMap(""), named("b"))))
	for name, c := range map[string]struct {
		spec             *spec
		live             *unstructured.Unstructured
		current, yielded bool
		progress         writeProgress
		want             outcome
	}{
		"a creation never updates":       {spec: s, want: outcome{version: OnlyCreate}},
		"unless the server refuses that": {spec: s, progress: writeProgress{createRefused: true}},
		"an update never creates":        {spec: s, live: alone, want: outcome{uid: "u1"}},
		"a repair is forced":             {spec: s, live: alone, current: true, want: outcome{uid: "u1", force: true}},
		"but not beside another holder":  {spec: s, live: shared, current: true, want: outcome{uid: "u1"}},
		"until the conflicts are known":  {spec: s, live: shared, progress: writeProgress{force: true}, want: outcome{uid: "u1", force: true}},
		"a repeated value is pinned":     {spec: s, live: alone, yielded: true, want: outcome{uid: "u1", version: "7"}},
		"force with ignored fields too":  {spec: specOf(configMap(""), ignoring("data.k")), live: alone, current: true, want: outcome{"u1", "7", true}},
	} {
		body := map[string]any{}
		force := addPreconditions(body, c.spec, c.live, c.current, c.yielded, c.progress)
		expect(t, name, outcome{field.Text(body, "metadata", "uid"), field.Text(body, "metadata", "resourceVersion"), force}, c.want)
	}
}

func TestOnlyAResourceThatNoHolderMadeIsAdopted(t *testing.T) {
	s, other := specOf(configMap("")), specOf(configMap(""), named("b"))
	byHand := editBy("kubectl", configMap(""))
	copiedMark := editBy("deployment-controller", `metadata: {annotations: {`+mark.Key("b")+`: b digest}}`)
	for name, c := range map[string]struct {
		observation
		want bool
	}{
		"absent":                            {observed(nil), false},
		"made by hand":                      {observed(after(byHand)), true},
		"adopted before":                    {observed(after(byHand, applyOf(s))), true},
		"made by this holder":               {observed(after(applyOf(s))), false},
		"made by another":                   {observed(after(applyOf(other))), false},
		"adopted by another":                {observed(after(byHand, applyOf(other))), true},
		"with a mark that was copied":       {observed(after(copiedMark)), true},
		"made by provider-kubernetes":       {observed(after(editBy("provider-kubernetes/a", configMap("k: v")))), false},
		"unreadable, and found to be there": {observation{writeOnly: true}, true},
	} {
		expect(t, name, adopts(s, c.observation, "", c.writeOnly), c.want)
	}
	expect(t, "made, and replaced without its marks", adopts(s, observed(after(byHand)), "u1", false), false)
}
