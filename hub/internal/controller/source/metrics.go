package source

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// The environment label is empty for Sources that are not confined.
var (
	sourcesGauge = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "axle_sources", Help: "Sources by state: synced, progressing, failing, unconfirmed or suspended.",
	}, []string{"environment", "state"})
	pollsTotal = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "axle_source_polls_total", Help: "Looks at git, by whether the folder could be fetched and built.",
	}, []string{"environment", "result"})
	changesTotal = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "axle_source_changes_total", Help: "Resources that Sources applied, put back after an edit on the hub, or pruned.",
	}, []string{"environment", "action"})
	fetchesTotal = promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{
		Name: "axle_source_fetches_total", Help: "Commits downloaded. Sources on one repository share a download.",
	})
	webhooksTotal = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "axle_source_webhooks_total", Help: "Push notifications, by whether they were accepted.",
	}, []string{"result"})
)

// The values of the labels state and action.
const (
	stateSynced      = "synced"
	stateProgressing = "progressing"
	stateFailing     = "failing"
	stateUnconfirmed = "unconfirmed"
	stateSuspended   = "suspended"

	actionApply  = "apply"
	actionRepair = "repair"
	actionPrune  = "prune"
)

func init() {
	webhooksTotal.WithLabelValues("accepted")
	webhooksTotal.WithLabelValues("refused")
}

type sourceState struct{ environment, state string }

// sourceStates counts each environment's Sources, so that its series last from the first of them to the last.
var sourceStates = struct {
	sync.Mutex
	sources map[string]sourceState
	size    map[string]int
}{sources: map[string]sourceState{}, size: map[string]int{}}

// setSourceState records a Source's state. Nil means that it is gone.
func setSourceState(name string, now *sourceState) {
	sourceStates.Lock()
	defer sourceStates.Unlock()
	before, known := sourceStates.sources[name]
	delete(sourceStates.sources, name)
	if now != nil {
		sourceStates.sources[name] = *now
		if sourceStates.size[now.environment]++; sourceStates.size[now.environment] == 1 {
			startSeries(now.environment)
		}
		sourcesGauge.WithLabelValues(now.environment, now.state).Inc()
	}
	if !known {
		return
	}
	sourcesGauge.WithLabelValues(before.environment, before.state).Dec()
	if sourceStates.size[before.environment]--; sourceStates.size[before.environment] == 0 {
		delete(sourceStates.size, before.environment)
		for _, vec := range []*prometheus.MetricVec{sourcesGauge.MetricVec, pollsTotal.MetricVec, changesTotal.MetricVec} {
			vec.DeletePartialMatch(prometheus.Labels{"environment": before.environment})
		}
	}
}

func startSeries(environment string) {
	for _, state := range []string{stateSynced, stateProgressing, stateFailing, stateUnconfirmed, stateSuspended} {
		sourcesGauge.WithLabelValues(environment, state)
	}
	for _, action := range []string{actionApply, actionRepair, actionPrune} {
		changesTotal.WithLabelValues(environment, action)
	}
	pollsTotal.WithLabelValues(environment, "success")
	pollsTotal.WithLabelValues(environment, "failure")
}

func countPoll(environment string, ok bool) {
	result := "failure"
	if ok {
		result = "success"
	}
	pollsTotal.WithLabelValues(environment, result).Inc()
}
