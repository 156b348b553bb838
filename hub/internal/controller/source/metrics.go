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

// A phase is a value of the state label.
type phase string

const (
	phaseSynced      phase = "synced"
	phaseProgressing phase = "progressing"
	phaseFailing     phase = "failing"
	phaseUnconfirmed phase = "unconfirmed"
	phaseSuspended   phase = "suspended"
)

// An action is a value of the action label.
type action string

const (
	actionApply  action = "apply"
	actionRepair action = "repair"
	actionPrune  action = "prune"
)

func init() {
	webhooksTotal.WithLabelValues("accepted")
	webhooksTotal.WithLabelValues("refused")
}

type standing struct {
	environment string
	phase       phase
}

// census keeps an environment's series from its first Source to its last.
var census = struct {
	sync.Mutex
	sources map[string]standing
	size    map[string]int
}{sources: map[string]standing{}, size: map[string]int{}}

// setStanding records a Source's state. Nil means that it is gone.
func setStanding(name string, now *standing) {
	census.Lock()
	defer census.Unlock()
	before, known := census.sources[name]
	delete(census.sources, name)
	if now != nil {
		census.sources[name] = *now
		if census.size[now.environment]++; census.size[now.environment] == 1 {
			startSeries(now.environment)
		}
		sourcesGauge.WithLabelValues(now.environment, string(now.phase)).Inc()
	}
	if !known {
		return
	}
	sourcesGauge.WithLabelValues(before.environment, string(before.phase)).Dec()
	if census.size[before.environment]--; census.size[before.environment] == 0 {
		delete(census.size, before.environment)
		for _, vec := range []*prometheus.MetricVec{sourcesGauge.MetricVec, pollsTotal.MetricVec, changesTotal.MetricVec} {
			vec.DeletePartialMatch(prometheus.Labels{"environment": before.environment})
		}
	}
}

func startSeries(environment string) {
	for _, p := range []phase{phaseSynced, phaseProgressing, phaseFailing, phaseUnconfirmed, phaseSuspended} {
		sourcesGauge.WithLabelValues(environment, string(p))
	}
	for _, a := range []action{actionApply, actionRepair, actionPrune} {
		changesTotal.WithLabelValues(environment, string(a))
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

func countChange(environment string, a action) {
	changesTotal.WithLabelValues(environment, string(a)).Inc()
}
