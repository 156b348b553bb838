// Package observe_test has a real Prometheus scrape the hub through the demo's story, and then
// through faults, and asks it what the dashboards and alerts ask.
package observe_test

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/common/model"

	"github.com/axle-hub/axle/internal/sandbox/demo"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

var (
	env     testenv.Env
	webApps = testenv.KindOf("platform.example.com/v1alpha1", "WebApp")
)

func TestMain(m *testing.M) {
	env.Main(m, testenv.Options{Spokes: demo.StorySpokes, SpokeControllers: true, HubFlags: []string{"--spoke-grace=5s"}})
}

// tellStory returns the agents, by spoke.
func tellStory(t *testing.T) map[string]*testenv.Process {
	t.Helper()
	hub, err := demo.NewHub(testenv.Program(t, "axle"), env.Hub.Kubeconfig)
	check(t, err)
	var mu sync.Mutex
	agents := map[string]*testenv.Process{}
	story := &demo.Story{Hub: hub, Enroll: hub.SealSpoke, Dir: t.TempDir(), Out: t.Output(), StartAgent: func(_ context.Context, spoke demo.Spoke, token string) error {
		mu.Lock()
		defer mu.Unlock()
		agents[spoke.Name] = env.NewAgent(t, spoke.Name, env.Spoke(spoke.Name), testenv.AgentOptions{Token: token})
		agents[spoke.Name].Launch(t)
		return nil
	}}
	for _, name := range demo.StorySpokes {
		story.Spokes = append(story.Spokes, demo.Spoke{Name: name, Kubeconfig: env.Spoke(name).Kubeconfig})
	}
	testenv.Program(t, "axle-agent") // a build would use up the story's patience
	check(t, story.Run(t.Context()))

	// The story's git server has gone, and what follows edits the hub by hand.
	for _, src := range env.Hub.List(t, testenv.Source, "") {
		env.Hub.Patch(t, src.Ref(), "spec: {suspend: true}")
		env.Hub.WaitCondition(t, src.Ref(), "Synced", "False", "Suspended")
	}
	return agents
}

func TestPrometheusThroughTheStoryAndFaults(t *testing.T) {
	p := startPrometheus(t)
	agents := tellStory(t)

	t.Run("a healthy fleet", func(t *testing.T) {
		p.awaitOverview(t, map[string]float64{"Spokes": 4, "Agents connected": 4, "Claims": 3}, "")
		p.awaitAlerts(t)
	})
	t.Run("every query returns data", p.everyQueryReturnsData)
	t.Run("a scrape makes no request", aScrapeMakesNoRequest)
	t.Run("series come and go with their subjects", seriesComeAndGo)

	t.Run("faults in stage", func(t *testing.T) {
		env.Hub.Patch(t, testenv.Environment.Named("stage"), "spec: {drift: {policy: Report}}")
		testenv.Eventually(t, func() error {
			repaired := slices.ContainsFunc(env.Hub.List(t, testenv.Object, ""), func(o testenv.Resource) bool {
				return o.Str("spec.providerConfigRef.name") == "stage" && (o.Str("spec.drift.policy") != "Report" || o.Condition("Synced").ObservedGeneration != o.GetGeneration())
			})
			return testenv.Expect(!repaired, "stage's Objects do not have the policy Report yet")
		})
		env.Spoke("stage").Patch(t, testenv.Deployment.In("stage-shop", "shop"), "spec: {replicas: 1}")
		env.Hub.Apply(t, "{apiVersion: platform.example.com/v1alpha1, kind: WebApp, metadata: {name: bad, namespace: stage}, spec: {image: 'registry.example.com/shop:broken'}}")
		env.Hub.Apply(t, "{apiVersion: bitnami.com/v1alpha1, kind: SealedSecret, metadata: {name: bad, namespace: stage}, spec: {encryptedData: {a: eA==}}}")
		env.Hub.Applyf(t, "{apiVersion: fleet.axle.dev/v1alpha1, kind: Source, metadata: {name: bad}, spec: {git: {url: 'http://%s/none.git'}, environment: stage}}", testenv.Address(t))
		p.awaitOverview(t, map[string]float64{"Spokes": 4, "Agents connected": 4, "Claims": 4, "Claims not Healthy": 1, "Objects drifted": 1, "Sources failing": 1}, "stage")
	})

	t.Run("faults everywhere", func(t *testing.T) {
		env.Hub.Patch(t, testenv.Environment.Named("dev"), "spec: {rollout: {deadline: 2s}}")
		env.Hub.Patch(t, webApps.In("dev", "shop"), "spec: {image: 'registry.example.com/shop:broken'}")
		agents["prod-eu"].Stop(t)
		env.Hub.Apply(t, "{apiVersion: kubernetes.crossplane.io/v1alpha1, kind: ProviderConfig, metadata: {name: lost}, spec: {credentials: {source: Secret, secretRef: {namespace: prod, name: none, key: k}}}}")
		p.awaitAlerts(t, "AxleAgentSilent prod prod-eu", "AxleClaimUnhealthy stage", "AxleDriftLasting stage stage", "AxleRolloutUndone dev",
			"AxleSourceFailing stage", "AxleSpokeUnreachable lost", "AxleUnsealingFailing")
		p.awaitOverview(t, map[string]float64{
			"Spokes": 5, "Spokes unreachable": 1, "Agents connected": 3, "Claims": 4, "Claims not Healthy": 1, "Objects drifted": 1, "Sources failing": 1,
		}, "dev stage")
	})

	t.Run("a hub that is gone is not a healthy fleet", func(t *testing.T) {
		env.Axle.Stop(t)
		p.awaitAlerts(t, "AxleHubHasNoLeader")
		for _, panel := range open(t, "overview", false).Panels {
			if got := p.now(t, panel.Targets[0].Expr); len(got) > 0 {
				t.Errorf("%s shows %v", panel.Title, got)
			}
		}
	})
}

// countInAPI gives what the overview's figures should show.
func countInAPI(t *testing.T) map[string]float64 {
	t.Helper()
	counts := map[string]float64{}
	add := func(title string, holds bool) {
		if holds {
			counts[title]++
		}
	}
	is := func(r testenv.Resource, condition string) bool { return r.Condition(condition).Status == "True" }
	for _, r := range env.Hub.List(t, testenv.ProviderConfig, "") {
		add("Spokes", true)
		add("Spokes unreachable", !is(r, "Reachable"))
		add("Agents connected", is(r, "AgentConnected"))
	}
	for _, r := range env.Hub.List(t, webApps, "") {
		add("Claims", true)
		add("Claims not Healthy", !is(r, "Healthy"))
	}
	for _, r := range env.Hub.List(t, testenv.Object, "") {
		add("Objects", true)
		add("Objects drifted", is(r, "Drifted"))
	}
	for _, r := range env.Hub.List(t, testenv.Source, "") {
		add("Sources failing", r.Condition("Synced").Reason == "FetchFailed")
	}
	return counts
}

// awaitOverview waits until the figures that are not zero are those in the API and those wanted,
// and only the Environments in troubled need attention.
func (p *prometheus) awaitOverview(t *testing.T, want map[string]float64, troubled string) {
	t.Helper()
	overview := open(t, "overview", false)
	testenv.Eventually(t, func() error {
		shown, tiles := map[string]float64{}, map[bool][]string{}
		for _, panel := range overview.Panels {
			if panel.Type != "stat" {
				continue
			}
			samples := p.now(t, panel.Targets[0].Expr)
			if panel.Title != "Health" && len(samples) != 1 {
				return fmt.Errorf("%s shows %v", panel.Title, samples)
			}
			for _, s := range samples {
				if panel.Title == "Health" {
					tiles[s.Value > 0] = append(tiles[s.Value > 0], string(s.Metric["environment"]))
				} else if s.Value != 0 {
					shown[panel.Title] = float64(s.Value)
				}
			}
		}
		if d := cmp.Diff(countInAPI(t), shown); d != "" {
			return fmt.Errorf("the API (-) and the overview (+) differ:\n%s", d)
		}
		delete(shown, "Objects") // their number is the example's business
		if d := cmp.Diff(want, shown); d != "" {
			return fmt.Errorf("the overview (-want +got):\n%s", d)
		}
		slices.Sort(tiles[true])
		return testenv.Expect(strings.Join(tiles[true], " ") == troubled && len(tiles[true])+len(tiles[false]) == 3, "%v need attention, and %v do not", tiles[true], tiles[false])
	})
}

// awaitAlerts waits until just these fire. Each is a name, an environment and a spoke, if it has them.
func (p *prometheus) awaitAlerts(t *testing.T, want ...string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		var firing []string
		for _, s := range p.now(t, "ALERTS") {
			firing = append(firing, strings.Join(strings.Fields(string(s.Metric["alertname"]+" "+s.Metric["environment"]+" "+s.Metric["spoke"])), " "))
		}
		slices.Sort(firing)
		return testenv.Expect(slices.Equal(firing, want), "the alerts are %q, want %q", firing, want)
	})
}

var (
	labelValues = regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)
	legendLabel = regexp.MustCompile(`\{\{(\w+)\}\}`)
	metricName  = regexp.MustCompile(`\baxle_\w+`)
)

func (p *prometheus) everyQueryReturnsData(t *testing.T) {
	queries := 0
	for _, name := range boardNames(t) {
		for _, narrow := range []bool{false, true} {
			b := open(t, name, narrow)
			for _, v := range b.Templating.List {
				if parts := labelValues.FindStringSubmatch(v.Query); v.Type == "query" {
					values, _, _, err := p.LabelValues(t.Context(), parts[2], parts[1:2], p.started, time.Now())
					if err != nil || !slices.Contains(values, model.LabelValue(chosen[v.Name])) {
						t.Errorf("%s: the variable %s offers %v: %v", name, v.Name, values, err)
					}
				}
			}
			for _, panel := range b.Panels {
				for _, target := range panel.Targets {
					queries++
					series := p.seriesWithData(t, target.Expr, target.Instant)
					if len(series) == 0 {
						t.Errorf("%s, %s: no data for %s", name, panel.Title, target.Expr)
						continue
					}
					for _, label := range legendLabel.FindAllStringSubmatch(target.LegendFormat, -1) {
						if series[0][model.LabelName(label[1])] == "" {
							t.Errorf("%s, %s: %v has no %s for its legend", name, panel.Title, series[0], label[1])
						}
					}
					// A fallback to zero must not hide a misspelt name.
					for _, metric := range metricName.FindAllString(target.Expr, -1) {
						if len(p.now(t, metric)) == 0 {
							t.Errorf("%s, %s: the hub has no %s", name, panel.Title, metric)
						}
					}
				}
			}
		}
	}
	t.Logf("ran %d queries", queries)

	for query, want := range map[string]string{
		`sum by (spoke) (axle_drift_total) > 0`:                              `{spoke="prod-eu"}`,
		`sum by (spoke) (axle_drift_repair_seconds_count) > 0`:               `{spoke="prod-eu"}`,
		`sum by (environment) (axle_rollout_steps_total{step="undone"}) > 0`: `{environment="dev"}`,
	} {
		if got := p.now(t, query); len(got) != 1 || got[0].Metric.String() != want || got[0].Value != 1 {
			t.Errorf("after the story %s is %v, want 1 for %s", query, got, want)
		}
	}
}

func (p *prometheus) seriesWithData(t *testing.T, query string, instant bool) (series []model.Metric) {
	t.Helper()
	if instant {
		for _, s := range p.now(t, query) {
			if !math.IsNaN(float64(s.Value)) {
				series = append(series, s.Metric)
			}
		}
		return series
	}
	for _, s := range p.sinceStart(t, query) {
		if slices.ContainsFunc(s.Values, func(v model.SamplePair) bool { return !math.IsNaN(float64(v.Value)) }) {
			series = append(series, s.Metric)
		}
	}
	return series
}

func aScrapeMakesNoRequest(t *testing.T) {
	// The story's last writes may still be under way, but a request by each scrape would fail every try.
	testenv.Eventually(t, func() error {
		before := env.Hub.Requests(t)
		for range 10 {
			if !env.Axle.Metrics(t).Has("axle_claims") {
				t.Fatal("the fleet was not counted")
			}
		}
		made := env.Hub.Requests(t).Since(before)
		return testenv.Expect(made.Total() == 0, "ten scrapes made %v", made)
	})
}

func seriesComeAndGo(t *testing.T) {
	refs := env.Hub.ApplyAll(t, `
apiVersion: fleet.axle.dev/v1alpha1
kind: Environment
metadata: {name: passing}
spec: {spokes: {matchLabels: {environment: passing}}}
---
apiVersion: kubernetes.crossplane.io/v1alpha1
kind: ProviderConfig
metadata: {name: passing, labels: {environment: passing}}
spec: {credentials: {source: Agent}}
`)
	testenv.Eventually(t, func() error {
		m := env.Axle.Metrics(t)
		for name, label := range map[string]string{
			"axle_claims": "environment", "axle_rollout_steps_total": "environment", "axle_placement_changes_total": "environment",
			"axle_spoke_reachable": "spoke", "axle_drift_total": "spoke", "axle_delivery_seconds": "spoke", "axle_drift_repair_seconds": "spoke",
		} {
			if !m.Has(name, label+"=passing") || m.Sum(name, label+"=passing") != 0 {
				return fmt.Errorf("%s does not start at zero", name)
			}
		}
		return nil
	})
	for _, ref := range refs {
		env.Hub.Delete(t, ref)
	}
	testenv.Eventually(t, func() error {
		for name, family := range env.Axle.Metrics(t) {
			for _, series := range family.GetMetric() {
				for _, label := range series.GetLabel() {
					if value := label.GetValue(); value == "passing" || strings.Contains(value, "shop") {
						return fmt.Errorf("%s names what is gone, or a single resource: %v", name, series)
					}
				}
			}
		}
		return nil
	})
}
