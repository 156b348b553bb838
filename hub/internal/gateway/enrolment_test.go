package gateway

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/axle-hub/axle/internal/trust/authority"
	"github.com/axle-hub/axle/internal/trust/enrolment"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newCA() *authority.CA {
	return must(authority.Parse(must(authority.NewSecret("axle-system", noon))))
}

func newKey() *ecdsa.PublicKey {
	return &must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)).PublicKey
}

func TestACallerIsWhoACurrentCertificateFromAnyOfTheHubsCAsNames(t *testing.T) {
	first, second, agent := newCA(), newCA(), authority.Agent{Spoke: "edge", Enrolment: "1"}
	issued := []*x509.Certificate{must(second.Issue(agent, newKey(), noon, time.Hour))}
	for name, tc := range map[string]struct {
		cas     authority.Set
		shown   []*x509.Certificate
		at      time.Time
		refusal string
	}{
		"valid":            {authority.Set{first, second}, issued, noon, ""},
		"none":             {authority.Set{first, second}, nil, noon, "no client certificate"},
		"expired":          {authority.Set{second, first}, issued, noon.Add(2 * time.Hour), "the certificate is not valid"},
		"from another hub": {authority.Set{first}, issued, noon, "from no CA of this hub"},
	} {
		who, err := authenticate(tc.cas, credentials.TLSInfo{State: tls.ConnectionState{PeerCertificates: tc.shown}}, tc.at)
		if tc.refusal == "" && who != (caller{agent, second.Pin}) || tc.refusal != "" && (err == nil || !strings.Contains(err.Error(), tc.refusal)) {
			t.Errorf("%s: got %v, %v", name, who, err)
		}
	}
}

func TestAnAgentIsToldWhyItIsRefusedAndNothingOfTheHubsOwnErrors(t *testing.T) {
	for err, want := range map[error]codes.Code{
		nil:                       codes.OK,
		enrolment.ErrRevoked:      codes.PermissionDenied,
		enrolment.ErrUnknownAgent: codes.Unauthenticated,
		context.Canceled:          codes.Unavailable,
		errors.New("internal"):    codes.Unavailable,
	} {
		if got := status.Convert(statusOf(logr.Discard(), "edge", err)); got.Code() != want || strings.Contains(got.Message(), "internal") {
			t.Errorf("%v: got %v", err, got)
		}
	}
}

func TestRenewalsInQuickSuccessionLeaveTheRecordAsItIs(t *testing.T) {
	const lifetime = 10 * time.Hour
	ca, record := newCA(), &enrolment.Record{Spoke: "edge", Agent: &enrolment.Enrolment{ID: "1"}}
	for _, step := range []struct{ at, noted time.Duration }{{0, 0}, {time.Minute, 0}, {lifetime / 2, lifetime / 2}} {
		must(issue(ca, record, newKey(), noon.Add(step.at), lifetime))
		if want := noon.Add(step.noted + lifetime); !record.Agent.Expires.Equal(want) {
			t.Errorf("after %s the record has the expiry %s, want %s", step.at, record.Agent.Expires, want)
		}
	}
}

func TestARecheckReachesOnlyItsSpokesStreams(t *testing.T) {
	var r rechecks
	edge, other := make(chan struct{}, 1), make(chan struct{}, 1)
	r.subscribe(edge, "edge")
	r.subscribe(other, "other")
	if r.request("edge"); len(edge) != 1 || len(other) != 0 {
		t.Errorf("%d and %d rechecks wait", len(edge), len(other))
	}
	if r.request(everySpoke); len(edge) != 1 || len(other) != 1 {
		t.Errorf("%d and %d rechecks wait after one for all", len(edge), len(other))
	}
	<-edge
	<-other
	r.subscribe(edge, "edge")
	if r.request("edge"); len(edge) != 1 {
		t.Error("a stream that subscribed again got no second recheck")
	}
	r.streams.Forget(other)
	r.request("other")
	if r.request(everySpoke); len(other) > 0 {
		t.Error("a stream that has ended is still subscribed")
	}
}
