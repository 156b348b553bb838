package fault_test

import (
	"sync"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

// A program is the hub or an agent, with its ways to the API servers.
type program struct {
	*testenv.Process
	name string
	taps []*tap
}

func (p *program) setTrap(set trap) {
	for _, tap := range p.taps {
		tap.setTrap(set)
	}
}

// A rig is a fleet in which every connection can be broken.
type rig struct {
	hub, watcher, puller *program
	// links holds every TCP link, the agents' to the gateway too.
	links []link

	mu      sync.Mutex
	deleted map[deletion]struct{}
}

type link struct {
	*testenv.Proxy
	name string
}

func (r *rig) start(t testenv.TB) {
	r.deleted = map[deletion]struct{}{}
	r.hub = &program{name: "hub"}
	env.Axle = env.Hub.NewHub(t, r.kubeconfigFlag(t, r.hub, env.Hub), "--agent-timeout=2s", "--spoke-grace=2s")
	r.hub.Process = env.Axle.Process
	r.hub.Start(t)

	for _, spoke := range []string{push, watched} {
		env.RegisterConfig(t, spoke, r.connect(t, r.hub, env.Spoke(spoke)).config, "fleet=fault", "mode="+spoke)
	}
	env.Hub.Applyf(t, `
apiVersion: kubernetes.crossplane.io/v1alpha1
kind: ProviderConfig
metadata: {name: %[1]s, labels: {fleet: fault, mode: %[1]s}}
spec: {credentials: {source: Agent}}`, pull)
	env.Share(t, "hasty", push, watched, pull)
	r.watcher, r.puller = r.startAgent(t, watched), r.startAgent(t, pull)
	env.Hub.WaitCondition(t, env.Hub.ApplyFile(t, "testdata/platform.yaml")[0], "Offered", "True")
}

func (r *rig) startAgent(t testenv.TB, spoke string) *program {
	agent := &program{name: "agent of " + spoke}
	gateway := testenv.NewProxy(t, env.Axle.GatewayAddress)
	r.links = append(r.links, link{gateway, agent.name + " → gateway"})
	agent.Process = env.NewAgent(t, spoke, env.Spoke(spoke), testenv.AgentOptions{
		Hub: gateway.Address, Flags: []string{r.kubeconfigFlag(t, agent, env.Spoke(spoke))},
	})
	agent.Start(t)
	return agent
}

func (r *rig) connect(t testenv.TB, p *program, c *testenv.Cluster) *tap {
	tap := newTap(t, p.name+" → API of "+c.Name, c, r.record)
	p.taps, r.links = append(p.taps, tap), append(r.links, link{tap.link, tap.name})
	return tap
}

func (r *rig) kubeconfigFlag(t testenv.TB, p *program, c *testenv.Cluster) string {
	return "--kubeconfig=" + env.WriteFile(t, "kubeconfig", testenv.Kubeconfig(t, r.connect(t, p, c).config))
}

func (r *rig) programs() []*program { return []*program{r.hub, r.watcher, r.puller} }

// The clusters run no controllers, so all that is deleted, other than by the test, passes a tap.
func (r *rig) record(gone testenv.Resource) {
	if s, ok := slotOf(gone); ok {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.deleted[deletion{s, gone.GetUID()}] = struct{}{}
	}
}

// takeDeletions returns how many resources were deleted from each slot since the last call.
func (r *rig) takeDeletions() map[slot]int {
	r.mu.Lock()
	defer r.mu.Unlock()
	counts := map[slot]int{}
	for d := range r.deleted {
		counts[d.slot]++
	}
	clear(r.deleted)
	return counts
}
