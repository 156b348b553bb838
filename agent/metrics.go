package agent

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"

	"github.com/axle-hub/axle/agent/internal/desired"
)

type metrics struct {
	registry *prometheus.Registry

	// expiry has no labels. It is a vector so that it is absent, and not zero, until the agent joins.
	expiry                                          *prometheus.GaugeVec
	streams, renewalFailures, drifts, storeFailures prometheus.Counter
	repairs                                         prometheus.Histogram
}

func newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	with := promauto.With(registry)
	counter := func(name, help string) prometheus.Counter {
		return with.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	return &metrics{
		registry: registry,
		expiry: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "axle_agent_certificate_expiry_timestamp_seconds",
			Help: "When the agent's certificate ends.",
		}, nil),
		streams:         counter("axle_agent_streams_total", "Streams that the agent has opened to the hub."),
		renewalFailures: counter("axle_agent_renewal_failures_total", "Failed attempts to renew the agent's certificate."),
		drifts:          counter("axle_agent_drifts_total", "Times that the agent saw a resource start to differ from its manifest."),
		storeFailures:   counter("axle_agent_store_failures_total", "Failed attempts to store the desired state on the spoke."),
		repairs: with.NewHistogram(prometheus.HistogramOpts{
			Name:    "axle_agent_repair_duration_seconds",
			Help:    "Time from drift to its repair by a pull agent.",
			Buckets: prometheus.ExponentialBuckets(0.01, 4, 8),
		}),
	}
}

// addStateGauges adds the gauges that are read from the agent's state.
func (m *metrics) addStateGauges(state *desired.State, connected *atomic.Bool) {
	gauge := func(name, help string, value func() float64) {
		m.registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, value))
	}
	gauge("axle_agent_stream_open", "1 while the agent has a stream to the hub.", func() float64 {
		return oneIf(connected.Load())
	})
	gauge("axle_agent_pull_mode", "1 while the agent applies the desired state itself.", func() float64 {
		mode, _ := state.Summary()
		return oneIf(mode == agentv1.Mode_MODE_PULL)
	})
	gauge("axle_agent_objects", "Objects whose desired state the agent holds.", func() float64 {
		_, n := state.Summary()
		return float64(n)
	})
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
