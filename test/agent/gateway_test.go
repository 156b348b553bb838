package agent_test

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// nextDesired returns the next Object that a stream is sent, and fails if anything else is named.
func nextDesired(t *testing.T, stream agentv1.Gateway_ConnectClient) *agentv1.Desired {
	t.Helper()
	m, err := stream.Recv()
	must(t, err)
	if changes := m.GetChanges(); len(changes.GetSet()) != 1 || len(changes.GetKeep()) > 0 {
		t.Fatalf("got %v, want one Object", m)
	}
	return m.GetChanges().GetSet()[0]
}

func degraded(d *agentv1.Desired, message string) *agentv1.Report {
	return &agentv1.Report{
		Name: d.GetName(), Revision: d.GetRevision(), Live: d.GetManifest(), Current: true,
		Health: &agentv1.Health{State: "Degraded", Message: message},
	}
}

func TestAnAgentCanNeitherReadNorReportForAnotherSpoke(t *testing.T) {
	t.Parallel()
	mine, theirs := testenv.Name(t), testenv.Name(t)
	me, them := joinedPeer(t, mine), joinedPeer(t, theirs)
	myObject, _ := ask(t, mine, "app", "mine")
	theirObject, _ := ask(t, theirs, "app", "theirs")

	theirStream := them.connect(nil)
	theirDesired := nextDesired(t, theirStream)
	report(t, theirStream, degraded(theirDesired, "their own words"))
	env.Hub.WaitCondition(t, theirObject, keys.Healthy, "False", "their own words")

	// Even with the other's name and revision, nothing is confirmed and no report is taken.
	stream := me.connect(&agentv1.Hello{
		Mode:     agentv1.Mode_MODE_PULL,
		Holdings: []*agentv1.Holding{{Name: theirDesired.GetName(), Revision: theirDesired.GetRevision()}},
	})
	myDesired := nextDesired(t, stream)
	if !strings.Contains(string(myDesired.GetManifest()), `"mine"`) {
		t.Fatalf("got %v", myDesired)
	}
	report(t, stream, degraded(theirDesired, "forged"), degraded(myDesired, "marker"))
	env.Hub.WaitCondition(t, myObject, keys.Healthy, "False", "marker")
	if got := env.Hub.Get(t, theirObject); strings.Contains(got.String(), "forged") {
		t.Errorf("the forged report was taken:\n%s", got)
	}
}

func TestAStreamNeedsACertificateFromTheHub(t *testing.T) {
	t.Parallel()
	p := joinedPeer(t, testenv.Name(t))
	genuine, err := x509.ParseCertificate(p.certificates[0].Certificate[0])
	must(t, err)
	selfSigned, err := x509.CreateCertificate(rand.Reader, genuine, genuine, &p.key.PublicKey, p.key)
	must(t, err)

	for what, certificates := range map[string][]tls.Certificate{
		"no certificate":     nil,
		"a self-signed copy": {{Certificate: [][]byte{selfSigned}, PrivateKey: p.key}},
	} {
		p.certificates = certificates
		_, err := p.tryConnect(nil)
		expectCode(t, what, err, codes.Unauthenticated)
	}
}

func TestTheGatewayLimitsMessages(t *testing.T) {
	t.Parallel()
	p := joinedPeer(t, testenv.Name(t))
	for want, live := range map[codes.Code][]byte{
		codes.ResourceExhausted: make([]byte, agentv1.MaxMessageBytes),
		codes.InvalidArgument:   []byte("not JSON"),
	} {
		stream := p.connect(nil)
		_ = stream.Send(&agentv1.AgentMessage{Body: &agentv1.AgentMessage_Reports{ // Recv has the error
			Reports: &agentv1.Reports{Reports: []*agentv1.Report{{Live: live}}},
		}})
		expectCode(t, "a bad report", endOf(stream), want)
	}
	// A stranger is cut off long before that size.
	expectCode(t, "a large join", newPeer(t).joinOnce(strings.Repeat("x", 1<<20)), codes.Unavailable)
}

// It is not parallel, because it counts requests.
func TestFailedJoinsAreLimitedAndHoldUpNoGoodToken(t *testing.T) {
	name := testenv.Name(t)
	good := token(t, name)
	parsed, err := agentv1.ParseToken(strings.TrimSpace(good))
	must(t, err)
	p := newPeer(t)
	gateway, ctx := p.dial()
	guess := &agentv1.JoinRequest{Token: agentv1.NewToken(parsed.CA, name).Text(), Csr: p.csr()}

	before, limited := env.Hub.Requests(t), 0
	const guesses = 300
	for i := range guesses {
		if i%25 == 24 { // A stranger's connection carries only so many bytes.
			gateway, ctx = p.dial()
		}
		if _, err := gateway.Join(ctx, guess); status.Code(err) == codes.ResourceExhausted {
			limited++
		} else {
			expectCode(t, "a guess", err, codes.Unauthenticated)
		}
	}
	must(t, p.joinOnce(good))

	reads := env.Hub.Requests(t).Since(before).Of("secrets").Total()
	if limited < guesses/2 || reads > guesses-limited+5 {
		t.Errorf("%d of %d guesses were limited, and the hub made %d requests for Secrets", limited, guesses, reads)
	}
	if counted := env.Axle.Metrics(t).Sum("axle_gateway_joins_total", "result=limited"); counted < float64(limited) {
		t.Errorf("the metric counts %v of %d", counted, limited)
	}
	env.Axle.Restart(t) // with a full allowance for the other tests
}

func TestASilentAgentIsDisconnectedAndComesBack(t *testing.T) {
	t.Parallel()
	s := pullSpoke(t)
	s.waitConnected("True")
	s.link.Stall()
	s.waitMetric("axle_agent_stream_open", 0)
	s.waitConnected("False")
	s.link.Heal()
	s.waitConnected("True")
}

func TestAnAgentSaysWhenItCannotReachItsOwnCluster(t *testing.T) {
	t.Parallel()
	link, config := dev.Proxy(t)
	s := newSpoke(t, "--kubeconfig="+env.WriteFile(t, "kubeconfig", testenv.Kubeconfig(t, config)))
	s.pull()
	link.Cut()
	s.agent.Launch(t)
	s.agent.WaitLog(t, "Cannot read the agent's Secrets")
	link.Heal()
	if config := env.Hub.WaitCondition(t, s.config, keys.Reachable, "True"); !strings.HasPrefix(config.Str("status.version"), "v1.") {
		t.Errorf("no version in\n%s", config)
	}
	link.Cut()
	env.Hub.WaitCondition(t, s.config, keys.Reachable, "False")
	link.Heal()
	env.Hub.WaitCondition(t, s.config, keys.Reachable, "True")
}
