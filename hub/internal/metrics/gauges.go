package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var leader = promauto.With(metrics.Registry).NewGauge(prometheus.GaugeOpts{
	Name: "axle_leader", Help: "1 on the replica that leads, and 0 on a standby.",
})

// gauges are made anew for each scrape, so no series outlasts its subject.
type gauges struct {
	*prometheus.Registry

	environmentReady, revisionsWaiting                       *prometheus.GaugeVec
	spokeInfo, spokeReachable, agentConnected                *prometheus.GaugeVec
	claims, claimsReady, claimsUnsynced, claimsUnhealthyFor  *prometheus.GaugeVec
	rollouts, composites                                     *prometheus.GaugeVec
	objects, objectsUnsynced, objectsDrifted, driftLastedFor *prometheus.GaugeVec
	retainedResources, rendersHeld                           *prometheus.GaugeVec
}

func newGauges() *gauges {
	g := &gauges{Registry: prometheus.NewRegistry()}
	g.environmentReady = g.vec("axle_environment_ready",
		"1 if the Environment is Ready, and else 0.",
		"environment")
	g.revisionsWaiting = g.vec("axle_revisions_waiting",
		"Composition revisions that wait to enter an Environment, by gate: upstream, soak, approval or resume.",
		"environment", "gate")

	g.spokeInfo = g.vec("axle_spoke_info",
		"1 for each spoke, in each Environment that selects it. The mode is push or pull.",
		"environment", "spoke", "mode", "kubernetes_version")
	g.spokeReachable = g.vec("axle_spoke_reachable",
		"1 if the spoke is Reachable, and else 0.",
		"environment", "spoke")
	g.agentConnected = g.vec("axle_spoke_agent_connected",
		"1 if the spoke's agent is connected, and 0 if it is silent or there is none.",
		"environment", "spoke")

	g.claims = g.vec("axle_claims",
		"Claims by their condition Healthy: healthy, unhealthy or unknown.",
		"environment", "kind", "health")
	g.claimsReady = g.vec("axle_claims_ready",
		"Claims that are Ready.",
		"environment", "kind")
	g.claimsUnsynced = g.vec("axle_claims_unsynced",
		"Claims whose condition Synced is false.",
		"environment", "kind")
	g.claimsUnhealthyFor = g.vec("axle_claim_longest_unhealthy_seconds",
		"The longest time for which a claim has now been unhealthy, or of unknown health. Zero if all are Healthy.",
		"environment", "kind")
	g.rollouts = g.vec("axle_rollouts",
		"Claims by the phase of their rollout: progressing, paused, waiting, complete, undoing or undone.",
		"environment", "phase")
	g.composites = g.vec("axle_composites",
		"Composites by their condition Healthy: healthy, unhealthy or unknown.",
		"environment", "kind", "health")

	g.objects = g.vec("axle_objects",
		"Objects by the kind that they deliver, and their condition Healthy: healthy, unhealthy or unknown.",
		"environment", "spoke", "kind", "health")
	g.objectsUnsynced = g.vec("axle_objects_unsynced",
		"Objects whose condition Synced is false.",
		"environment", "spoke", "kind")
	g.objectsDrifted = g.vec("axle_objects_drifted",
		"Objects whose resource differs from its manifest now.",
		"environment", "spoke", "kind")
	g.driftLastedFor = g.vec("axle_drift_longest_seconds",
		"The longest time for which an Object has now been Drifted. Zero if none is.",
		"environment", "spoke")

	g.retainedResources = g.vec("axle_retained_resources",
		"Resources that hold data and that nothing wants any more, by state: undecided, or decided and not yet deleted or released.",
		"environment", "state")
	g.rendersHeld = g.vec("axle_renders_held",
		"Top composites in or below which a render has turned empty, and waits for a confirmation.",
		"environment")
	return g
}

func (g *gauges) vec(name, help string, labels ...string) *prometheus.GaugeVec {
	return promauto.With(g.Registry).NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
}
