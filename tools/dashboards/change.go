package main

import "github.com/grafana/grafana-foundation-sdk/go/units"

// increaseOverRange counts events over the dashboard's whole range.
func increaseOverRange(series, only string) string {
	return "round(sum(increase(" + series + "[$__range])" + only + "))"
}

func drift() board {
	const in, on = inEnvironments, onSpokes
	narrowed, lasting := ofSpokesIn(in), twoColours("text", 900, "red")
	return board{
		name: "drift", title: "Drift", description: "Edits on the spokes, and their repair.",
		variables: []variable{multiValue(oneEnvironment()), multiValue(oneSpoke())},
		panels: []panel{
			statPanel("Drifted now", "`axle drift` shows each field, and who changed it.", total(of("axle_objects_drifted", in, on)), noneOrWarn).Span(6),
			statPanel("Longest drift", "How long the oldest has lasted. Under the policy Report, drift stays until someone ends it.", "max("+of("axle_drift_longest_seconds", in, on)+")", lasting).
				Span(6).Unit(units.Seconds),
			statPanel("Found", "Times that a resource was found to differ, in the time range.", increaseOverRange(of("axle_drift_total", on), narrowed), neutral).Span(6),
			statPanel("Repaired", "Repairs in the time range.", increaseOverRange(of("axle_drift_repair_seconds_count", on), narrowed), neutral).Span(6),
			tablePanel("Where", "By spoke and the kind delivered.", "environment, spoke, kind", "Drifted",
				count("Drifted", of("axle_objects_drifted", in, on), noneOrWarn),
				count("Objects", of("axle_objects", in, on), neutral),
			),
			graph("Drift found", "By spoke. A steady rate means that something keeps undoing the repair.", units.Short, line{"{{spoke}}", increase("spoke", of("axle_drift_total", on), narrowed)}).
				Span(8).DataLinks(linkTo("spoke", "var-spoke=${__field.labels.spoke}")),
			graph("Objects drifted", "By kind. Drift that is repaired between two scrapes does not show here.", units.Short,
				line{"{{kind}}", "sum by (kind) (" + of("axle_objects_drifted", in, on) + ")"}).Span(8).Decimals(0),
			latencyGraph("Time to repair", "From seeing drift to its repair.", of("axle_drift_repair_seconds_bucket", on), narrowed).Span(8),
		},
	}
}

func rollouts() board {
	const in = inEnvironments
	phase := func(pattern string) string { return of("axle_rollouts", in, `phase=~"`+pattern+`"`) }
	gate := func(name string) string { return of("axle_revisions_waiting", in, `gate="`+name+`"`) }
	state := func(name string) string { return of("axle_sources", in, `state="`+name+`"`) }
	return board{
		name: "rollouts", title: "Rollouts and Sources", description: "Changes on their way from git to the spokes.",
		variables: []variable{multiValue(oneEnvironment())},
		panels: []panel{
			statPanel("Rollouts under way", "Claims whose change is moving through their spokes.", total(phase("progressing")), neutral),
			statPanel("Rollouts undone", "`axle rollout status CLAIM` gives the cause.", total(phase("undoing|undone")), noneIsOK),
			statPanel("Awaiting approval", "Revisions that wait for `axle promote`.", total(gate("approval")), noneOrWarn),
			statPanel("Sources synced", "Sources that have applied their latest commit.", total(state("synced")), neutral),
			statPanel("Sources failing", "`kubectl get sources` gives the cause.", total(state("failing")), noneIsOK),
			statPanel("Awaiting confirmation", "Sources that wait for `axle source confirm` before they prune.", total(state("unconfirmed")), noneOrWarn),
			tablePanel("Rollouts", "Claims by phase, and Composition revisions by the gate at which they wait.", "environment", "Undone",
				count("Complete", phase("complete"), neutral),
				count("Under way", phase("progressing"), neutral),
				count("Paused or waiting", phase("paused|waiting"), noneOrWarn),
				count("Undone", phase("undoing|undone"), noneIsOK),
				count("Gate: upstream", gate("upstream"), neutral),
				count("Gate: soak", gate("soak"), neutral),
				count("Gate: approval", gate("approval"), noneOrWarn),
				count("Gate: resume", gate("resume"), noneOrWarn),
			).Height(6),
			graph("Claims by phase", "All but those whose rollout is complete.", units.Short, line{"{{phase}}", "sum by (phase) (" + of("axle_rollouts", in, `phase!="complete"`) + ")"}).Span(8).Decimals(0),
			graph("Rollout steps", "Revisions promoted, waves started, and rollouts completed or undone.", units.Short, line{"{{step}}", increase("step", of("axle_rollout_steps_total", in), "")}).Span(8),
			graph("Placement changes", "Copies of claims added to or removed from spokes.", units.Short, line{"{{change}}", increase("change", of("axle_placement_changes_total", in), "")}).Span(8),
			tablePanel("Held and retained", "`axle rollout confirm` settles an empty render, and `axle retained` lists the data that nothing wants any more.", "environment", "Retained",
				count("Empty renders held", of("axle_renders_held", in), noneIsOK),
				count("Retained", of("axle_retained_resources", in, `state="undecided"`), noneOrWarn),
				count("Decided, not yet done", of("axle_retained_resources", in, `state="decided"`), noneOrWarn),
			).Height(6),
			tablePanel("Sources", "The row without a name holds the Sources that are not confined.", "environment", "Failing",
				count("Synced", state("synced"), neutral),
				count("Progressing", state("progressing"), neutral),
				count("Failing", state("failing"), noneIsOK),
				count("Unconfirmed", state("unconfirmed"), noneOrWarn),
				count("Suspended", state("suspended"), noneOrWarn),
			).Height(6),
			graph("Changes from git", "Resources applied, put back after an edit on the hub, or pruned.", units.Short, line{"{{action}}", increase("action", of("axle_source_changes_total", in), "")}).Span(8),
			graph("Polls", "By whether the folder could be fetched and built.", units.Short, line{"{{result}}", increase("result", of("axle_source_polls_total", in), "")}).Span(8),
			graph("Fetches and webhooks", "For all environments.", units.Short,
				line{"fetches", "sum(increase(axle_source_fetches_total[$__rate_interval]))"}, line{"webhooks {{result}}", increase("result", "axle_source_webhooks_total", "")}).Span(8),
		},
	}
}
