package main

import (
	"fmt"
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/units"
)

const notHealthy = `health!="healthy"`

// of selects a metric's series.
func of(metric string, selectors ...string) string {
	return metric + "{" + strings.Join(selectors, ", ") + "}"
}

// total is zero where there is nothing to count, but only while a hub leads.
func total(series string) string { return "sum(" + series + ") or 0 * max(axle_leader == 1)" }

// increase counts events over a graph's step.
func increase(by, series, only string) string {
	return fmt.Sprintf("sum by (%s) (increase(%s[$__rate_interval])%s)", by, series, only)
}

// ofSpokesIn narrows a metric that is labelled by spoke alone.
func ofSpokesIn(environment string) string {
	return " and on (spoke) " + of("axle_spoke_info", environment)
}

// findings counts all that is wrong in each Environment. No two of these metrics have the same
// labels, so "or" drops nothing.
func findings(in ...string) string {
	with := func(metric string, more ...string) string { return of(metric, append(more, in...)...) }
	return "sum by (environment) (" + strings.Join([]string{
		"(1 - " + with("axle_environment_ready") + ")",
		"(1 - " + with("axle_spoke_reachable") + ")",
		with("axle_claims", notHealthy),
		with("axle_claims_unsynced"),
		with("axle_objects", notHealthy),
		with("axle_objects_drifted"),
		with("axle_rollouts", `phase=~"undoing|undone"`),
		with("axle_sources", `state="failing"`),
	}, " or ") + ")"
}

const findingsHelp = "Healthy if the Environment is Ready, its spokes are reachable, its claims are Synced, its claims and Objects are Healthy, nothing has drifted, no rollout is undone and no Source fails."

func spokeTable(in string) panel {
	return tablePanel("Spokes", "Unreachable spokes first. A name opens that spoke.", "environment, spoke", "State",
		column{title: "State", expr: "1 - " + of("axle_spoke_reachable", in), colours: noneIsOK, words: valueNames("reachable", "unreachable")},
		column{title: "Agent", expr: of("axle_spoke_agent_connected", in), colours: oneIsBest, words: valueNames("none, or silent", "connected")},
		count("Objects", of("axle_objects", in), neutral),
		count("Not Healthy", of("axle_objects", in, notHealthy), noneIsOK),
		count("Not Synced", of("axle_objects_unsynced", in), noneIsOK),
		count("Drifted", of("axle_objects_drifted", in), noneOrWarn),
	)
}

func overview() board {
	const in = inEnvironments
	return board{
		name: "overview", title: "Fleet", description: "Is each environment healthy, and if not, where?",
		variables: []variable{multiValue(oneEnvironment())},
		panels: []panel{
			tiles("Health", findingsHelp, findings(in, `environment!=""`), "{{environment}}", noneIsOK).
				Mappings(valueNames("Healthy", "Needs attention")).DataLinks(linkTo("environment", "var-environment=${__field.labels.environment}")),
			statPanel("Spokes", "ProviderConfigs.", total("max by (spoke) ("+of("axle_spoke_info", in)+")"), neutral).Span(3),
			statPanel("Spokes unreachable", "Spokes that are not Reachable.", total("1 - min by (spoke) ("+of("axle_spoke_reachable", in)+")"), noneIsOK).Span(3),
			statPanel("Agents connected", "Spokes whose agent is connected.", total("max by (spoke) ("+of("axle_spoke_agent_connected", in)+")"), neutral).Span(3),
			statPanel("Claims", "Claims of every kind.", total(of("axle_claims", in)), neutral).Span(3),
			statPanel("Claims not Healthy", "Claims that are unhealthy, or whose health is unknown.", total(of("axle_claims", in, notHealthy)), noneIsOK).Span(3),
			statPanel("Objects", "Resources delivered to spokes.", total(of("axle_objects", in)), neutral).Span(3),
			statPanel("Objects drifted", "Resources that differ from their manifests now.", total(of("axle_objects_drifted", in)), noneOrWarn).Span(3).
				DataLinks(linkTo("drift", "${environment:queryparam}")),
			statPanel("Sources failing", "Sources that cannot fetch, build or apply.", total(of("axle_sources", in, `state="failing"`)), noneIsOK).Span(3).
				DataLinks(linkTo("rollouts", "${environment:queryparam}")),
			tablePanel("Environments", "A name opens that environment. The row without one holds what is in no Environment.", "environment", "Claims not Healthy",
				count("Claims", of("axle_claims", in), neutral),
				count("Claims not Healthy", of("axle_claims", in, notHealthy), noneIsOK),
				count("Claims not Synced", of("axle_claims_unsynced", in), noneIsOK),
				count("Spokes unreachable", "1 - "+of("axle_spoke_reachable", in), noneIsOK),
				count("Objects drifted", of("axle_objects_drifted", in), noneOrWarn),
				count("Rollouts undone", of("axle_rollouts", in, `phase=~"undoing|undone"`), noneIsOK),
				count("Sources failing", of("axle_sources", in, `state="failing"`), noneIsOK),
			).Height(6),
			spokeTable(in),
			healthGraph("Claims by health", of("axle_claims", in)),
			healthGraph("Objects by health", of("axle_objects", in)),
		},
	}
}

func environment() board {
	const in = inEnvironment
	return board{
		name: "environment", title: "Environment", description: "One environment's claims, spokes and deliveries.",
		variables: []variable{oneEnvironment()},
		panels: []panel{
			statPanel("Health", findingsHelp, findings(in), noneIsOK).Mappings(valueNames("Healthy", "Needs attention")),
			statPanel("Environment", "The Environment's own condition Ready.", "max("+of("axle_environment_ready", in)+")", oneIsOK).Mappings(valueNames("Not Ready", "Ready")),
			statPanel("Claims not Healthy", "`axle status` names them, and `axle tree` gives the cause.", total(of("axle_claims", in, notHealthy)), noneIsOK),
			statPanel("Objects drifted", "Resources that differ from their manifests now.", total(of("axle_objects_drifted", in)), noneOrWarn).
				DataLinks(linkTo("drift", "${environment:queryparam}")),
			statPanel("Rollouts undone", "Claims whose last change was taken back.", total(of("axle_rollouts", in, `phase=~"undoing|undone"`)), noneIsOK).
				DataLinks(linkTo("rollouts", "${environment:queryparam}")),
			statPanel("Sources failing", "Sources confined to this Environment that cannot fetch, build or apply.", total(of("axle_sources", in, `state="failing"`)), noneIsOK).
				DataLinks(linkTo("rollouts", "${environment:queryparam}")),
			tablePanel("Claims", "By kind.", "kind", "Not Healthy",
				count("Claims", of("axle_claims", in), neutral),
				count("Ready", of("axle_claims_ready", in), neutral),
				count("Not Healthy", of("axle_claims", in, notHealthy), noneIsOK),
				count("Not Synced", of("axle_claims_unsynced", in), noneIsOK),
				column{title: "Longest not Healthy", expr: of("axle_claim_longest_unhealthy_seconds", in), colours: twoColours("text", 900, "red"), unit: units.Seconds},
			).Height(6),
			spokeTable(in),
			healthGraph("Claims by health", of("axle_claims", in)),
			healthGraph("Composites by health", of("axle_composites", in)),
			graph("Objects not Healthy", "By spoke.", units.Short, line{"{{spoke}}", "sum by (spoke) (" + of("axle_objects", in, notHealthy) + ")"}).Decimals(0).
				DataLinks(linkTo("spoke", "var-spoke=${__field.labels.spoke}")),
			latencyGraph("Delivery time", "From a change of an Object to its arrival, on this environment's spokes.", "axle_delivery_seconds_bucket", ofSpokesIn(in)),
		},
	}
}

func spoke() board {
	const on = onSpoke
	return board{
		name: "spoke", title: "Spoke", description: "One spoke's link, agent and resources.",
		variables: []variable{multiValue(oneEnvironment()), oneSpoke()},
		panels: []panel{
			statPanel("State", "The ProviderConfig's condition Reachable.", "max("+of("axle_spoke_reachable", on)+")", oneIsOK).Mappings(valueNames("Unreachable", "Reachable")),
			statPanel("Agent", "A push spoke need not have one.", "max("+of("axle_spoke_agent_connected", on)+")", oneIsBest).Mappings(valueNames("None, or silent", "Connected")),
			tiles("Mode and version", "Who applies, and the spoke's Kubernetes.", "max by (mode, kubernetes_version) ("+of("axle_spoke_info", on)+")", "{{mode}} {{kubernetes_version}}", neutral).
				Span(4).ColorMode("none").TextMode("name"),
			statPanel("Agent's certificate", "Time left. The agent renews it half-way through its life.", "max("+of("axle_gateway_agent_certificate_expiry_timestamp_seconds", on)+") - time()", certificateLife).
				Unit(units.Seconds).NoValue("No agent"),
			statPanel("Objects not Healthy", "Unhealthy, or of unknown health.", total(of("axle_objects", on, notHealthy)), noneIsOK),
			statPanel("Objects drifted", "Resources that differ from their manifests now.", total(of("axle_objects_drifted", on)), noneOrWarn).
				DataLinks(linkTo("drift", "${spoke:queryparam}")),
			tablePanel("Objects", "By the kind that they deliver.", "environment, kind", "Not Healthy",
				count("Objects", of("axle_objects", on), neutral),
				count("Not Healthy", of("axle_objects", on, notHealthy), noneIsOK),
				count("Not Synced", of("axle_objects_unsynced", on), noneIsOK),
				count("Drifted", of("axle_objects_drifted", on), noneOrWarn),
			),
			graph("Link", "1 while it is up.", units.Short,
				line{"reachable", "max(" + of("axle_spoke_reachable", on) + ")"}, line{"agent connected", "max(" + of("axle_spoke_agent_connected", on) + ")"}).Max(1).Decimals(0),
			healthGraph("Objects by health", of("axle_objects", on)),
			latencyGraph("Delivery time", "From a change of an Object to its arrival.", of("axle_delivery_seconds_bucket", on), ""),
			graph("Deliveries and drift", "Changes that arrived, and edits that were found on the spoke.", units.Short,
				line{"deliveries", increase("spoke", of("axle_delivery_seconds_count", on), "")}, line{"drift found", increase("spoke", of("axle_drift_total", on), "")}),
		},
	}
}
