package metrics

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/common/expfmt"
	"sigs.k8s.io/yaml"
)

func TestEachResourceIsCountedInItsEnvironment(t *testing.T) {
	now := time.Now()
	ago := func(seconds time.Duration) time.Time { return now.Add(-seconds * time.Second) }
	s := &snapshot{
		claims: []resourceList{{"App", []*resource{
			{claimNamespace: "prod", health: healthy, healthSince: ago(900), rollout: "Complete"},
			{claimNamespace: "prod", health: unhealthy, healthSince: ago(60), rollout: "Undone"},
			{claimNamespace: "prod", health: unknown, healthSince: ago(5)},
			{claimNamespace: "disputed", health: healthy},
		}}},
		composites: []resourceList{{"XApp", []*resource{{claimNamespace: "prod", held: true}, {claimNamespace: "prod"}, {held: true}}}},
		objects: []resourceList{{"Object", []*resource{
			{claimNamespace: "dev", spoke: "shared", delivers: "Job", drifted: true, driftedSince: ago(30)},
			{claimNamespace: "dev", spoke: "shared", delivers: "Job", drifted: true, driftedSince: ago(10)},
			{spoke: "shared", delivers: "Role"},
			{spoke: "eu", delivers: "Role"},
		}}},
	}
	for into, text := range map[any]string{
		&s.environments: `
- {metadata: {name: dev}, spec: {namespaces: [dev, disputed], spokes: {matchLabels: {dev: "yes"}}}}
- {metadata: {name: prod}, spec: {namespaces: [prod, disputed], spokes: {matchLabels: {prod: "yes"}}}}`,
		&s.retained: `
- {spec: {environment: prod}}
- {spec: {spoke: eu}}
- {spec: {environment: prod, action: Delete}}`,
		&s.spokes: `
- {metadata: {name: eu, labels: {prod: "yes"}}, status: {conditions: [{type: Reachable, status: "True"}]}}
- {metadata: {name: shared, labels: {dev: "yes", prod: "yes"}, annotations: {fleet.axle.dev/shared-with: dev}}, status: {conditions: [{type: Reachable, status: Unknown}]}}
- {metadata: {name: spare}}`,
	} {
		if err := yaml.UnmarshalStrict([]byte(text), into); err != nil {
			t.Fatal(err)
		}
	}
	got := count(s, now)

	for name, want := range map[string][]string{
		"axle_spoke_reachable": {
			`{environment="",spoke="spare"} 0`, `{environment="dev",spoke="shared"} 0`,
			`{environment="prod",spoke="eu"} 1`, `{environment="prod",spoke="shared"} 0`,
		},
		"axle_claims": {
			`{environment="",health="healthy",kind="App"} 1`, `{environment="",health="unhealthy",kind="App"} 0`, `{environment="",health="unknown",kind="App"} 0`,
			`{environment="dev",health="healthy",kind="App"} 0`, `{environment="dev",health="unhealthy",kind="App"} 0`, `{environment="dev",health="unknown",kind="App"} 0`,
			`{environment="prod",health="healthy",kind="App"} 1`, `{environment="prod",health="unhealthy",kind="App"} 1`, `{environment="prod",health="unknown",kind="App"} 1`,
		},
		"axle_claim_longest_unhealthy_seconds": {`{environment="",kind="App"} 0`, `{environment="dev",kind="App"} 0`, `{environment="prod",kind="App"} 60`},
		"axle_objects_drifted": {
			`{environment="",kind="Role",spoke="shared"} 0`, `{environment="dev",kind="Job",spoke="shared"} 2`, `{environment="prod",kind="Role",spoke="eu"} 0`,
		},
		"axle_retained_resources": {
			`{environment="dev",state="decided"} 0`, `{environment="dev",state="undecided"} 0`,
			`{environment="prod",state="decided"} 1`, `{environment="prod",state="undecided"} 2`,
		},
		"axle_renders_held":          {`{environment=""} 1`, `{environment="dev"} 0`, `{environment="prod"} 1`},
		"axle_drift_longest_seconds": {`{environment="",spoke="shared"} 0`, `{environment="dev",spoke="shared"} 30`, `{environment="prod",spoke="eu"} 0`},
	} {
		text, err := testutil.CollectAndFormat(got, expfmt.TypeTextPlain, name)
		if err != nil {
			t.Fatal(err)
		}
		series := strings.Split(strings.TrimSpace(string(text)), "\n"+name)[1:]
		if d := cmp.Diff(want, series); d != "" {
			t.Errorf("%s (-want +got):\n%s", name, d)
		}
	}

	if problems, err := testutil.CollectAndLint(got); err != nil || len(problems) > 0 {
		t.Errorf("the metrics break Prometheus' conventions: %v %v", problems, err)
	}
}
