package metrics

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
)

// A snapshot is what one scrape sees.
type snapshot struct {
	environments                fleetv1.Environments
	spokes                      []spokev1.ProviderConfig
	retained                    []fleetv1.RetainedResource
	claims, composites, objects []population
}

// A population is every resource of one kind.
type population struct {
	kind    string
	members []*resource
}

var (
	healths = []health{healthy, unhealthy, unknown}
	gates   = []fleetv1.Gate{fleetv1.GateUpstream, fleetv1.GateSoak, fleetv1.GateApproval, fleetv1.GateResume}
	phases  = []fleetv1.RolloutPhase{
		fleetv1.RolloutProgressing, fleetv1.RolloutPaused, fleetv1.RolloutWaiting, fleetv1.RolloutComplete, fleetv1.RolloutUndoing, fleetv1.RolloutUndone,
	}
)

// A tally is one count under way. What is in no Environment, or in several, has an empty one.
type tally struct {
	*gauges
	*snapshot
	now time.Time
	// ofNamespace and ofSpoke give the one Environment of each.
	ofNamespace, ofSpoke map[string]string
	// longest holds the values of the gauges that are a maximum.
	longest map[prometheus.Gauge]float64
}

func count(s *snapshot, now time.Time) *gauges {
	t := &tally{newGauges(), s, now, map[string]string{}, map[string]string{}, map[prometheus.Gauge]float64{}}
	t.countEnvironments()
	t.countSpokes()
	t.countRetained()
	for _, p := range s.claims {
		t.countClaims(p)
	}
	for _, p := range s.composites {
		for _, r := range p.members {
			addHealth(t.gauges.composites, r.health, t.ofNamespace[r.claimNamespace], p.kind)
			t.rendersHeld.WithLabelValues(t.ofNamespace[r.claimNamespace]).Add(oneIf(r.held))
		}
	}
	for _, p := range s.objects {
		t.countObjects(p)
	}
	return t.gauges
}

func (t *tally) countEnvironments() {
	for i := range t.environments {
		env := &t.environments[i]
		for _, namespace := range env.ClaimNamespaces() {
			if owner, _ := t.environments.ForNamespace(namespace); owner != nil {
				t.ofNamespace[namespace] = owner.Name
			}
		}
		t.environmentReady.WithLabelValues(env.Name).Set(oneIf(meta.IsStatusConditionTrue(env.Status.Conditions, keys.Ready)))
		t.rendersHeld.WithLabelValues(env.Name)
		for _, gate := range gates {
			waiting := t.revisionsWaiting.WithLabelValues(env.Name, strings.ToLower(string(gate)))
			for _, revision := range env.Status.Revisions {
				waiting.Add(oneIf(revision.WaitingFor == gate))
			}
		}
	}
}

func (t *tally) countSpokes() {
	selectors := t.environments.SpokeSelectors()
	for i := range t.spokes {
		spoke, mode := &t.spokes[i], "push"
		if spoke.Pull() {
			mode = "pull"
		}
		environments := selectors.Membership(fleetv1.SpokeMarksOf(spoke)).Members
		switch len(environments) {
		case 0:
			environments = []string{""}
		case 1:
			t.ofSpoke[spoke.Name] = environments[0]
		}
		for _, env := range environments {
			t.spokeInfo.WithLabelValues(env, spoke.Name, mode, spoke.Status.Version).Set(1)
			t.spokeReachable.WithLabelValues(env, spoke.Name).Set(oneIf(meta.IsStatusConditionTrue(spoke.Status.Conditions, keys.Reachable)))
			t.agentConnected.WithLabelValues(env, spoke.Name).Set(oneIf(meta.IsStatusConditionTrue(spoke.Status.Conditions, keys.AgentConnected)))
		}
	}
}

func (t *tally) countRetained() {
	add := func(env string, undecided, decided bool) {
		t.retainedResources.WithLabelValues(env, "undecided").Add(oneIf(undecided))
		t.retainedResources.WithLabelValues(env, "decided").Add(oneIf(decided))
	}
	for i := range t.environments {
		add(t.environments[i].Name, false, false)
	}
	for i := range t.retained {
		spec := &t.retained[i].Spec
		add(cmp.Or(spec.Environment, t.ofSpoke[spec.Spoke]), spec.Action == "", spec.Action != "")
	}
}

func (t *tally) countClaims(p population) {
	add := func(env string, r *resource) {
		addHealth(t.gauges.claims, r.health, env, p.kind)
		t.claimsReady.WithLabelValues(env, p.kind).Add(oneIf(r.ready))
		t.claimsUnsynced.WithLabelValues(env, p.kind).Add(oneIf(r.unsynced))
		t.stretch(t.claimsUnhealthyFor.WithLabelValues(env, p.kind), r.health != healthy, r.healthSince)
		for _, phase := range phases {
			t.rollouts.WithLabelValues(env, strings.ToLower(string(phase))).Add(oneIf(r.rollout == phase))
		}
	}
	for i := range t.environments {
		add(t.environments[i].Name, &resource{}) // counts as nothing, so that an Environment without claims has zeros
	}
	for _, r := range p.members {
		add(t.ofNamespace[r.claimNamespace], r)
	}
}

// countObjects puts an Object in its claim's Environment, or else in its spoke's.
func (t *tally) countObjects(p population) {
	for _, r := range p.members {
		env, ok := t.ofNamespace[r.claimNamespace]
		if !ok {
			env = t.ofSpoke[r.spoke]
		}
		addHealth(t.gauges.objects, r.health, env, r.spoke, r.delivers)
		t.objectsUnsynced.WithLabelValues(env, r.spoke, r.delivers).Add(oneIf(r.unsynced))
		t.objectsDrifted.WithLabelValues(env, r.spoke, r.delivers).Add(oneIf(r.drifted))
		t.stretch(t.driftLastedFor.WithLabelValues(env, r.spoke), r.drifted, r.driftedSince)
	}
}

// stretch raises a gauge to the age of a state, if that holds and its start is known.
func (t *tally) stretch(gauge prometheus.Gauge, holds bool, since time.Time) {
	if holds && !since.IsZero() {
		t.longest[gauge] = max(t.longest[gauge], t.now.Sub(since).Seconds())
		gauge.Set(t.longest[gauge])
	}
}

// addHealth counts one resource, and makes the series of the other healths exist.
func addHealth(vec *prometheus.GaugeVec, has health, labels ...string) {
	for _, h := range healths {
		vec.WithLabelValues(append(slices.Clip(labels), string(h))...).Add(oneIf(h == has))
	}
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
