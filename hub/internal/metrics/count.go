package metrics

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// A snapshot is what one scrape sees.
type snapshot struct {
	environments                fleetv1.Environments
	spokes                      []spokev1.ProviderConfig
	retained                    []fleetv1.RetainedResource
	claims, composites, objects []resourceList
}

// A resourceList is every resource of one kind.
type resourceList struct {
	kind      string
	resources []*resource
}

var (
	healths = []health{healthy, unhealthy, unknown}
	gates   = []fleetv1.Gate{fleetv1.GateUpstream, fleetv1.GateSoak, fleetv1.GateApproval, fleetv1.GateResume}
	phases  = []fleetv1.RolloutPhase{
		fleetv1.RolloutProgressing, fleetv1.RolloutPaused, fleetv1.RolloutWaiting, fleetv1.RolloutComplete, fleetv1.RolloutUndoing, fleetv1.RolloutUndone,
	}
)

// A counter sets the gauges from one snapshot. What is in no Environment, or in several, gets an empty environment label.
type counter struct {
	*gauges
	*snapshot
	now time.Time
	// ofNamespace and ofSpoke give the one Environment of each.
	ofNamespace, ofSpoke map[string]string
	// longest holds the values of the gauges that are a maximum.
	longest map[prometheus.Gauge]float64
}

func count(s *snapshot, now time.Time) *gauges {
	c := &counter{newGauges(), s, now, map[string]string{}, map[string]string{}, map[prometheus.Gauge]float64{}}
	c.countEnvironments()
	c.countSpokes()
	c.countRetained()
	for _, list := range s.claims {
		c.countClaims(list)
	}
	for _, list := range s.composites {
		for _, r := range list.resources {
			addHealth(c.gauges.composites, r.health, c.ofNamespace[r.claimNamespace], list.kind)
			c.rendersHeld.WithLabelValues(c.ofNamespace[r.claimNamespace]).Add(oneIf(r.held))
		}
	}
	for _, list := range s.objects {
		c.countObjects(list)
	}
	return c.gauges
}

func (c *counter) countEnvironments() {
	for i := range c.environments {
		env := &c.environments[i]
		for _, namespace := range env.ClaimNamespaces() {
			if owner, _ := c.environments.ForNamespace(namespace); owner != nil {
				c.ofNamespace[namespace] = owner.Name
			}
		}
		c.environmentReady.WithLabelValues(env.Name).Set(oneIf(meta.IsStatusConditionTrue(env.Status.Conditions, keys.Ready)))
		c.rendersHeld.WithLabelValues(env.Name)
		for _, gate := range gates {
			waiting := c.revisionsWaiting.WithLabelValues(env.Name, strings.ToLower(string(gate)))
			for _, revision := range env.Status.Revisions {
				waiting.Add(oneIf(revision.WaitingFor == gate))
			}
		}
	}
}

func (c *counter) countSpokes() {
	selectors := c.environments.SpokeSelectors()
	for i := range c.spokes {
		spoke, mode := &c.spokes[i], "push"
		if spoke.Pull() {
			mode = "pull"
		}
		environments := selectors.Membership(fleetv1.SpokeMarksOf(spoke)).Members
		switch len(environments) {
		case 0:
			environments = []string{""}
		case 1:
			c.ofSpoke[spoke.Name] = environments[0]
		}
		for _, env := range environments {
			c.spokeInfo.WithLabelValues(env, spoke.Name, mode, spoke.Status.Version).Set(1)
			c.spokeReachable.WithLabelValues(env, spoke.Name).Set(oneIf(meta.IsStatusConditionTrue(spoke.Status.Conditions, keys.Reachable)))
			c.agentConnected.WithLabelValues(env, spoke.Name).Set(oneIf(meta.IsStatusConditionTrue(spoke.Status.Conditions, keys.AgentConnected)))
		}
	}
}

func (c *counter) countRetained() {
	add := func(env string, undecided, decided bool) {
		c.retainedResources.WithLabelValues(env, "undecided").Add(oneIf(undecided))
		c.retainedResources.WithLabelValues(env, "decided").Add(oneIf(decided))
	}
	for i := range c.environments {
		add(c.environments[i].Name, false, false)
	}
	for i := range c.retained {
		spec := &c.retained[i].Spec
		add(cmp.Or(spec.Environment, c.ofSpoke[spec.Spoke]), spec.Action == "", spec.Action != "")
	}
}

func (c *counter) countClaims(list resourceList) {
	add := func(env string, r *resource) {
		addHealth(c.gauges.claims, r.health, env, list.kind)
		c.claimsReady.WithLabelValues(env, list.kind).Add(oneIf(r.ready))
		c.claimsUnsynced.WithLabelValues(env, list.kind).Add(oneIf(r.unsynced))
		c.raiseToAge(c.claimsUnhealthyFor.WithLabelValues(env, list.kind), r.health != healthy, r.healthSince)
		for _, phase := range phases {
			c.rollouts.WithLabelValues(env, strings.ToLower(string(phase))).Add(oneIf(r.rollout == phase))
		}
	}
	for i := range c.environments {
		add(c.environments[i].Name, &resource{}) // counts as nothing, so that an Environment without claims has zeros
	}
	for _, r := range list.resources {
		add(c.ofNamespace[r.claimNamespace], r)
	}
}

// countObjects puts an Object in its claim's Environment, or else in its spoke's.
func (c *counter) countObjects(list resourceList) {
	for _, r := range list.resources {
		env, ok := c.ofNamespace[r.claimNamespace]
		if !ok {
			env = c.ofSpoke[r.spoke]
		}
		addHealth(c.gauges.objects, r.health, env, r.spoke, r.delivers)
		c.objectsUnsynced.WithLabelValues(env, r.spoke, r.delivers).Add(oneIf(r.unsynced))
		c.objectsDrifted.WithLabelValues(env, r.spoke, r.delivers).Add(oneIf(r.drifted))
		c.raiseToAge(c.driftLastedFor.WithLabelValues(env, r.spoke), r.drifted, r.driftedSince)
	}
}

// raiseToAge raises a gauge to the age of a state, if the resource is in that state and its start is known.
func (c *counter) raiseToAge(gauge prometheus.Gauge, holds bool, since time.Time) {
	if holds && !since.IsZero() {
		c.longest[gauge] = max(c.longest[gauge], c.now.Sub(since).Seconds())
		gauge.Set(c.longest[gauge])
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

// health is a value of the label of that name.
type health string

const (
	healthy   health = "healthy"
	unhealthy health = "unhealthy"
	unknown   health = "unknown"
)

// A resource is what is counted of a claim, a composite or an Object.
type resource struct {
	// claimNamespace is that of the claim which it is or descends from, if there is one.
	claimNamespace string

	health                   health
	ready, unsynced, drifted bool
	// healthSince and driftedSince are when those conditions last changed.
	healthSince, driftedSince time.Time

	// held is whether a top composite, or one below it, waits for a person to confirm an empty render.
	held bool
	// rollout is a claim's.
	rollout fleetv1.RolloutPhase
	// spoke and delivers, the kind of its manifest, are an Object's.
	spoke, delivers string
}

// decode reads fields one by one, since an XRD may give any of their names another type.
func decode(item *store.Item) *resource {
	u := item.Unstructured()
	text := func(path ...string) string {
		value, _, _ := unstructured.NestedString(u.Object, path...)
		return value
	}
	conditions := status.Conditions(u)
	r := &resource{
		claimNamespace: cmp.Or(item.Namespace, item.Labels[keys.LabelClaimNamespace]),
		health:         unknown,
		healthSince:    item.CreationTimestamp.Time,
		ready:          meta.IsStatusConditionTrue(conditions, keys.Ready),
		unsynced:       meta.IsStatusConditionFalse(conditions, keys.Synced),
		rollout:        fleetv1.RolloutPhase(text("status", "rollout", "phase")),
		spoke:          cmp.Or(text("spec", "providerConfigRef", "name"), "default"),
		delivers:       text("spec", "forProvider", "manifest", "kind"),
	}
	if c := meta.FindStatusCondition(conditions, keys.Healthy); c != nil {
		r.healthSince = c.LastTransitionTime.Time
		r.health = cmp.Or(map[metav1.ConditionStatus]health{metav1.ConditionTrue: healthy, metav1.ConditionFalse: unhealthy}[c.Status], unknown)
	}
	r.held = !xr.Nested(item) && slices.ContainsFunc(conditions, func(c metav1.Condition) bool { return c.Reason == keys.ReasonEmptyRender })
	if c := meta.FindStatusCondition(conditions, keys.Drifted); c != nil && c.Status == metav1.ConditionTrue {
		r.drifted, r.driftedSince = true, c.LastTransitionTime.Time
	}
	return r
}
