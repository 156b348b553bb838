package main

import "github.com/grafana/grafana-foundation-sdk/go/units"

// certificateLife turns red when AxleCertificateExpiring fires.
var certificateLife = twoColours("red", 14*24*60*60, "green")

func hub() board {
	// Other programs export the standard metrics too.
	const ofHub = " and on (job, instance) axle_leader"
	rate := func(by, series, only string) string {
		return "sum by (" + by + ") (rate(" + series + "[$__rate_interval])" + only + ")"
	}
	return board{
		name: "hub", title: "Hub", description: "The hub's own health.",
		panels: []panel{
			statPanel("Leader", "Without one, nothing is delivered and the fleet is not counted.", "sum(axle_leader) or vector(0)", oneIsOK).Mappings(valueNames("None", "Elected")),
			statPanel("Replicas", "Replicas that Prometheus scrapes.", "count(axle_leader)", neutral),
			statPanel("Agent streams", "Agents connected to the gateway.", "sum(axle_gateway_streams)", neutral),
			statPanel("Unsealing failures", "SealedSecrets whose Secret cannot be made or updated.", "max(axle_sealed_secrets_failing)", noneIsOK),
			statPanel("Agents' CA", "Time left. The hub makes another in the last year.", "max(axle_gateway_ca_expiry_timestamp_seconds) - time()", certificateLife).Unit(units.Seconds),
			statPanel("Sealing certificate", "Time left.", "max(axle_sealing_certificate_expiry_timestamp_seconds > 0) - time()", certificateLife).Unit(units.Seconds).NoValue("Unsealing is off"),
			graph("Reconciles", "A fleet that has converged needs none.", units.OpsPerSecond,
				line{"{{controller}}", rate("controller", "controller_runtime_reconcile_total", ofHub)}).Span(8),
			graph("Reconcile errors", "Each is tried again, after a growing pause.", units.OpsPerSecond,
				line{"{{controller}}", rate("controller", "controller_runtime_reconcile_errors_total", ofHub)}).Span(8),
			graph("Queues", "Resources that wait to be reconciled.", units.Short, line{"{{kind}}", "sum by (kind) (axle_queue_depth)"}).Span(8).Decimals(0),
			latencyGraph("Render time", "For one composite.", "axle_render_duration_seconds_bucket", "").Span(8),
			graph("Render errors", "By kind of composite.", units.Short, line{"{{kind}}", increase("kind", "axle_render_errors_total", "")}).Span(8),
			latencyGraph("Delivery time", "From a change of an Object to its arrival, on all spokes.", "axle_delivery_seconds_bucket", "").Span(8),
			graph("API requests", "To the hub's cluster and to push spokes, by response code.", units.RequestsPerSecond, line{"{{code}}", rate("code", "axle_api_requests_total", ofHub)}).Span(8),
			graph("Gateway traffic", "Objects sent to agents, and their reports.", units.OpsPerSecond,
				line{"{{action}}", rate("action", "axle_gateway_changes_total", "")}, line{"reports", "sum(rate(axle_gateway_reports_total[$__rate_interval]))"}).Span(8),
			graph("Joins and connections", "Attempts by agents.", units.Short,
				line{"join {{result}}", increase("result", "axle_gateway_joins_total", "")}, line{"connect {{result}}", increase("result", "axle_gateway_connects_total", "")}).Span(8),
			graph("Memory", "Resident size of each replica.", units.BytesIEC, line{"{{instance}}", "process_resident_memory_bytes" + ofHub}).Span(8),
			graph("CPU", "Cores in use by each replica.", units.Short, line{"{{instance}}", rate("instance", "process_cpu_seconds_total", ofHub)}).Span(8),
			graph("Goroutines", "They should follow the number of spokes and kinds, and not grow with time.", units.Short, line{"{{instance}}", "go_goroutines" + ofHub}).Span(8),
		},
	}
}
