package enrolment

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func hash(name string) string { return name + strings.Repeat("0", 64-len(name)) }

func withTokens(tokens ...string) *Record {
	r := &Record{Spoke: "dev", uid: "record"}
	for _, name := range tokens {
		r.addToken(Token{Hash: hash(name), Expires: noon.Add(time.Hour)}, noon)
	}
	return r
}

func expect(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestATokenBuysOneEnrolment(t *testing.T) {
	r := withTokens("a", "b")
	expect(t, "forged", r.Redeem(hash("c"), "key", noon), ErrUnknownToken)
	expect(t, "expired", r.Redeem(hash("a"), "key", noon.Add(time.Hour)), ErrExpiredToken)
	expect(t, "first use", r.Redeem(hash("a"), "key", noon), nil)
	first := r.Agent.ID
	expect(t, "repeat with the same key", r.Redeem(hash("a"), "key", noon), nil)
	expect(t, "the agent after a repeat", r.Authorize(first), nil)
	expect(t, "repeat with another key", r.Redeem(hash("a"), "other", noon), ErrUsedToken)
	expect(t, "repeat after expiry", r.Redeem(hash("a"), "key", noon.Add(time.Hour)), ErrUsedToken)

	expect(t, "second token", r.Redeem(hash("b"), "other", noon), nil)
	expect(t, "the replaced agent", r.Authorize(first), ErrRevoked)
	expect(t, "the replaced agent's repeat", r.Redeem(hash("a"), "key", noon), ErrUnknownToken)
	expect(t, "a stranger", r.Authorize("stranger"), ErrUnknownAgent)
}

func TestRevokingVoidsTheAgentAndEveryToken(t *testing.T) {
	r := withTokens("a", "b")
	expect(t, "join", r.Redeem(hash("a"), "key", noon), nil)
	agent := r.Agent.ID
	r.revokeAll()
	expect(t, "agent", r.Authorize(agent), ErrRevoked)
	expect(t, "used token", r.Redeem(hash("a"), "key", noon), ErrUnknownToken)
	expect(t, "unused token", r.Redeem(hash("b"), "key", noon), ErrUnknownToken)
}

func TestARemovalRevokesAndARestoreDoesNot(t *testing.T) {
	type world struct{ record, providerConfig types.UID }
	for name, c := range map[string]struct {
		steps []world
		want  error
	}{
		"joined before the spoke exists":   {[]world{{"r", ""}, {"r", "p"}}, nil},
		"removed":                          {[]world{{"r", "p"}, {"r", ""}}, ErrRevoked},
		"removed and added while unseen":   {[]world{{"r", "p"}, {"r", "p2"}}, ErrRevoked},
		"restored":                         {[]world{{"r", "p"}, {"r2", "p2"}}, nil},
		"restored, the record first":       {[]world{{"r", "p"}, {"r2", ""}, {"r2", "p2"}}, nil},
		"restored and then removed":        {[]world{{"r", "p"}, {"r2", "p2"}, {"r2", ""}}, ErrRevoked},
		"removed and then all is restored": {[]world{{"r", "p"}, {"r", ""}, {"r2", "p2"}}, ErrRevoked},
	} {
		r := withTokens("a")
		expect(t, name, r.Redeem(hash("a"), "key", noon), nil)
		agent := r.Agent.ID
		for _, step := range c.steps {
			r.uid = step.record
			before, inSync := fmt.Sprint(r.Agent), r.InSync(step.providerConfig)
			r.Sync(step.providerConfig)
			if unchanged := before == fmt.Sprint(r.Agent); unchanged != inSync {
				t.Errorf("%s: at %v InSync is %t, but Sync left it unchanged: %t", name, step, inSync, unchanged)
			}
		}
		expect(t, name, r.Authorize(agent), c.want)
	}
}

func TestARecordStaysSmall(t *testing.T) {
	r := withTokens()
	for i := range 100 {
		used, unused := hash(fmt.Sprintf("u%dx", i)), hash(fmt.Sprintf("n%dx", i))
		r.addToken(Token{Hash: unused, Expires: noon.Add(time.Hour)}, noon)
		r.addToken(Token{Hash: used, Expires: noon.Add(time.Hour)}, noon)
		expect(t, "join", r.Redeem(used, "key", noon), nil)
	}
	if len(r.Tokens) > maxTokens || len(r.Revoked) > maxRevoked {
		t.Errorf("%d tokens and %d revocations", len(r.Tokens), len(r.Revoked))
	}
	r.addToken(Token{Hash: hash("late"), Expires: noon.Add(2 * time.Hour)}, noon.Add(time.Hour))
	if len(r.Tokens) != 1 {
		t.Errorf("expired tokens stay: %v", r.Tokens)
	}
}
