package revisions

import (
	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// Step is something that happens to a claim or a revision in an Environment.
type Step struct {
	counter *prometheus.CounterVec
	label   string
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

// Steps.
var (
	Promoted  = Step{rolloutSteps, "promoted"}
	Wave      = Step{rolloutSteps, "wave"}
	Completed = Step{rolloutSteps, "completed"}
	Undone    = Step{rolloutSteps, "undone"}
	Added     = Step{placementChanges, "added"}
	Removed   = Step{placementChanges, "removed"}
)

func init() { metrics.Registry.MustRegister(rolloutSteps, placementChanges) }

// Count adds n to the step's counter. The Environment is "" for a claim that has none.
func (s Step) Count(environment string, n int) {
	s.counter.WithLabelValues(environment, s.label).Add(float64(n))
}

// StartSeries makes the Environment's counters exist.
func StartSeries(environment string) {
	for _, step := range []Step{Promoted, Wave, Completed, Undone, Added, Removed} {
		step.Count(environment, 0)
	}
}

// DeleteSeries removes them.
func DeleteSeries(environment string) {
	rolloutSteps.DeletePartialMatch(prometheus.Labels{"environment": environment})
	placementChanges.DeletePartialMatch(prometheus.Labels{"environment": environment})
}
