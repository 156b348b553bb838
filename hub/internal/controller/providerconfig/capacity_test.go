package providerconfig

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/axle-hub/axle/hub/internal/delivery"
	"github.com/axle-hub/axle/internal/converge/clusterinfo"
)

func TestWhenTheHubLeavesTheWatchingToAnAgent(t *testing.T) {
	observing, cutOff := agentRole{true, true}, delivery.Agent{Connected: true, Trusted: true, Cluster: &clusterinfo.Info{Unreachable: "refused"}}
	for name, tc := range map[string]struct {
		before       agentRole
		agent        delivery.Agent
		wasConnected bool
		want         agentRole
		probe        bool
	}{
		"there never was an agent":           {},
		"one connects":                       {agent: trustedAgent, want: observing},
		"one connects from another cluster":  {agent: otherAgent, want: agentRole{connected: true}},
		"the hub restarts, and waits for it": {wasConnected: true, want: agentRole{observing: true}},
		"it disconnects, and may come back":  {before: observing, wasConnected: true, want: agentRole{observing: true}, probe: true},
		"it has not come back":               {before: agentRole{observing: true}, agent: delivery.Agent{Missing: true}, wasConnected: true},
		"it loses its API server":            {before: observing, agent: cutOff, wasConnected: true, want: agentRole{connected: true}, probe: true},
		"it is still without its API server": {before: agentRole{connected: true}, agent: cutOff, wasConnected: true, want: agentRole{connected: true}},
	} {
		if got, probe := nextAgentRole(tc.before, tc.agent, tc.wasConnected); got != tc.want || probe != tc.probe {
			t.Errorf("%s: got %+v, probe %t", name, got, probe)
		}
	}
}

func TestCapacityIsWatchedOnlyWhileEngagedAndNotPaused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running atomic.Int32
		w := &capacityWatch{run: func(ctx context.Context) {
			running.Add(1)
			<-ctx.Done()
			running.Add(-1)
		}}
		engaged, disengage := context.WithCancel(t.Context())
		for _, step := range []struct {
			name string
			do   func()
			want int32
		}{
			{"not engaged", func() { w.setPaused(false) }, 0},
			{"engaged", func() { w.start(engaged) }, 1},
			{"resumed twice", func() { w.setPaused(false) }, 1},
			{"paused", func() { w.setPaused(true) }, 0},
			{"resumed", func() { w.setPaused(false) }, 1},
			{"disengaged", disengage, 0},
			{"engaged again", func() { w.start(t.Context()) }, 1},
		} {
			step.do()
			if synctest.Wait(); running.Load() != step.want {
				t.Errorf("%s: %d watches run", step.name, running.Load())
			}
		}
	})
}
