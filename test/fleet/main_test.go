// Package fleet_test checks Environments, placement and rollouts. Every ProviderConfig points at one
// real spoke, on which a simulated kubelet runs all pods but those whose image tag is "broken".
package fleet_test

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

var (
	env   testenv.Env
	xsite = testenv.KindOf("fleet.test/v1", "XSite")

	//go:embed testdata/composition.yaml
	composition string
)

const (
	appImage   = "spec.template.spec.containers[0].image"
	proxyImage = "spec.template.spec.containers[1].image"
)

func TestMain(m *testing.M) {
	env.Main(m, testenv.Options{Spokes: []string{"shared"}, SpokeControllers: true, Setup: func(t testenv.TB) {
		env.Hub.WaitCondition(t, env.Hub.ApplyFile(t, "testdata/definition.yaml")[0], "Offered", "True")
	}})
}

func cluster() *testenv.Cluster { return env.Spoke("shared") }

// A stage is an Environment with one namespace of the same name. Its spokes are named after it too.
type stage struct {
	*testing.T
	name, composition string
}

// newStage makes the spokes, the Environment with more fields of its spec, and a Composition.
func newStage(t *testing.T, spec string, spokes ...string) stage {
	t.Helper()
	s := stage{T: t}.next(spec, spokes...)
	s.composition = s.name
	s.compose("v1")
	return s
}

// next makes another Environment that shares the Composition.
func (s stage) next(spec string, spokes ...string) stage {
	s.Helper()
	s.name = env.Hub.NewNamespace(s)
	for _, spoke := range spokes {
		s.join(spoke)
	}
	s.define(spec)
	env.Hub.WaitField(s, s.environment(), "status.reachableSpokes", len(spokes))
	return s
}

func (s stage) define(spec string) {
	s.Helper()
	env.Hub.Applyf(s, "{apiVersion: fleet.axle.dev/v1alpha1, kind: Environment, metadata: {name: %[1]s}, spec: {spokes: {matchLabels: {stage: %[1]s}}, %[2]s}}", s.name, spec)
	env.Hub.WaitField(s, s.environment(), "status.observedGeneration", env.Hub.Get(s, s.environment()).GetGeneration())
}

func (s stage) compose(proxyTag string) {
	s.Helper()
	env.Hub.Applyf(s, composition, s.composition, proxyTag)
}

// join registers a spoke, given as its short name and then any labels.
func (s stage) join(spoke string) {
	s.Helper()
	words := strings.Fields(spoke)
	env.Register(s, s.spoke(words[0]).Name, cluster(), append(words[1:], "stage="+s.name)...)
}

func (s stage) environment() testenv.Ref { return testenv.Environment.Named(s.name) }
func (s stage) spoke(short string) testenv.Ref {
	return testenv.ProviderConfig.Named(s.name + "-" + short)
}

// claim applies the stage's claim, "web". Spec holds more fields, in flow style.
func (s stage) claim(spec string) testenv.Ref { return s.claimNamed("web", spec) }

func (s stage) claimNamed(name, spec string) testenv.Ref {
	s.Helper()
	return env.Hub.Applyf(s, "{apiVersion: fleet.test/v1, kind: Site, metadata: {name: %s, namespace: %s}, spec: {compositionRef: {name: %s}, %s}}", name, s.name, s.composition, spec)
}

// workload is the Deployment of the claim "web" on a spoke.
func (s stage) workload(short string) testenv.Ref {
	return testenv.Deployment.In("default", "web-"+s.spoke(short).Name)
}

func (s stage) copies() []testenv.Resource {
	return env.Hub.List(s, xsite, "crossplane.io/claim-name=web,crossplane.io/claim-namespace="+s.name)
}

// placedOn returns the short names of the spokes that have a copy of "web" which is not being deleted.
func (s stage) placedOn() []string {
	var spokes []string
	for _, c := range s.copies() {
		if c.GetDeletionTimestamp() == nil {
			spokes = append(spokes, strings.TrimPrefix(c.Str("spec.fleet.spoke"), s.name+"-"))
		}
	}
	slices.Sort(spokes)
	return spokes
}

func (s stage) waitPlacedOn(want ...string) {
	s.Helper()
	testenv.Eventually(s, func() error { return s.expectPlacedOn(want...) })
}

func (s stage) expectPlacedOn(want ...string) error {
	got := s.placedOn()
	return testenv.Expect(slices.Equal(got, want), "the copies are on %v, want %v", got, want)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s stage) expectImage(short, container, want string) {
	s.Helper()
	got := cluster().Get(s, s.workload(short)).Str(container)
	check(s.T, testenv.Expect(got == want, "spoke %s runs %s, want %s", short, got, want))
}

func waitHealthy(t *testing.T, claim testenv.Ref) testenv.Resource {
	t.Helper()
	env.Hub.WaitCondition(t, claim, "Ready", "True")
	return env.Hub.WaitCondition(t, claim, "Healthy", "True")
}

// waitPhase waits until the claim's rollout is in the phase, for the claim's present generation.
func waitPhase(t *testing.T, claim testenv.Ref, want string) testenv.Resource {
	t.Helper()
	return env.Hub.Wait(t, claim, func(r testenv.Resource) error {
		return testenv.Expect(r.Str("status.rollout.phase") == want && r.Int("status.observedGeneration") == r.GetGeneration(), "the rollout is not %s", want)
	})
}

// revision waits until a field of the Composition's entry in the Environment's status has the value.
func (s stage) revision(field, want string) map[string]any {
	s.Helper()
	var entry map[string]any
	env.Hub.Wait(s, s.environment(), func(r testenv.Resource) error {
		for i := range r.Len("status.revisions") {
			if entry, _ = r.Field(fmt.Sprintf("status.revisions[%d]", i)).(map[string]any); entry["composition"] == s.composition {
				return testenv.Expect(entry[field] == want, "%s of %s is %v, want %s", field, s.composition, entry[field], want)
			}
		}
		return fmt.Errorf("no entry for %s", s.composition)
	})
	return entry
}

// events waits until the stage's namespace has n Events with the reason, and returns their messages.
func (s stage) events(reason string, n int) (messages []string) {
	s.Helper()
	testenv.Eventually(s, func() error {
		all := env.Hub.List(s, testenv.Event, "")
		slices.SortFunc(all, func(a, b testenv.Resource) int { return strings.Compare(a.Str("eventTime"), b.Str("eventTime")) })
		messages = nil
		for _, e := range all {
			if e.Str("reason") == reason && (e.GetNamespace() == s.name || e.Str("involvedObject.name") == s.name) {
				messages = append(messages, e.Str("message"))
			}
		}
		return testenv.Expect(len(messages) == n, "the %s Events are %q, want %d", reason, messages, n)
	})
	return messages
}

// axle runs a command that must succeed, and checks that its output has each of the words.
func axle(t *testing.T, command string, words ...string) {
	t.Helper()
	expectWords(t, env.Run(t, strings.Fields(command)...).OK(t), words...)
}

func expectWords(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		check(t, testenv.Expect(strings.Contains(text, word), "%q is missing from:\n%s", word, text))
	}
}
