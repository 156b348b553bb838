// Package leak_test checks that a hub keeps nothing of the spokes, XRDs and Environments that it once had, and
// lets no secret value out. The hub's cluster stands in for every spoke.
package leak_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

const (
	rounds     = 100
	withClaims = 10
	// The API server establishes CRDs one at a time, so more rounds at once only make each wait longer.
	roundsAtOnce = 10
)

var (
	env      testenv.Env
	profiler string
)

func TestMain(m *testing.M) {
	env.Main(m, testenv.Options{NoHub: true, Setup: func(t testenv.TB) {
		profiler, ownSecretWatches = testenv.Address(t), secretWatches(t)
		env.Axle = env.Hub.NewHub(t, "--pprof-bind-address="+profiler)
		env.Axle.Start(t)
	}})
}

func TestNothingIsLeftAfterAHundredSpokesAndXRDs(t *testing.T) {
	runRounds(t, "warm", modes) // starts what the hub starts once, on first use
	before := settled(t)
	runRounds(t, "round", rounds)

	var after footprint
	defer func() {
		t.Logf("goroutines: %d, then %d; watches: %d, then %d; series: %d, then %d",
			before.goroutines, after.goroutines, before.watches, after.watches, len(before.series), len(after.series))
		if t.Failed() {
			t.Log(stacks(t))
		}
	}()
	testenv.Eventually(t, func() error {
		after = measure(t)
		added := sets.List(after.series.Difference(before.series))
		return errors.Join(
			testenv.Expect(after.goroutines <= before.goroutines, "%d goroutines are left", after.goroutines-before.goroutines),
			testenv.Expect(after.watches <= before.watches, "%d watches are left", after.watches-before.watches),
			testenv.Expect(len(added) == 0, "%d series are left, such as %v", len(added), added[:min(len(added), 10)]),
		)
	})
}

// modes is the number of delivery modes, which the rounds take in turn.
const modes = 3

func runRounds(t *testing.T, prefix string, n int) {
	t.Helper()
	var workers sync.WaitGroup
	for worker := range roundsAtOnce {
		workers.Go(func() {
			for i := worker; i < n && !t.Failed(); i += roundsAtOnce {
				r := round{name: fmt.Sprintf("%s-%d", prefix, i), agent: i%modes > 0, pull: i%modes == 2, claim: i < withClaims}
				t.Run(r.name, func(own *testing.T) { r.run(own, t) })
			}
		})
	}
	if workers.Wait(); t.Failed() {
		t.FailNow()
	}
}

// footprint is what the hub holds. Watches are counted by the API server, and include its own.
type footprint struct {
	goroutines, watches int
	series              sets.Set[string]
}

func measure(t *testing.T) footprint {
	t.Helper()
	hub := env.Axle.Metrics(t)
	h := footprint{
		goroutines: int(hub.Sum("go_goroutines")),
		watches:    int(env.Hub.Metrics(t).Sum("apiserver_longrunning_requests", "verb=WATCH")),
		series:     sets.New[string](),
	}
	for name, family := range hub {
		for _, series := range family.GetMetric() {
			labels := []string{name}
			for _, label := range series.GetLabel() {
				// A first conflict, say, adds a series that belongs to no spoke or XRD.
				if !slices.Contains([]string{"code", "method"}, label.GetName()) {
					labels = append(labels, label.GetName()+"="+label.GetValue())
				}
			}
			h.series.Insert(strings.Join(labels, ","))
		}
	}
	return h
}

// settled measures until the counts stop changing.
func settled(t *testing.T) (h footprint) {
	t.Helper()
	same := 0
	testenv.Eventually(t, func() error {
		last := h
		if h = measure(t); h.goroutines == last.goroutines && h.watches == last.watches {
			same++
		} else {
			same = 0
		}
		return testenv.Expect(same >= 3, "the hub has not settled")
	})
	return h
}

func stacks(t *testing.T) string {
	t.Helper()
	response, err := http.Get("http://" + profiler + "/debug/pprof/goroutine?debug=1") // the suite's own hub
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	text, _ := io.ReadAll(io.LimitReader(response.Body, 16<<10)) // the largest groups come first
	return string(text)
}
