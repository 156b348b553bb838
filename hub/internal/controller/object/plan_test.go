package object

import (
	"testing"

	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/delivery"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/deletion"
	"github.com/axle-hub/axle/internal/converge/management"
)

func requestFor(t *testing.T, object *objectv1.Object, facts deliveryFacts) converge.Desired {
	t.Helper()
	var err error
	if facts.resolved.manifest, err = manifestOf(object); err != nil {
		t.Fatal(err)
	}
	request, err := planDelivery(object, management.PolicyOf(object), facts)
	if err != nil {
		t.Fatal(err)
	}
	return request
}

func TestARequestFollowsTheSpec(t *testing.T) {
	const referred = "finalizers: [kubernetes.crossplane.io/referred-by-b]"
	sensitive := deliveryFacts{resolved: resolved{sensitive: []string{"data.a"}}}
	here, elsewhere := converge.Retired{Target: converge.Target{Name: "here"}}, converge.Retired{Target: converge.Target{Name: "elsewhere"}}
	for name, c := range map[string]struct {
		metadata, spec string
		facts          deliveryFacts
		want           converge.Desired
	}{
		"drift, health and readiness": {
			spec: "drift: {policy: Report, ignore: [data]}, health: {celQuery: h}, readiness: {policy: DeriveFromCelQuery, celQuery: r}",
			want: converge.Desired{ReportOnly: true, Ignore: []string{"data"}, HealthRule: "h", ReadyRule: "r"},
		},
		"a query counts only under its policy":  {spec: "readiness: {policy: AllTrue, celQuery: r}"},
		"overrides count only for a recreation": {metadata: "annotations: {fleet.axle.dev/own: 'true'}", facts: deliveryFacts{deleteData: true}},
		"an Environment that deletes data allows a recreation": {
			metadata: "annotations: {fleet.axle.dev/own: 'true', fleet.axle.dev/holds-data: 'true'}", spec: "updatePolicy: Recreate", facts: deliveryFacts{deleteData: true},
			want: converge.Desired{Recreate: true, Overrides: converge.Overrides{Own: true, HoldsData: "false"}},
		},
		"secret values stay on the spoke":      {facts: sensitive, want: converge.Desired{Sensitive: []string{"data.a"}}},
		"a referrer needs the secret values":   {metadata: referred, facts: sensitive, want: converge.Desired{Sensitive: []string{"data.a"}, Reveal: true}},
		"a mirror needs the secret values":     {spec: "secretValues: Mirror", facts: sensitive, want: converge.Desired{Sensitive: []string{"data.a"}, Reveal: true}},
		"without secrets, nothing is revealed": {metadata: referred},
		"a new engine is told what the last one reported": {
			facts: deliveryFacts{state: state{finished: "f", delivered: "d"}}, want: converge.Desired{Finished: "f", Delivered: "d"},
		},
		"only this spoke's retirements go with the manifest": {
			facts: deliveryFacts{retirements: retirements{{record: configMapOn("dev", "here"), request: here}, {record: configMapOn("prod", "elsewhere"), request: elsewhere}}},
			want:  converge.Desired{Retired: []converge.Retired{here}},
		},
	} {
		got := requestFor(t, newObject(t, c.metadata, c.spec), c.facts)
		c.want.Name, c.want.Create, c.want.Update, c.want.Revision, c.want.Manifest = "a", true, true, got.Revision, got.Manifest
		equal(t, name, got, c.want)
	}
}

func TestEverySpellingOfAPolicyAllowsOnlyWhatItSays(t *testing.T) {
	type allowed struct{ Create, Update, Delete bool }
	for _, c := range []struct {
		annotation, spec string
		want             allowed
	}{
		{"", "", allowed{true, true, true}},
		{"", "managementPolicy: ObserveCreateUpdate", allowed{true, true, false}},
		{"", "managementPolicy: ObserveDelete", allowed{false, false, true}},
		{"", "managementPolicy: Observe", allowed{}},
		{"Undeletable", "", allowed{true, true, false}},
		{"Observable", "managementPolicy: Default", allowed{}},
		{"", `managementPolicies: ["*"], deletionPolicy: Orphan`, allowed{true, true, false}},
		{"", "managementPolicies: [Observe, Create, Delete]", allowed{true, false, true}},
		{"", "managementPolicies: [Observe, Update]", allowed{false, true, false}},
		{"ObservableAndDeletable", "managementPolicies: [Observe, Create, Update]", allowed{}},
	} {
		object := newObject(t, "annotations: {kubernetes.crossplane.io/managementType: '"+c.annotation+"'}", c.spec)
		policy, request := management.PolicyOf(object), requestFor(t, object, deliveryFacts{})
		r, _ := planRetirement(recordAtDeletion(object, policy, settings), target.Wants{}, deletion.Facts{Cause: deletion.ByName, OrphanPolicy: !policy.Delete})
		equal(t, c.annotation+" "+c.spec, allowed{request.Create, request.Update, r.request.Removal != converge.Release}, c.want)
	}
}

func TestARevisionFollowsTheVersionsOfValuesAndNotTheValues(t *testing.T) {
	revision := func(value, version string) string {
		object := newObject(t, "", "")
		object.Spec.ForProvider.Manifest.Raw = []byte(`{"data": {"password": "` + value + `"}}`)
		return requestFor(t, object, deliveryFacts{resolved: resolved{versions: []string{version}}}).Revision
	}
	equal(t, "the revision with another value", revision("one", "1"), revision("two", "1"))
	if revision("one", "1") == revision("one", "2") {
		t.Error("a new version of a value leaves the revision as it is")
	}
}

func TestWhatASpokeIsAskedToDoWithARetiredResource(t *testing.T) {
	kept := settings
	kept.Keep = true
	byName, changed := deletion.Facts{Cause: deletion.ByName}, deletion.Facts{Cause: deletion.TargetChanged}
	for name, c := range map[string]struct {
		record  target.Record
		wants   target.Wants
		facts   deletion.Facts
		removal converge.Removal
		cause   deletion.Cause
	}{
		"deleted by name":               {facts: byName, removal: converge.Delete, cause: deletion.ByName},
		"replaced":                      {facts: changed, removal: converge.Prune, cause: deletion.TargetChanged},
		"still being replaced":          {facts: deletion.Facts{Cause: deletion.TargetChanged, Replacing: true}},
		"replaced where data goes":      {facts: deletion.Facts{Cause: deletion.TargetChanged, DeleteData: true}, removal: converge.Delete, cause: deletion.TargetChanged},
		"only observed at the time":     {record: kept, facts: changed, removal: converge.Release, cause: deletion.TargetChanged},
		"wanted by another Object":      {wants: target.Wants{NextHolder: "b"}, facts: byName, removal: converge.Prune, cause: deletion.ByName},
		"wanted in another namespace":   {wants: target.Wants{Elsewhere: true}, facts: deletion.Facts{Cause: deletion.ByName, DeleteData: true}, removal: converge.Prune, cause: deletion.WantedElsewhere},
		"orphaned and wanted elsewhere": {wants: target.Wants{Elsewhere: true}, facts: deletion.Facts{Cause: deletion.Orphaned}, removal: converge.Release, cause: deletion.Orphaned},
	} {
		got, ok := planRetirement(c.record, c.wants, c.facts)
		equal(t, name, []any{ok, got.request.Removal, got.cause, got.request.Wanted}, []any{c.removal != "", c.removal, c.cause, c.wants.NextHolder != ""})
	}
}

func TestHowARemovalEnds(t *testing.T) {
	away, lost := delivery.View{Obstacle: "no answer"}, delivery.View{Obstacle: "no answer", Lost: true}
	refused := &converge.Report{Problem: &converge.Problem{Reason: converge.RemovalRefused, Message: "forbidden"}}
	what := settings.String()
	for name, c := range map[string]struct {
		facts   removalFacts
		removal converge.Removal
		want    removalResult
		pending string
	}{
		"no report yet":          {pending: "RemovalWaiting: spoke dev: removing " + what},
		"removed":                {facts: removalFacts{View: delivery.View{Report: &converge.Report{Removed: true}}}, want: removalDone},
		"refused":                {facts: removalFacts{View: delivery.View{Report: refused}}, pending: "RemovalRefused: spoke dev: forbidden"},
		"lost, with a deletion":  {facts: removalFacts{View: lost}, pending: "RemovalWaiting: cannot remove " + what + ": no answer"},
		"lost, with a release":   {facts: removalFacts{View: lost}, removal: converge.Release, want: removalSkipped},
		"a misspelt spoke":       {facts: removalFacts{View: away, noProviderConfig: true}, want: removalSkipped},
		"a spoke that just went": {facts: removalFacts{View: away, noProviderConfig: true, mirrored: true}, pending: "RemovalWaiting: cannot remove " + what + ": no answer"},
		"a spoke given up":       {facts: removalFacts{View: lost, noProviderConfig: true, mirrored: true}, want: removalAbandoned},
	} {
		c.facts.spoke, c.facts.requests = "dev", []converge.Retired{{Target: settings.Target, Removal: c.removal}}
		got, err := judgeRemoval(c.facts)
		equal(t, name, []any{got, describe(err)}, []any{c.want, c.pending})
	}
}

func TestAnAdoptionHasOneEventEvenAcrossARestart(t *testing.T) {
	object, adopted := newObject(t, "", ""), &converge.Report{Adopted: true}
	var first, restarted adoptionEvent
	equal(t, "the Events", []bool{first.due(object, "1", adopted), first.due(object, "1", adopted), first.due(object, "2", adopted)}, []bool{true, false, true})
	object.Status = objectv1.ObjectStatus{ObservedGeneration: 1, AtProvider: &objectv1.ObjectObservation{}}
	equal(t, "an Event after a restart", restarted.due(object, "2", adopted), false)
}

func TestConflictsFollowTheReports(t *testing.T) {
	problem := func(reason converge.Reason, holders ...string) *converge.Report {
		return &converge.Report{Holders: holders, Problem: &converge.Problem{Reason: reason}}
	}
	var c conflicts
	for _, step := range []struct {
		name             string
		report           *converge.Report
		mayReclaim       bool
		blocking         []string
		reclaim, changed bool
	}{
		{name: "a holder of other fields blocks nothing", report: &converge.Report{Holders: []string{"b"}}},
		{name: "a field is refused", report: problem(converge.FieldHeld, "b"), blocking: []string{"b"}, changed: true},
		{name: "it blocks for as long as it holds", report: &converge.Report{Holders: []string{"b", "c"}}, blocking: []string{"b"}},
		{name: "it has gone", report: &converge.Report{}, changed: true},
		{name: "another hub's resource is left", report: problem(converge.HeldByAnotherHub)},
		{name: "a reclaim begins", report: problem(converge.HeldByAnotherHub), mayReclaim: true, reclaim: true, changed: true},
		{name: "it outlasts a failure", report: problem(converge.ApplyFailed), reclaim: true},
		{name: "it ends with the delivery", report: &converge.Report{Current: true}, changed: true},
	} {
		var changed bool
		c, changed = c.after(step.report, step.mayReclaim)
		equal(t, step.name, []any{c.blocking, c.reclaim, changed}, []any{step.blocking, step.reclaim, step.changed})
	}
}
