package agent_test

import (
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/axle-hub/axle/internal/testing/testenv"
	"github.com/axle-hub/axle/internal/trust/enrolment"
)

const hubExpiry = "axle_gateway_agent_certificate_expiry_timestamp_seconds"

func TestRemovingASpokeRevokesItsAgentUntilItGetsAFreshToken(t *testing.T) {
	t.Parallel()
	s := pullSpoke(t)
	hubHasExpiry := func(want bool) {
		t.Helper()
		testenv.Eventually(t, func() error {
			return testenv.Expect(env.Axle.Metrics(t).Has(hubExpiry, "spoke="+s.name) == want, "want a series: %t", want)
		})
	}
	hubHasExpiry(true)
	s.remove()
	s.agent.WaitLog(t, "revoked")
	hubHasExpiry(false)

	s.pull()
	s.giveToken(token(t, s.name))
	s.deliver("again", "1")
}

// It is not parallel, because it stops the hub.
func TestASpokeThatWasRemovedAndAddedBehindTheHubsBackStillRevokes(t *testing.T) {
	name := testenv.Name(t)
	config := testenv.ProviderConfig.Named(name)
	p := joinedPeer(t, name)
	p.connect(nil)

	env.Axle.Stop(t)
	env.Hub.Patch(t, config, `metadata: {finalizers: null}`)
	env.Hub.Delete(t, config)
	registerPull(t, name)
	env.Axle.Start(t)

	_, err := p.tryConnect(nil)
	expectCode(t, "the old agent", err, codes.PermissionDenied)
}

func TestANewJoinEndsTheOldAgentsStreamForGood(t *testing.T) {
	t.Parallel()
	name := testenv.Name(t)
	old := joinedPeer(t, name)
	// The stream sends no heartbeat, so all that is slow comes before it opens.
	next, nextToken := newPeer(t), token(t, name)
	stream := old.connect(nil)
	must(t, next.join(nextToken))
	expectCode(t, "the open stream", endOf(stream), codes.PermissionDenied)
	_, err := old.tryConnect(nil)
	expectCode(t, "a new stream", err, codes.PermissionDenied)
}

func TestARevokedPullAgentLetsGoAndDeletesNothing(t *testing.T) {
	t.Parallel()
	s := pullSpoke(t)
	_, resource := s.deliver("app", "1")
	unused := token(t, s.name)

	must(t, enrolment.Revoke(t.Context(), env.Hub.Client, testenv.HubNamespace, s.name))
	s.waitNothingStored() // which it drops only once its engine has stopped
	s.waitMetric("axle_agent_objects", 0)
	if got := dev.Get(t, resource).Str("data.value"); got != "1" {
		t.Errorf("the resource has the value %q", got)
	}
	expectCode(t, "a token from before", newPeer(t).join(unused), codes.Unauthenticated)
}

// It is not parallel, because it gives the hub other flags.
func TestACertificateRenewsItselfAndAnExpiredOneTakesAFreshToken(t *testing.T) {
	restartHub(t, "--agent-certificate-lifetime=5s")
	s := pullSpoke(t)
	expiry := func() time.Time {
		return time.Unix(int64(s.agent.Metrics(t).Sum("axle_agent_certificate_expiry_timestamp_seconds")), 0)
	}
	waitPast := func(end time.Time) {
		testenv.Eventually(t, func() error { return testenv.Expect(time.Now().After(end), "it is not yet %s", end) })
	}

	// An idle agent's stream outlasts both its first certificate and the hub's timeout.
	key, first := s.identity().Str("data[tls.key]"), expiry()
	waitPast(first.Add(time.Second))
	if streams := s.agent.Metrics(t).Sum("axle_agent_streams_total"); streams != 1 || s.identity().Str("data[tls.key]") == key {
		t.Errorf("the agent has kept its key, or needed %v streams", streams)
	}
	if got := env.Axle.Metrics(t).Sum(hubExpiry, "spoke="+s.name); got <= float64(first.Unix()) {
		t.Errorf("the hub's metric is still at %v", got)
	}
	s.agent.Restart(t)

	s.link.Cut()
	s.agent.WaitLog(t, "certificate has expired")
	s.link.Heal()
	s.giveToken(token(t, s.name))
	s.agent.WaitReady(t)
}

// restartHub adds flags until the test ends.
func restartHub(t *testing.T, flags ...string) {
	t.Helper()
	usual := env.Axle.Flags
	env.Axle.Flags = append(usual[:len(usual):len(usual)], flags...)
	env.Axle.Restart(t)
	t.Cleanup(func() {
		env.Axle.Flags = usual
		env.Axle.Restart(t)
	})
}
