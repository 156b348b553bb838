package bench_test

import (
	"time"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

// quietWindow is longer than any time for which the hub holds a write back.
const quietWindow = 4 * time.Second

// A cost is the requests that each cluster answered, the driver's own included.
type cost map[string]testenv.Requests

func (f *fleet) requests() cost {
	c := cost{hub: env.Hub.Requests(f.tb)}
	for _, spoke := range spokes {
		c[spoke] = env.Spoke(spoke).Requests(f.tb)
	}
	return c
}

func (c cost) since(before cost) cost {
	spent := cost{}
	for cluster, requests := range c {
		spent[cluster] = requests.Since(before[cluster])
	}
	return spent
}

func (c cost) onSpokes() testenv.Requests {
	sum := testenv.Requests{}
	for _, spoke := range spokes {
		for request, n := range c[spoke] {
			sum[request] += n
		}
	}
	return sum
}

func (c cost) total() int { return c[hub].Total() + c.onSpokes().Total() }

// observe returns what a window of time cost. The wait is the measurement: no event marks that nothing happened.
func (f *fleet) observe(window time.Duration) cost {
	before := f.requests()
	<-time.After(window)
	return f.requests().since(before)
}

// quiet waits for a window without a request, and returns the count at its end.
func (f *fleet) quiet() cost {
	testenv.Eventually(f.tb, func() error {
		c := f.observe(quietWindow)
		return testenv.Expect(c.total() == 0, "the fleet does not come to rest: %v", c)
	})
	return f.requests()
}

// restart kills and starts the hub, and returns what it cost to come to rest again.
func (f *fleet) restart() cost {
	before := f.requests()
	env.Axle.Restart(f.tb)
	testenv.Eventually(f.tb, func() error {
		connected := int(env.Axle.Metrics(f.tb).Sum("axle_gateway_streams"))
		return testenv.Expect(connected == len(f.agents), "%d of %d agents are back", connected, len(f.agents))
	})
	return f.quiet().since(before)
}

// rewrites counts the writes that a restart must not cause: all but the status of the spokes themselves.
func (c cost) rewrites() int {
	own := func(r testenv.Request) bool { return r.Resource == "providerconfigs" && r.Subresource == "status" }
	return c[hub].Writes().Where(func(r testenv.Request) bool { return !own(r) }).Total() + c.onSpokes().Writes().Total()
}
