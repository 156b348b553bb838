package converge

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/internal/converge/mark"
)

func TestAResourceIsAssessedByWhoChangedWhat(t *testing.T) {
	type outcome struct {
		current, drifted, unmarked           bool
		changed, altered, yielded, respelled []string
	}
	k := []string{"data.k"}
	one := specOf(configMap("k: one"))
	secret := func(value string) *spec { return specOf(configMap("k: "+value), sensitive("data.k")) }
	scaled := specOf(manifestOf("apps/v1", "Deployment", "spec: {replicas: 2}"))
	widget := specOf(manifestOf("example.com/v1", "Widget", "spec: {cpu: 2000m}"))
	account := specOf(manifestOf("v1", "ServiceAccount", "imagePullSecrets: [{name: ours}]"))
	const morePullSecrets = "imagePullSecrets: [{name: theirs}, {name: ours}]"

	for name, c := range map[string]struct {
		spec     *spec
		live     *unstructured.Unstructured
		evidence evidence
		want     outcome
	}{
		"as applied":            {spec: one, live: after(applyOf(one)), want: outcome{current: true}},
		"a field added by hand": {spec: one, live: after(applyOf(one), editBy("kubectl", "data: {more: x}")), want: outcome{current: true}},
		"an edit is drift": {
			spec: one, live: after(applyOf(one), editBy("kubectl", "data: {k: edited}")), want: outcome{current: true, drifted: true, changed: k},
		},
		"a new manifest is not drift": {spec: specOf(configMap("k: two")), live: after(applyOf(one)), want: outcome{unmarked: true, changed: k}},
		"an existing resource with the same values has yet to be marked": {
			spec: one, live: after(editBy("helm", configMap("k: one"))), want: outcome{unmarked: true},
		},
		"a replace that dropped the mark is drift": {
			spec: one, live: after(editBy("kubectl", configMap("k: replaced"))), evidence: evidence{delivered: true},
			want: outcome{current: true, drifted: true, unmarked: true, changed: k},
		},
		"a lost label is not drift": {
			spec: one, live: after(applyOf(one), storing(nil, "metadata", "labels")), want: outcome{current: true, unmarked: true},
		},
		"a mark without the hub's ID is stale": {
			spec: specOf(configMap("k: one"), onHub("h")), live: after(applyOf(one)), want: outcome{current: true, unmarked: true},
		},
		"a retained resource has to be taken back": {spec: one, live: after(applyOf(one), leftAs("a", mark.Retained))},
		"another hub's has to be reclaimed": {
			spec: specOf(configMap("k: one"), onHub("new"), reclaim), live: after(applyOf(specOf(configMap("k: one"), onHub("old")))),
		},
		"without update anything is current": {spec: specOf(configMap("k: two"), noUpdate), live: after(applyOf(one)), want: outcome{current: true}},
		"an ignored edit is yielded to": {
			spec: specOf(configMap("k: one"), ignoring("data.k")), live: after(applyOf(one), editBy("kubectl", "data: {k: edited}")),
			want: outcome{current: true, yielded: k},
		},
		"an ignored field that nobody edited gets the new value": {
			spec: specOf(configMap("k: two"), ignoring("data.k")), live: after(applyOf(one)), want: outcome{unmarked: true},
		},
		"a value that the server changed is altered": {
			spec: one, live: after(applyOf(one), storing("mutated", "data", "k")), want: outcome{current: true, altered: k},
		},
		"a new secret value is not drift": {spec: secret("two"), live: after(applyOf(secret("one"))), want: outcome{changed: k}},
		"a secret value that came back altered is not applied again": {
			spec: secret("one"), live: after(applyOf(secret("one")), storing("mutated", "data", "k")),
			evidence: evidence{altered: map[string]any{"data.k": "mutated"}}, want: outcome{current: true, altered: k},
		},
		"an agent does not compare the secret values that it lacks": {
			spec: secret("blank"), live: after(applyOf(secret("one"))), evidence: evidence{blanked: true}, want: outcome{current: true},
		},
		"an autoscaler may change the replicas": {
			spec: scaled, live: after(applyOf(scaled), editBy("hpa", "spec: {replicas: 5}")), evidence: evidence{autoscaled: true}, want: outcome{current: true},
		},
		"an operator may respell a quantity": {
			spec: widget, live: after(applyOf(widget), editBy("operator", `spec: {cpu: "2"}`)),
			want: outcome{current: true, unmarked: true, respelled: []string{"spec.cpu"}},
		},
		"a person may not": {
			spec: widget, live: after(applyOf(widget), editBy("kubectl-edit", `spec: {cpu: "2"}`)),
			want: outcome{current: true, drifted: true, changed: []string{"spec.cpu"}},
		},
		"a controller may add a pull secret": {spec: account, live: after(applyOf(account), editBy("registry", morePullSecrets)), want: outcome{current: true}},
		"a person may not add one": {
			spec: account, live: after(applyOf(account), editBy("kubectl-patch", morePullSecrets)),
			want: outcome{current: true, drifted: true, changed: []string{"imagePullSecrets"}},
		},
		"a shared field that another holder repaired has to be owned again": {
			spec: one, live: after(applyOf(one), editBy("kubectl", "data: {k: edited}"), applyOf(specOf(configMap("k: one"), named("b")))),
			want: outcome{current: true, unmarked: true},
		},
	} {
		a := assess(c.spec, c.live, c.evidence)
		expect(t, name, outcome{a.current, a.drifted(), a.unmarked, pathsOf(a.changed), pathsOf(a.altered), pathsOf(a.yielded), pathsOf(a.respelled)}, c.want)
	}
}

func TestAnAbsentResourceIsDeletedOnlyIfItWasDeliveredAndIsNoFinishedJob(t *testing.T) {
	plain, job := specOf(configMap("")), specOf(manifestOf("batch/v1", "Job", "spec: {}"))
	expiring := specOf(manifestOf("batch/v1", "Job", "spec: {ttlSecondsAfterFinished: 0}"))
	earlier := specOf(configMap(""), func(d *Desired) { d.Delivered = plain.digest })
	for name, c := range map[string]struct {
		spec    *spec
		history history
		want    assessment
	}{
		"never delivered":                   {spec: plain},
		"delivered":                         {plain, history{delivered: plain.digest}, assessment{deleted: true}},
		"delivered by an earlier engine":    {spec: earlier, want: assessment{deleted: true}},
		"deleted to be recreated":           {spec: earlier, history: history{delivered: noDelivery}},
		"only observed":                     {spec: specOf(configMap(""), noCreate, noUpdate), history: history{delivered: plain.digest}},
		"a finished Job":                    {job, history{finished: job.digest + "/Complete"}, assessment{current: true}},
		"a Job of another manifest":         {spec: job, history: history{finished: "other/Complete"}},
		"a Job that may have expired":       {expiring, history{delivered: expiring.digest}, assessment{current: true}},
		"a Job that was seen to go unended": {expiring, history{delivered: expiring.digest, interrupted: true}, assessment{deleted: true}},
	} {
		expect(t, name, assessAbsent(c.spec, &c.history), c.want)
	}
}

func TestAnUndoLeavesALaterJobInPlace(t *testing.T) {
	first, second := manifestOf("batch/v1", "Job", "spec: {parallelism: 1}"), manifestOf("batch/v1", "Job", "spec: {parallelism: 2}")
	undone := specOf(first, func(d *Desired) { d.Finished = specOf(first).digest + "/Complete" })
	expect(t, "a later Job", isLaterJob(undone, after(applyOf(specOf(second)))), true)
	expect(t, "the Job itself", isLaterJob(undone, after(applyOf(specOf(first)))), false)
	expect(t, "a Job that has not run", isLaterJob(specOf(first), after(applyOf(specOf(second)))), false)
}

func TestOnlyAChangeOfReplicasIsWorthLookingForAnAutoscaler(t *testing.T) {
	with := func(spec string) string { return manifestOf("apps/v1", "Deployment", "spec: {"+spec+"}") }
	two, unset := specOf(with("replicas: 2")), specOf(with("paused: true"))
	for name, c := range map[string]struct {
		spec *spec
		live *unstructured.Unstructured
		want bool
	}{
		"the same":             {two, after(applyOf(two)), false},
		"scaled":               {two, after(applyOf(two), editBy("hpa", "spec: {replicas: 5}")), true},
		"no longer set":        {unset, after(applyOf(two)), true},
		"never set":            {unset, after(applyOf(unset), editBy("hpa", "spec: {replicas: 5}")), false},
		"no update is allowed": {specOf(with("replicas: 3"), noUpdate), after(applyOf(two)), false},
	} {
		expect(t, name, applyChangesReplicas(c.spec, observed(c.live)), c.want)
	}
}

func TestOnlyAMatchingWebhookIsASuspect(t *testing.T) {
	o := observed(after(editBy("kubectl", "metadata: {labels: {team: a}}")))
	for webhook, want := range map[string]bool{
		`rules: [{apiGroups: [""], resources: [configmaps]}]`:                                      true,
		`rules: [{apiGroups: ["*"], resources: ["*/*"]}]`:                                          true,
		`rules: [{apiGroups: [apps], resources: ["*"]}]`:                                           false,
		`{rules: [{apiGroups: [""], resources: ["*"]}], objectSelector: {matchLabels: {team: b}}}`: false,
	} {
		rules, _ := parse(webhook)["rules"].([]any)
		selector, _ := parse(webhook)["objectSelector"].(map[string]any)
		expect(t, webhook, admissionMatches(rules, selector, o), want)
	}
}
