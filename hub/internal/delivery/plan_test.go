package delivery

import (
	"strings"
	"testing"
	"time"

	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/clusterinfo"
)

func TestWhichAgentIsTrusted(t *testing.T) {
	for name, tc := range map[string]struct {
		stated, recorded string
		pull, want       bool
	}{
		"one on the recorded cluster":                {stated: "a", recorded: "a", pull: true, want: true},
		"one that states no cluster":                 {recorded: "a", pull: true, want: true},
		"no pull agent on another cluster":           {stated: "b", recorded: "a", pull: true},
		"no read-only agent on another cluster":      {stated: "b", recorded: "a"},
		"no pull agent before it is recorded":        {stated: "a", pull: true},
		"a read-only agent while there is no record": {stated: "a", want: true},
	} {
		if got := trustAgent(tc.stated, tc.recorded, tc.pull); got != tc.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestWhenASpokeIsDeliveredToAndObserved(t *testing.T) {
	observing := Agent{Connected: true, Trusted: true}
	cutOff := Agent{Connected: true, Trusted: true, Cluster: &clusterinfo.Info{Unreachable: "refused"}}
	elsewhere := Agent{Connected: true, ClusterID: "b"}
	for name, tc := range map[string]struct {
		routes   routes
		obstacle string
		observed bool
	}{
		"no ProviderConfig":                   {routes{hasEngine: true}, `there is no ProviderConfig "edge"`, false},
		"pull":                                {routes{mode: modePull, agent: observing}, "", true},
		"pull without an agent":               {routes{mode: modePull}, "its agent is not connected", false},
		"pull before the cluster is recorded": {routes{mode: modePull, agent: elsewhere}, "its agent is not connected", false},
		"pull from another cluster":           {routes{mode: modePull, agent: elsewhere, recordedCluster: "a"}, "run axle spoke accept edge", false},
		"pull by an agent that is cut off":    {routes{mode: modePull, agent: cutOff}, "cannot reach the API server: refused", false},
		"push":                                {routes{mode: modePush, hasEngine: true, agent: cutOff}, "", true},
		"push before the first connection":    {routes{mode: modePush, agent: observing}, "the hub is connecting to it", false},
		"unreachable":                         {routes{mode: modePush, hasEngine: true, unreachable: "down"}, "edge is unreachable: down", false},
		"unreachable, but an agent observes":  {routes{mode: modePush, hasEngine: true, unreachable: "down", agent: observing}, "down", true},
		"unreachable, with no engine for the agent's reports": {routes{mode: modePush, unreachable: "down", agent: observing}, "down", false},
	} {
		tc.routes.spoke = "edge"
		obstacle, observed := availabilityOf(tc.routes)
		if !strings.Contains(obstacle, tc.obstacle) || (obstacle == "") != (tc.obstacle == "") || observed != tc.observed {
			t.Errorf("%s: got %q and %t, want %q and %t", name, obstacle, observed, tc.obstacle, tc.observed)
		}
	}
}

func TestTheTimeThatAProbeHangsCountsTowardsTheGrace(t *testing.T) {
	const hung = 10 * time.Minute
	now, down := time.Now(), routes{mode: modePush, unreachable: "no answer"}
	for name, tc := range map[string]struct {
		routes              routes
		probe, agentStopped time.Time
		want                time.Duration
	}{
		"with no agent":                          {down, now.Add(-hung), time.Time{}, hung},
		"after the agent stopped observing":      {down, now.Add(-hung), now.Add(-2 * hung), hung},
		"but not while the agent still observed": {down, now.Add(-hung), now.Add(-hung / 2), hung / 2},
		"nor without a failed probe":             {routes: down},
		"nor once the spoke answers":             {routes: routes{mode: modePush}, probe: now.Add(-hung)},
		"nor in pull mode":                       {routes: routes{mode: modePull, unreachable: "no answer"}, probe: now.Add(-hung)},
	} {
		if got := graceUsed(tc.routes, tc.probe, tc.agentStopped, now); got != tc.want {
			t.Errorf("%s: %s is used, want %s", name, got, tc.want)
		}
	}
}

func TestWhatAnAgentIsToldOfAnObject(t *testing.T) {
	manifest, report := converge.Desired{Manifest: []byte("{}")}, &converge.Report{}
	for name, tc := range map[string]struct {
		object     *object
		push, pull agentAction
	}{
		"forgotten":       {nil, sendForget, sendForget},
		"not yet applied": {&object{desired: manifest}, sendNothing, sendSet},
		"applied":         {&object{desired: manifest, report: report}, sendSet, sendSet},
		"being deleted":   {&object{report: report}, sendForget, sendSet},
	} {
		if push, pull := agentActionFor(tc.object, false), agentActionFor(tc.object, true); push != tc.push || pull != tc.pull {
			t.Errorf("%s: got %v in push mode and %v in pull mode", name, push, pull)
		}
	}
}

func TestEachDriftAndRepairOfAPullAgentCountsOnce(t *testing.T) {
	report := func(drifted bool, at int64) *converge.Report {
		return &converge.Report{Drifted: drifted, Drift: []converge.Drift{{Time: time.Unix(at, 0)}}}
	}
	for name, tc := range map[string]struct {
		before, after   *converge.Report
		found, repaired bool
	}{
		"the first report tells of the past": {nil, report(true, 1), false, false},
		"no drift":                           {&converge.Report{}, &converge.Report{}, false, false},
		"found":                              {&converge.Report{}, report(true, 1), true, false},
		"lasting":                            {report(true, 1), report(true, 2), false, false},
		"repaired":                           {report(true, 1), report(false, 1), false, true},
		"found and repaired between reports": {report(false, 1), report(false, 2), true, true},
		"an old record, repeated":            {report(false, 1), report(false, 1), false, false},
	} {
		if found, repaired := driftBetween(tc.before, tc.after); found != tc.found || repaired != tc.repaired {
			t.Errorf("%s: found %t, repaired %t", name, found, repaired)
		}
	}
}
