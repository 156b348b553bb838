package revisions

import (
	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// A Counter counts, for each Environment, one thing that happens to claims or revisions.
type Counter struct {
	vec   *prometheus.CounterVec
	label string
}

var (
	rolloutSteps = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "axle_rollout_steps_total",
		Help: "Steps of rollouts: a revision promoted, a wave started, a rollout completed or undone.",
	}, []string{"environment", "step"})
	placementChanges = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "axle_placement_changes_total",
		Help: "Copies of placed claims that were added to or removed from a spoke.",
	}, []string{"environment", "change"})
)

// The counters.
var (
	Promoted  = Counter{rolloutSteps, "promoted"}
	Wave      = Counter{rolloutSteps, "wave"}
	Completed = Counter{rolloutSteps, "completed"}
	Undone    = Counter{rolloutSteps, "undone"}
	Added     = Counter{placementChanges, "added"}
	Removed   = Counter{placementChanges, "removed"}
)

func init() { metrics.Registry.MustRegister(rolloutSteps, placementChanges) }

// Add counts n more. The Environment is "" for a claim that has none.
func (c Counter) Add(environment string, n int) {
	c.vec.WithLabelValues(environment, c.label).Add(float64(n))
}

// StartSeries exports the Environment's counters at zero, so that a rate sees their first step.
func StartSeries(environment string) {
	for _, c := range []Counter{Promoted, Wave, Completed, Undone, Added, Removed} {
		c.Add(environment, 0)
	}
}

// DeleteSeries removes a deleted Environment's counters.
func DeleteSeries(environment string) {
	rolloutSteps.DeletePartialMatch(prometheus.Labels{"environment": environment})
	placementChanges.DeletePartialMatch(prometheus.Labels{"environment": environment})
}
