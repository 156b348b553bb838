package spoke_test

// These tests measure the whole hub or count requests, so none is parallel.

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestStuckSpokesDelayNoOtherAndTheHubsMemoryStaysFlat(t *testing.T) {
	const objects, rounds = 10, 12
	silent, hung, forbidding, good := testenv.Name(t), testenv.Name(t), testenv.Name(t), testenv.Name(t)
	never, cfg := dev.Proxy(t)
	never.Stall()
	env.RegisterConfig(t, silent, cfg)
	later, cfg := dev.Proxy(t)
	env.RegisterConfig(t, hung, cfg)
	deliver(t, hung, "1")
	later.Stall()
	env.RegisterConfig(t, forbidding, dev.ServiceAccount(t, forbidding, `[{apiGroups: [""], resources: [configmaps], verbs: [get, create, patch, delete]}]`))
	env.Register(t, good, dev)

	// Were the changes that cannot arrive kept, each round would add 2 MiB.
	padding := fmt.Sprintf("%0*d", 64<<10, 0)
	var asked []testenv.Ref
	var heap, goroutines [2]float64 // early and late
	for round := range rounds {
		asked = nil
		for _, spoke := range []string{silent, hung, forbidding} {
			for i := range objects {
				object, _ := applyObject(t, spoke, fmt.Sprint(spoke, "-", i), fmt.Sprint(round, padding))
				asked = append(asked, object)
			}
		}
		deliver(t, good, fmt.Sprint(round))
		if round == 2 {
			heap[0], goroutines[0] = measureHub(t)
		}
	}
	env.Hub.WaitCondition(t, testenv.ProviderConfig.Named(silent), keys.Reachable, "False", never.Address)
	if got := env.Hub.WaitCondition(t, testenv.ProviderConfig.Named(forbidding), keys.Reachable, "True"); got.Field("status.capacity") != nil {
		t.Errorf("a spoke that forbids lists has a capacity:\n%s", got)
	}
	testenv.Eventually(t, func() error {
		heap[1], goroutines[1] = measureHub(t)
		return testenv.Expect(heap[1] < heap[0]+6 && goroutines[1] < goroutines[0]+30,
			"the heap went from %.1f to %.1f MiB, and goroutines from %v to %v", heap[0], heap[1], goroutines[0], goroutines[1])
	})
	t.Logf("heap: %.1f, then %.1f MiB; goroutines: %v, then %v", heap[0], heap[1], goroutines[0], goroutines[1])

	never.Heal()
	later.Heal()
	for _, object := range asked {
		dev.Wait(t, testenv.ConfigMap.In("default", object.Name), func(r testenv.Resource) error {
			return testenv.Expect(r.Str("data.value") == fmt.Sprint(rounds-1, padding), "it is not the last value")
		})
		env.Hub.Delete(t, object)
	}
	for _, object := range asked {
		env.Hub.WaitGone(t, object)
	}
}

// measureHub returns the hub's heap after a collection, in MiB, and the number of its goroutines.
func measureHub(t *testing.T) (heap, goroutines float64) {
	t.Helper()
	for range 2 { // Pools are emptied by the second.
		response, err := http.Get("http://" + profiler + "/debug/pprof/heap?gc=1")
		must(t, err)
		_, _ = io.Copy(io.Discard, response.Body)
		must(t, response.Body.Close())
	}
	m := env.Axle.Metrics(t)
	return m.Sum("go_memstats_heap_alloc_bytes") / (1 << 20), m.Sum("go_goroutines")
}
