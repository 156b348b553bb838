package agent_test

// These tests stop the hub or count requests, so none is parallel.

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/testing/testenv"
	"github.com/axle-hub/axle/internal/trust/authority"
	"github.com/axle-hub/axle/internal/trust/enrolment"
	"github.com/axle-hub/axle/internal/trust/hubid"
)

func TestReconnectsAndHeartbeatsResendAndWriteNothing(t *testing.T) {
	// An agent's pause before it reconnects can outlast the suite's grace, and its spoke then counts as lost.
	restartHub(t, "--agent-timeout=3s", "--spoke-grace=30s")
	pull, push := pullSpoke(t), newSpoke(t)
	push.push()
	push.agent.Start(t)
	dev.Applyf(t, "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: app}, data: {theirs: kept}}", pull.name)
	var objects []testenv.Ref
	for _, s := range []*spoke{pull, push} {
		object, _ := s.deliver("app", "1")
		objects = append(objects, object)
		env.Hub.WaitCondition(t, s.config, keys.Reachable, "True")
		s.waitConnected("True")
	}
	adoptedOnce := func() error {
		events := slices.DeleteFunc(env.Hub.List(t, testenv.Event, ""), func(e testenv.Resource) bool {
			return e.Str("involvedObject.name") != objects[0].Name || e.Str("reason") != "Adopted"
		})
		return testenv.Expect(len(events) == 1, "the adoption has %d Events", len(events))
	}
	testenv.Eventually(t, adoptedOnce)
	// The Objects of earlier tests have lost their agents, and the hub is right to write those.
	objectVersions := func() string {
		return env.Hub.Get(t, objects[0]).GetResourceVersion() + " " + env.Hub.Get(t, objects[1]).GetResourceVersion()
	}
	hubBefore, spokeBefore, objectsBefore := env.Hub.Requests(t), dev.Requests(t), objectVersions()
	waitKept := func(n float64) {
		t.Helper()
		testenv.Eventually(t, func() error {
			m := env.Axle.Metrics(t)
			kept, reports := m.Sum("axle_gateway_changes_total", "action=keep"), m.Sum("axle_gateway_reports_total")
			return testenv.Expect(kept == n && reports >= 2, "%v kept and %v reports", kept, reports)
		})
	}

	env.Axle.Restart(t)
	waitKept(2)
	for _, s := range []*spoke{pull, push} {
		s.link.Cut()
		s.link.Heal()
	}
	waitKept(4)

	// A stream that sends no heartbeat marks the passing of a timeout, in which the others sent theirs.
	hubWrites := env.Hub.Requests(t).Since(hubBefore).Writes().Of("secrets")
	quiet := joinedPeer(t, testenv.Name(t))
	versions := env.Hub.Get(t, pull.config).GetResourceVersion() + env.Hub.Get(t, push.config).GetResourceVersion()
	expectCode(t, "a quiet stream", endOf(quiet.connect(nil)), codes.DeadlineExceeded)
	if env.Hub.Get(t, pull.config).GetResourceVersion()+env.Hub.Get(t, push.config).GetResourceVersion() != versions {
		t.Error("an idle agent's ProviderConfig was written")
	}
	if err := adoptedOnce(); err != nil {
		t.Error(err)
	}
	if after := objectVersions(); after != objectsBefore {
		t.Errorf("the Objects were written: their versions went from %s to %s", objectsBefore, after)
	}

	m := env.Axle.Metrics(t)
	if set, reports := m.Sum("axle_gateway_changes_total", "action=set"), m.Sum("axle_gateway_reports_total"); set != 0 || reports != 2 {
		t.Errorf("the new hub sent %v Objects and got %v reports, want 0 and 2", set, reports)
	}
	if spokeWrites := dev.Requests(t).Since(spokeBefore).Writes(); hubWrites.Total()+spokeWrites.Total() > 0 {
		t.Errorf("writes to the hub: %v; to the spoke: %v", hubWrites, spokeWrites)
	}
}

func TestAgentsOutlastAnEmptyHubAndNeedNoTokenAfterARestore(t *testing.T) {
	s := pullSpoke(t)
	object, resource := s.deliver("app", "1")
	_, unmentioned := s.deliver("unmentioned", "1")
	uid, certificate := dev.Get(t, resource).GetUID(), s.identity().Str("data[tls.crt]")
	cas, enrolments := env.Hub.List(t, testenv.Secret, authority.Label), env.Hub.List(t, testenv.Secret, enrolment.Label)
	ids := env.Hub.List(t, testenv.Secret, hubid.Label)
	config, saved := env.Hub.Get(t, s.config), env.Hub.Get(t, object)

	env.Axle.Kill()
	must(t, env.Hub.Wipe(t.Context()))
	restartHub(t, "--agent-timeout=1s")
	s.agent.WaitLog(t, agentv1.ErrUntrusted.Error())
	newcomer := pullSpoke(t) // of the CA that the empty hub made
	s.expectRepair(resource, "1")

	restore(t, ids...)
	restore(t, cas...)
	restore(t, enrolments...)
	restore(t, config)
	s.agent.WaitReady(t)
	settled := time.Now().Add(2500 * time.Millisecond) // when the gateway withdraws what it safely can
	testenv.Eventually(t, func() error { return testenv.Expect(time.Now().After(settled), "it is too early") })
	restore(t, saved)
	env.Hub.WaitCondition(t, object, keys.Healthy, "True")

	s.expectRepair(unmentioned, "1")
	if dev.Get(t, resource).GetUID() != uid || s.identity().Str("data[tls.crt]") != certificate {
		t.Error("the resource was recreated, or the agent joined again")
	}
	newcomer.agent.Restart(t)
}

// restore creates resources as a backup tool does: with new UIDs and no status.
func restore(t *testing.T, saved ...testenv.Resource) {
	t.Helper()
	for _, r := range saved {
		r.SetUID("")
		r.SetResourceVersion("")
		r.SetManagedFields(nil)
		delete(r.Object, "status")
		text, err := json.Marshal(r.Object)
		must(t, err)
		env.Hub.Apply(t, string(text))
	}
}
