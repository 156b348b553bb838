package authority

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"strings"
	"testing"
	"time"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
)

func newCA(t *testing.T, made time.Time) *CA {
	t.Helper()
	secret, err := NewSecret("axle-system", made)
	if err != nil {
		t.Fatal(err)
	}
	ca, err := Parse(secret)
	if err != nil {
		t.Fatal(err)
	}
	return ca
}

func issue(t *testing.T, ca *CA, agent Agent) *x509.Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	cert, err := ca.Issue(agent, &key.PublicKey, time.Now(), time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	return cert
}

func TestACertificateNamesItsAgentToItsOwnCAUntilItExpires(t *testing.T) {
	now := time.Now()
	ca, want := newCA(t, now), Agent{Spoke: strings.Repeat("eu-1.", 50) + "dev", Enrolment: "0123"}
	cert := issue(t, ca, want)
	if got, err := ca.Verify(cert, now); err != nil || got != want {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := ca.Verify(cert, now.Add(2*time.Hour)); err == nil {
		t.Error("an expired certificate passes")
	}
	if _, err := newCA(t, now).Verify(cert, now); err == nil {
		t.Error("it passes with another CA")
	}
	for _, other := range []*x509.Certificate{ca.Gateway.Leaf, ca.Certificate} {
		if _, err := ca.Verify(other, now); err == nil {
			t.Errorf("%s passes as an agent", other.Subject)
		}
	}
}

func TestOnlyTheGatewayOfThePinnedCAPassesAsTheHub(t *testing.T) {
	ca, other := newCA(t, time.Now()), newCA(t, time.Now())
	if err := ca.Pin.VerifyGateway([]*x509.Certificate{ca.Gateway.Leaf, ca.Certificate}); err != nil {
		t.Errorf("the real gateway: %v", err)
	}
	for name, chain := range map[string][]*x509.Certificate{
		"an agent named like the gateway":    {issue(t, ca, Agent{Spoke: agentv1.ServerName, Enrolment: "1"}), ca.Certificate},
		"another hub":                        {other.Gateway.Leaf, other.Certificate},
		"another hub that appends the CA":    {other.Gateway.Leaf, other.Certificate, ca.Certificate},
		"the CA's own public certificate":    {ca.Certificate, ca.Certificate},
		"a server that shows no certificate": nil,
	} {
		if err := ca.Pin.VerifyGateway(chain); !errors.Is(err, agentv1.ErrUntrusted) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAnAgentStaysWithItsCAUntilThatExpiresSoon(t *testing.T) {
	now := time.Now()
	fresh, restored, old := newCA(t, now), newCA(t, now.Add(-3*year)), newCA(t, now.Add(-lifetime+year/2))
	set := Set{fresh, restored, old}
	if set.ForRenewal(restored.Pin, now) != restored || set.ForRenewal(old.Pin, now) != fresh || set.ForRenewal(agentv1.Pin{}, now) != nil {
		t.Error("a certificate is renewed by the wrong CA")
	}
	if set.ForProtocols([]string{"h2", old.Pin.ALPN()}) != old || set.ForProtocols([]string{"h2"}) != fresh || (Set{}).ForProtocols(nil) != nil {
		t.Error("a client is shown the wrong CA")
	}
}
