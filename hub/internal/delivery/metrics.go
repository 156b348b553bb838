package delivery

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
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

// spokeMetrics are one spoke's series. A nil *spokeMetrics counts nothing.
type spokeMetrics struct {
	drift            prometheus.Counter
	repair, delivery prometheus.Observer
}

func newSpokeMetrics(spoke string) *spokeMetrics {
	return &spokeMetrics{driftTotal.WithLabelValues(spoke), repairSeconds.WithLabelValues(spoke), deliverySeconds.WithLabelValues(spoke)}
}

func deleteSpokeMetrics(spoke string) {
	driftTotal.DeleteLabelValues(spoke)
	repairSeconds.DeleteLabelValues(spoke)
	deliverySeconds.DeleteLabelValues(spoke)
}

func (m *spokeMetrics) drifted() {
	if m != nil {
		m.drift.Inc()
	}
}

func (m *spokeMetrics) repaired(took time.Duration) {
	if m != nil {
		m.repair.Observe(took.Seconds())
	}
}

func (m *spokeMetrics) delivered(took time.Duration) {
	if m != nil {
		m.delivery.Observe(took.Seconds())
	}
}
