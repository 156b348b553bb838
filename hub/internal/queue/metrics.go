package queue

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var (
	reconciles = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "axle_reconciles_total", Help: "Reconciliations, by kind and result.",
	}, []string{"kind", "result"})
	depth = prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "axle_queue_depth", Help: "Resources that wait to be reconciled, by kind.",
	}, []string{"kind"})
)

func init() { metrics.Registry.MustRegister(reconciles, depth) }

// A restarted controller's queue may start before the old one has drained.
var (
	holdersMu sync.Mutex
	holders   = map[string]int{}
)

// holdSeries keeps a kind's series until the last of its queues releases them.
func holdSeries(kind string) (release func()) {
	holdersMu.Lock()
	defer holdersMu.Unlock()
	holders[kind]++
	return func() {
		holdersMu.Lock()
		defer holdersMu.Unlock()
		if holders[kind]--; holders[kind] == 0 {
			delete(holders, kind)
			reconciles.DeletePartialMatch(prometheus.Labels{"kind": kind})
			depth.DeleteLabelValues(kind)
		}
	}
}
