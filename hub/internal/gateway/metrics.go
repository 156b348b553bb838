package gateway

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

const (
	resultAccepted = "accepted"
	resultRefused  = "refused"
	resultLimited  = "limited"
	resultFailed   = "failed"

	actionSet    = "set"
	actionKeep   = "keep"
	actionForget = "forget"
)

var (
	registered = promauto.With(metrics.Registry)

	joins = counterBy("axle_gateway_joins_total", "Attempts by agents to join.",
		"result", resultAccepted, resultRefused, resultLimited, resultFailed)
	connects = counterBy("axle_gateway_connects_total", "Attempts by agents to open a stream on the leading replica.",
		"result", resultAccepted, resultRefused)
	changesSent = counterBy("axle_gateway_changes_total", "Objects sent to agents in full, confirmed as unchanged, or withdrawn.",
		"action", actionSet, actionKeep, actionForget)
	reportsReceived = registered.NewCounter(prometheus.CounterOpts{
		Name: "axle_gateway_reports_total",
		Help: "Reports received from agents.",
	})
	openStreams = registered.NewGauge(prometheus.GaugeOpts{
		Name: "axle_gateway_streams",
		Help: "Agents with an open stream to this replica.",
	})
	caExpiry = registered.NewGaugeVec(prometheus.GaugeOpts{
		Name: "axle_gateway_ca_expiry_timestamp_seconds",
		Help: "When the longest-lasting agent CA ends.",
	}, nil)
	agentExpiry = registered.NewGaugeVec(prometheus.GaugeOpts{
		Name: "axle_gateway_agent_certificate_expiry_timestamp_seconds",
		Help: "When the latest certificate issued to a spoke's agent ends.",
	}, []string{"spoke"})
)

func counterBy(name, help, label string, values ...string) *prometheus.CounterVec {
	counter := registered.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
	for _, value := range values {
		counter.WithLabelValues(value)
	}
	return counter
}
