package placement

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/yaml"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// rules compiles a claim's placement under that of Environment prod. Either may be "null".
func rules(t testing.TB, environment, claim string) Rules {
	t.Helper()
	var in struct {
		Env   fleetv1alpha1.Environment
		Claim *fleetv1alpha1.ClaimPlacement
	}
	text := fmt.Sprintf("{env: {metadata: {name: prod}, spec: {spokes: {matchLabels: {env: prod}}, placement: %s}}, claim: %s}", environment, claim)
	if err := yaml.UnmarshalStrict([]byte(text), &in); err != nil {
		t.Fatal(err)
	}
	r, err := RulesFor(fleetv1alpha1.Environments{in.Env}, "prod", in.Claim)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func spoke(name string, changes ...func(*Spoke)) Spoke {
	s := Spoke{
		Name: name, Labels: map[string]string{"env": "prod"}, Reach: Reachable,
		Version: version.MustParseGeneric("1.34.3"), Free: corev1.ResourceList{"cpu": resource.MustParse("8")},
	}
	for _, change := range changes {
		change(&s)
	}
	return s
}

func label(key, value string) func(*Spoke) { return func(s *Spoke) { s.Labels[key] = value } }

func taint(key string, effect corev1.TaintEffect) func(*Spoke) {
	return func(s *Spoke) { s.Taints = append(s.Taints, corev1.Taint{Key: key, Effect: effect}) }
}

func downFor(d time.Duration) func(*Spoke) {
	return func(s *Spoke) { s.Reach, s.UnreachableSince = Unreachable, epoch.Add(-d) }
}

func cordon(s *Spoke) { s.Cordoned = true }

func prune(s *Spoke) { s.Pruned = true }

var drain = taint(fleetv1alpha1.TaintDrain, corev1.TaintEffectNoExecute)

func healthy(name string) Copy  { return Copy{Spoke: name, Healthy: true} }
func starting(name string) Copy { return Copy{Spoke: name, Created: epoch} }

func TestDecide(t *testing.T) {
	const gold = "{selector: {matchLabels: {tier: gold}}}"
	isGold := label("tier", "gold")
	tests := map[string]struct {
		claim, stateful string
		spokes          []Spoke
		copies          []Copy
		recorded        []string
		add, remove     []string
		fates           map[string]Fate
		shortage        string
		recheck         time.Duration
	}{
		"empty placement means every spoke of the Environment": {
			claim: "{}", spokes: []Spoke{spoke("a"), spoke("b", downFor(time.Hour)), spoke("c", label("env", "dev"))}, add: []string{"a", "b"},
		},
		"a new spoke gets a copy": {claim: "{}", spokes: []Spoke{spoke("a"), spoke("b")}, copies: []Copy{healthy("a")}, add: []string{"b"}},
		"a cordoned spoke keeps its copy and gets no new one": {
			claim: "{}", spokes: []Spoke{spoke("a", cordon), spoke("b", cordon)}, copies: []Copy{healthy("a")},
		},
		"a toleration admits its taint alone": {
			claim:  "{tolerations: [{key: gpu, operator: Exists}]}",
			spokes: []Spoke{spoke("a", taint("gpu", "NoSchedule")), spoke("b", taint("edge", "NoSchedule"))}, add: []string{"a"},
		},
		"PreferNoSchedule is the last choice": {
			claim: "{count: 1}", spokes: []Spoke{spoke("a", taint("x", "PreferNoSchedule")), spoke("b"), spoke("c", taint("x", "PreferNoSchedule"))}, add: []string{"b"},
		},
		"a shortage counts the refusals": {
			claim:  "{count: 2, minVersion: '1.31', minFree: {cpu: 4}}",
			spokes: []Spoke{spoke("a"), spoke("b", func(s *Spoke) { s.Free = nil }), spoke("c", downFor(0)), spoke("d", func(s *Spoke) { s.Version = nil })},
			add:    []string{"a"}, shortage: "found 1 of 2 spokes: 1 not reachable, 1 too old, 1 short of capacity",
		},
		"a full spoke keeps its copy": {claim: "{count: 1, minFree: {cpu: 9}}", spokes: []Spoke{spoke("a")}, copies: []Copy{healthy("a")}},
		"spreading counts the copies that exist": {
			claim:  "{count: 2, spreadBy: region}",
			spokes: []Spoke{spoke("a", label("region", "eu")), spoke("b", label("region", "eu")), spoke("c", label("region", "us")), spoke("d")},
			copies: []Copy{healthy("a")}, add: []string{"c"},
		},
		"a recorded spoke is chosen again": {
			claim: "{count: 1}", spokes: []Spoke{spoke("a"), spoke("b", taint("x", "PreferNoSchedule"))}, recorded: []string{"b"}, add: []string{"b"},
		},
		"a record does not pass the fence": {
			claim: "{count: 1}", spokes: []Spoke{spoke("a"), spoke("b", label("env", "dev"))}, recorded: []string{"b"}, add: []string{"a"},
		},
		"an unreachable spoke keeps its copy": {claim: "{count: 1}", spokes: []Spoke{spoke("a", downFor(time.Hour)), spoke("b")}, copies: []Copy{{Spoke: "a"}}},
		"failover waits for its time": {
			claim: "{count: 1, failoverAfter: 5m}", spokes: []Spoke{spoke("a", downFor(time.Minute)), spoke("b")}, copies: []Copy{{Spoke: "a"}}, recheck: 4 * time.Minute,
		},
		"failover adds before it removes": {
			claim: "{count: 1, failoverAfter: 5m}", spokes: []Spoke{spoke("a", downFor(time.Hour)), spoke("b")}, copies: []Copy{{Spoke: "a"}},
			add: []string{"b"}, fates: map[string]Fate{"a": Leaves},
		},
		"a move waits for the new copy": {
			claim: "{count: 1}", spokes: []Spoke{spoke("a", drain), spoke("b")}, copies: []Copy{healthy("a"), starting("b")}, fates: map[string]Fate{"a": Leaves},
		},
		"a move ends once the new copy is Healthy": {
			claim: "{count: 1}", spokes: []Spoke{spoke("a", drain), spoke("b")}, copies: []Copy{healthy("a"), healthy("b")},
			remove: []string{"a"}, fates: map[string]Fate{"a": Leaves},
		},
		"a pruned spoke is drained, and gets no new copy": {
			claim: "{}", spokes: []Spoke{spoke("a", prune), spoke("b"), spoke("c", prune)}, copies: []Copy{healthy("a"), healthy("b")},
			remove: []string{"a"}, fates: map[string]Fate{"a": Leaves},
		},
		"a pruned spoke keeps the last copy": {
			claim: "{}", spokes: []Spoke{spoke("a", prune)}, copies: []Copy{healthy("a")},
			fates: map[string]Fate{"a": Leaves}, shortage: "found 0 of 1 spokes: 1 being removed",
		},
		"a pruned spoke keeps a copy with state": {
			claim: "{}", stateful: "a", spokes: []Spoke{spoke("a", prune), spoke("b")}, copies: []Copy{healthy("a"), healthy("b")},
			fates: map[string]Fate{"a": Anchored},
		},
		"a drain cannot be tolerated": {
			claim: "{tolerations: [{operator: Exists}]}", spokes: []Spoke{spoke("a", drain), spoke("b")}, copies: []Copy{healthy("a"), healthy("b")},
			remove: []string{"a"}, fates: map[string]Fate{"a": Leaves},
		},
		"without a count a move waits for every new copy": {
			claim: gold, spokes: []Spoke{spoke("a"), spoke("b", isGold), spoke("c", isGold)}, copies: []Copy{healthy("a"), healthy("b"), starting("c")},
			fates: map[string]Fate{"a": Leaves}, recheck: startupGrace,
		},
		"relabelling never removes the last copy": {
			claim: gold, spokes: []Spoke{spoke("a")}, copies: []Copy{healthy("a")},
			fates: map[string]Fate{"a": Leaves}, shortage: "found 0 of 1 spokes: 1 not selected",
		},
		"a stateful copy stays": {
			claim: "{count: 1}", stateful: "a", spokes: []Spoke{spoke("a", drain), spoke("b")}, copies: []Copy{healthy("a")}, fates: map[string]Fate{"a": Anchored},
		},
		"a stateful copy moves if its claim allows": {
			claim: "{count: 1, statefulMoves: Allow}", stateful: "a", spokes: []Spoke{spoke("a", drain), spoke("b")}, copies: []Copy{healthy("a")},
			add: []string{"b"}, fates: map[string]Fate{"a": Leaves},
		},
		"a lower count takes the stateless copy": {
			claim: "{count: 1}", stateful: "b", spokes: []Spoke{spoke("a"), spoke("b")}, copies: []Copy{{Spoke: "a", Healthy: true, Primary: true}, healthy("b")},
			remove: []string{"a"}, fates: map[string]Fate{"a": Leaves},
		},
		"a move that is called off drops the unfinished copy": {
			claim: "{count: 1}", spokes: []Spoke{spoke("a"), spoke("b")}, copies: []Copy{healthy("a"), starting("b")},
			remove: []string{"b"}, fates: map[string]Fate{"b": Leaves},
		},
		"narrowing the Environment removes nothing": {
			claim: "{count: 1}", spokes: []Spoke{spoke("a", label("env", "old")), spoke("b")}, copies: []Copy{healthy("a"), healthy("b")}, fates: map[string]Fate{"a": Stranded},
		},
		"a missing ProviderConfig is neither replaced nor removed": {
			claim: "{count: 1}", spokes: []Spoke{spoke("b")}, copies: []Copy{healthy("a")}, fates: map[string]Fate{"a": Stranded},
		},
		"a spoke gets no copy while its last is being deleted": {
			claim: "{}", spokes: []Spoke{spoke("a"), spoke("b")}, copies: []Copy{{Spoke: "a", Deleting: true}, healthy("b")}, fates: map[string]Fate{"a": Deleting},
		},
		"losing placement adds and removes nothing": {
			claim: "null", spokes: []Spoke{spoke("a", taint("x", "NoExecute")), spoke("b"), spoke("c")}, copies: []Copy{healthy("a"), healthy("b")},
		},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			d := Decide(Request{
				Claim: "prod/web", Rules: rules(t, "null", tt.claim), Spokes: tt.spokes, Copies: tt.copies, Recorded: tt.recorded, Now: epoch,
				State: func(spoke string) string { return map[string]string{tt.stateful: "a volume"}[spoke] },
			})
			fates := map[string]Fate{}
			for spoke, standing := range d.Standings {
				if standing.Fate != Stays {
					fates[spoke] = standing.Fate
				}
			}
			slices.Sort(d.Add)
			want := []any{tt.add, tt.remove, tt.fates, tt.shortage, tt.recheck}
			if diff := cmp.Diff(want, []any{d.Add, d.Remove, fates, d.Shortage, d.Recheck}, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("add, remove, fates, shortage, recheck (-want +got):\n%s", diff)
			}
		})
	}
}

func TestAClaimOnlyNarrowsItsEnvironment(t *testing.T) {
	r := rules(t, "{count: 2, minVersion: '1.33', selector: {matchLabels: {tier: gold}}}", "{count: 5, minVersion: '1.20', selector: {matchLabels: {region: eu}}}")
	fits := []func(*Spoke){label("tier", "gold"), label("region", "eu")}
	old := spoke("c", append(fits, func(s *Spoke) { s.Version = version.MustParseGeneric("1.32.0") })...)
	d, verdicts := Explain(Request{Rules: r, Spokes: []Spoke{spoke("a", fits[0]), spoke("b", fits[1]), old, spoke("d", fits...), spoke("e", fits...), spoke("f", fits...), spoke("g", label("env", "dev"))}})
	if d.Desired != 2 || len(d.Add) != 2 {
		t.Errorf("desired %d and added %v, want two", d.Desired, d.Add)
	}
	var got []string
	for _, v := range verdicts {
		if v.Outcome == OutcomeRefused {
			got = append(got, v.Spoke+" "+v.Reason)
		} else {
			got = append(got, string(v.Outcome))
		}
	}
	want := []string{
		"Chosen", "Chosen", "Eligible", "a does not match the selector region=eu", "b does not match the selector tier=gold",
		"c needs Kubernetes 1.33, runs 1.32.0", "g is not a spoke of Environment prod",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("verdicts (-want +got):\n%s", diff)
	}
}

func TestANamespaceInNoEnvironmentReachesOnlyFreeSpokes(t *testing.T) {
	var prod fleetv1alpha1.Environment
	if err := yaml.Unmarshal([]byte("{metadata: {name: prod}, spec: {spokes: {matchLabels: {env: prod}}}}"), &prod); err != nil {
		t.Fatal(err)
	}
	r, err := RulesFor(fleetv1alpha1.Environments{prod}, "scratch", &fleetv1alpha1.ClaimPlacement{})
	if err != nil {
		t.Fatal(err)
	}
	d, verdicts := Explain(Request{Rules: r, Spokes: []Spoke{spoke("a"), spoke("b", label("env", "lab"))}})
	if !slices.Equal(d.Add, []string{"b"}) || !strings.Contains(verdicts[1].Reason, "belongs to Environment prod") {
		t.Errorf("added %v with verdicts %+v, want only b", d.Add, verdicts)
	}
}

func TestEverySpokeGetsItsShareOfClaims(t *testing.T) {
	const claims = 10_000
	q, got := Request{Rules: rules(t, "{count: 1}", "null"), Spokes: manySpokes(10)}, map[string]int{}
	for i := range claims {
		q.Claim = fmt.Sprintf("prod/web-%d", i)
		got[Decide(q).Add[0]]++
	}
	for _, s := range q.Spokes {
		if n := got[s.Name]; n < 880 || n > 1120 { // Four standard deviations.
			t.Errorf("%s got %d of %d claims, want about a tenth", s.Name, n, claims)
		}
	}
}

func manySpokes(n int) []Spoke {
	spokes := make([]Spoke, n)
	for i := range spokes {
		spokes[i] = spoke(fmt.Sprintf("spoke-%05d", i), label("tier", "gold"), label("region", fmt.Sprint("r", i%20)), taint("edge", "NoSchedule"))
		if n <= 10 {
			spokes[i].Taints = nil
		}
	}
	return spokes
}

// BenchmarkDecide places one new claim with every kind of rule, among spokes that all pass them.
func BenchmarkDecide(b *testing.B) {
	r := rules(b, "{count: 10, spreadBy: region}",
		"{selector: {matchLabels: {tier: gold}}, tolerations: [{key: edge, operator: Exists}], minVersion: '1.30', minFree: {cpu: 2}}")
	for _, n := range []int{1_000, 10_000} {
		b.Run(fmt.Sprint(n, "-spokes"), func(b *testing.B) {
			q := Request{Claim: "prod/web", Rules: r, Spokes: manySpokes(n)}
			b.ReportAllocs()
			for b.Loop() {
				if d := Decide(q); len(d.Add) != 10 {
					b.Fatalf("added %v, want ten", d.Add)
				}
			}
		})
	}
}
