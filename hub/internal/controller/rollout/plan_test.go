package rollout

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	kubernetesv1alpha1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/revisions"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/placement"
)

var (
	noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	app  = composition{name: "app", numbers: map[string]int64{"v1": 1, "v2": 2}, newest: placement.Revision{Name: "v2", Number: 2}, caughtUp: true}
)

// environment returns one that was made at noon. Ledger is its entry for the Composition "app", in JSON.
func environment(t *testing.T, name, spec, ledger string) fleetv1alpha1.Environment {
	t.Helper()
	env := fleetv1alpha1.Environment{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(noon), Annotations: map[string]string{}}}
	if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &env.Spec); err != nil {
		t.Fatal(err)
	}
	if ledger != "" {
		env.Annotations[revisions.AnnotationLedger] = `{"app": ` + ledger + `}`
	}
	return env
}

func TestTheHealthOfARevision(t *testing.T) {
	well, justNow := use{revision: "v2", healthy: true}, noon.Add(-time.Minute)
	soaking := fleetv1alpha1.RevisionStatus{State: fleetv1alpha1.RevisionHealthy, HealthySince: &metav1.MicroTime{Time: noon.Add(-time.Hour)}}
	for name, tt := range map[string]struct {
		uses     []use
		last     fleetv1alpha1.RevisionStatus
		want     string
		starting bool
		recheck  time.Duration
	}{
		"no claim":                     {want: "Unused: no claim uses the Composition"},
		"only a claim that chose v1":   {uses: []use{{revision: "v1", pinned: true}}, want: "Unused: no claim uses the Composition"},
		"all are Healthy":              {uses: []use{well, well}, want: "Healthy: "},
		"one has yet to get it":        {uses: []use{well, {revision: "v1", healthy: true}}, want: "Progressing: "},
		"one is held by its own undo":  {uses: []use{{revision: "v1", undoReason: "x"}}, want: "Progressing: claim dev/0 has yet to get it, after an undo"},
		"one is starting":              {uses: []use{{revision: "v2", changed: justNow}}, want: "Progressing: ", recheck: 9 * time.Minute},
		"two are past the deadline":    {uses: []use{well, {revision: "v2"}, {revision: "v2"}}, want: "Unhealthy: claim dev/1 is not Healthy"},
		"one went back":                {uses: []use{{revision: "v2"}, {revision: "v1", undone: "v2", undoReason: "why"}}, want: "Undone: claim dev/1: why"},
		"one had failed before":        {uses: []use{well, {revision: "v2", failedOn: []string{"v1"}}}, want: "Healthy: claim dev/1 does not count: it had failed before this revision"},
		"the only one had failed":      {uses: []use{{revision: "v2", failedOn: []string{"v1"}}}, want: "Unhealthy: claim dev/0 had failed before this revision, and no other has tried it"},
		"one is made during the soak":  {uses: []use{well, {revision: "v2", changed: justNow}}, last: soaking, want: "Healthy: ", starting: true, recheck: 9 * time.Minute},
		"one fails during the soak":    {uses: []use{{revision: "v2"}}, last: soaking, want: "Unhealthy: claim dev/0 is not Healthy"},
		"a new one hides no ill state": {uses: []use{{revision: "v2", changed: justNow}}, last: fleetv1alpha1.RevisionStatus{State: fleetv1alpha1.RevisionUnhealthy}, want: "Unhealthy: claim dev/0 is not Healthy"},
	} {
		env := environment(t, "dev", "rollout: {}", "")
		tt.last.Composition, tt.last.Current = "app", "v2"
		env.Status.Revisions = []fleetv1alpha1.RevisionStatus{tt.last}
		var uses []*use
		for i, u := range tt.uses {
			u.claim = types.NamespacedName{Namespace: "dev", Name: fmt.Sprint(i)}
			uses = append(uses, &u)
		}
		h := assessRevision(&env, "app", "v2", uses, noon)
		if got := fmt.Sprintf("%s: %s", h.State, h.Message); got != tt.want || h.starting != tt.starting || h.recheck != tt.recheck {
			t.Errorf("%s: got %q and %+v, want %q", name, got, h, tt.want)
		}
		if healthy := h.State == fleetv1alpha1.RevisionHealthy; (h.HealthySince != nil) != healthy || healthy && tt.last.HealthySince != nil && !h.HealthySince.Equal(tt.last.HealthySince) {
			t.Errorf("%s: it is Healthy since %v", name, h.HealthySince)
		}
	}
}

func TestARevisionEntersOnlyThroughTheGates(t *testing.T) {
	const onV1 = `{"current": "v1"}`
	healthy, broken := &use{revision: "v2", healthy: true}, &use{revision: "v2"}
	for name, tt := range map[string]struct {
		policy, ledger, approvals string
		inDev, inProd             *use
		want                      string
		recheck                   time.Duration
	}{
		"Healthy upstream":              {policy: "after: dev", ledger: onV1, inDev: healthy, want: "v2"},
		"broken upstream":               {policy: "after: dev", ledger: onV1, inDev: broken, want: "v1 Upstream"},
		"unused upstream":               {policy: "after: dev", ledger: onV1, want: "v1 Upstream"},
		"a soak":                        {policy: "after: dev, soak: 1h", ledger: onV1, inDev: healthy, want: "v1 Soak", recheck: time.Hour},
		"no approval":                   {policy: "approval: Manual", ledger: onV1, want: "v1 Approval"},
		"an approval":                   {policy: "approval: Manual", ledger: onV1, approvals: `{"app": {"revision": "v2"}}`, want: "v2"},
		"a forced approval":             {policy: "after: dev", ledger: onV1, approvals: `{"app": {"revision": "v2", "force": true}}`, want: "v2"},
		"an upstream that is absent":    {policy: "after: nowhere", ledger: onV1, want: "v1"},
		"a cycle":                       {policy: "after: prod", ledger: onV1, want: "v1"},
		"first, what its claims run":    {policy: "approval: Manual", inProd: &use{revision: "v1", healthy: true}, want: "v1 Approval"},
		"first, upstream's last good":   {policy: "after: dev", inDev: broken, want: "v1 Upstream"},
		"first, upstream's Healthy one": {policy: "after: dev, approval: Manual", inDev: healthy, want: "v2"},
		"first, the newest":             {policy: "approval: Manual", want: "v2"},
	} {
		prod := environment(t, "prod", "rollout: {"+tt.policy+"}", tt.ledger)
		prod.Annotations[fleetv1alpha1.AnnotationApprovals] = tt.approvals
		s := snapshot{
			environments: fleetv1alpha1.Environments{prod, environment(t, "dev", "rollout: {}", `{"current": "v2", "good": "v1"}`)},
			compositions: []composition{app}, uses: map[scope][]*use{}, now: noon,
		}
		for env, u := range map[string]*use{"dev": tt.inDev, "prod": tt.inProd} {
			if u != nil {
				s.uses[scope{env, "app"}] = []*use{u}
			}
		}
		p := makePlan(s)
		for _, e := range p.environments {
			if e.env.Name != "prod" {
				continue
			}
			got := e.ledger["app"].Current
			if gate := e.status[0].WaitingFor; gate != "" {
				got += " " + string(gate)
			}
			if got != tt.want || p.recheck != tt.recheck || len(e.approvals) > 0 || (len(e.admitted) == 1) != (tt.ledger != "" && got == "v2") {
				t.Errorf("%s: got %q from %+v, want %q", name, got, e, tt.want)
			}
		}
	}
}

func TestTheLedgerOutlastsARestoreThatBringsTheCompositionLate(t *testing.T) {
	for age, want := range map[time.Duration]int{time.Minute: 1, 2 * restoreGrace: 0} {
		s := snapshot{environments: fleetv1alpha1.Environments{environment(t, "dev", "rollout: {}", `{"current": "v1"}`)}, now: noon.Add(age)}
		if got := makePlan(s).environments[0].ledger; len(got) != want {
			t.Errorf("after %s the ledger is %v", age, got)
		}
	}
}

func TestAnUnreadableLedgerIsNotOverwritten(t *testing.T) {
	s := snapshot{environments: fleetv1alpha1.Environments{environment(t, "dev", "rollout: {}", "damaged")}, compositions: []composition{app}}
	if _, err := annotated(makePlan(s).environments[0]); err == nil {
		t.Error("the Environment would be written")
	}
}

func TestOnlyCopiesThatGetRevisionsCount(t *testing.T) {
	environments := fleetv1alpha1.Environments{
		environment(t, "dev", "namespaces: [dev, both], spokes: {matchLabels: {in: dev}}", ""),
		environment(t, "prod", "namespaces: [both], spokes: {matchLabels: {in: prod}}", ""),
	}
	spokes := []kubernetesv1alpha1.ProviderConfig{{ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: map[string]string{"in": "dev"}}}}
	for _, tt := range []struct {
		namespace, spoke string
		counts           bool
	}{{"dev", "", true}, {"dev", "a", true}, {"dev", "stranded", false}, {"both", "", false}, {"none", "", false}} {
		u := &use{claim: types.NamespacedName{Namespace: tt.namespace}, spoke: tt.spoke, composition: "app"}
		if got := groupUses([]*copyState{{uses: []*use{u}}}, environments, spokes); (len(got) > 0) != tt.counts {
			t.Errorf("%+v: the uses are %v", tt, got)
		}
	}
}

func TestAConfigRevisionGoesOnceItIsOldAndNoCopyMayNeedIt(t *testing.T) {
	composite := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(`{apiVersion: v1, kind: X, spec: {fleet: {pins: [{kind: EnvironmentConfig, name: c, revisions: [running]}]}},
  metadata: {annotations: {state.axle.dev/copy: '{"previous": {"pins": [{"kind": "EnvironmentConfig", "name": "c", "revisions": ["previous"]}]}}'}}}`), composite); err != nil {
		t.Fatal(err)
	}
	var stored []*store.Item
	for name, age := range map[string]time.Duration{"running": 2 * time.Hour, "previous": 2 * time.Hour, "old": 2 * time.Hour, "young": time.Minute} {
		item := &store.Item{}
		item.Name, item.CreationTimestamp = name, metav1.NewTime(noon.Add(-age))
		stored = append(stored, item)
	}
	p := makePlan(snapshot{unpinned: unpinned(stored, []*copyState{parseCopy(composite)}), now: noon})
	if len(p.unpinned) != 1 || p.unpinned[0].Name != "old" || p.recheck != 59*time.Minute {
		t.Errorf("%v may go, and the next reconcile is in %s", p.unpinned, p.recheck)
	}
}
