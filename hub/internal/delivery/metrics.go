package delivery

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/axle-hub/axle/internal/converge"
)

var (
	buckets = []float64{0.025, 0.1, 0.5, 2.5, 10, 60, 300}

	driftTotal = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "axle_drift_total", Help: "Times that a resource was found to differ from its manifest.",
	}, []string{"spoke"})
	repairSeconds = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "axle_drift_repair_seconds", Help: "Time from seeing drift to its repair.", Buckets: buckets,
	}, []string{"spoke"})
	deliverySeconds = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "axle_delivery_seconds", Help: "Time from a change of an Object to its arrival on the spoke.", Buckets: buckets,
	}, []string{"spoke"})
)

func init() { metrics.Registry.MustRegister(driftTotal, repairSeconds, deliverySeconds) }

// meters are one spoke's series. A nil *meters counts nothing.
type meters struct {
	spoke            string
	drift            prometheus.Counter
	repair, delivery prometheus.Observer
}

func newMeters(spoke string) *meters {
	return &meters{spoke, driftTotal.WithLabelValues(spoke), repairSeconds.WithLabelValues(spoke), deliverySeconds.WithLabelValues(spoke)}
}

func (m *meters) remove() {
	driftTotal.DeleteLabelValues(m.spoke)
	repairSeconds.DeleteLabelValues(m.spoke)
	deliverySeconds.DeleteLabelValues(m.spoke)
}

func (m *meters) drifted() {
	if m != nil {
		m.drift.Inc()
	}
}

func (m *meters) repaired(took time.Duration) {
	if m != nil {
		m.repair.Observe(took.Seconds())
	}
}

func (m *meters) delivered(took time.Duration) {
	if m != nil {
		m.delivery.Observe(took.Seconds())
	}
}

// inferDrift counts what a pull agent's engine did, from two of its reports in a row.
func (m *meters) inferDrift(before, after *converge.Report) {
	if before == nil || len(after.Drift) == 0 {
		return
	}
	at := after.Drift[0].Time
	fresh := !before.Drifted && (len(before.Drift) == 0 || !before.Drift[0].Time.Equal(at))
	if fresh {
		m.drifted()
	}
	if !after.Drifted && (fresh || before.Drifted) {
		m.repaired(max(time.Since(at), 0))
	}
}
