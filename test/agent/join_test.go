package agent_test

import (
	"encoding/base64"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
	"github.com/axle-hub/axle/internal/testing/testenv"
	"github.com/axle-hub/axle/internal/trust/enrolment"
)

func TestTheCommandPrintsATokenThatTheHubDoesNotKeep(t *testing.T) {
	t.Parallel()
	name := testenv.Name(t)
	text, found := strings.CutSuffix(token(t, name), "\n")
	if parsed, err := agentv1.ParseToken(text); err != nil || !found || parsed.Spoke != name {
		t.Fatalf("printed %q: %v", text, err)
	}
	must(t, newPeer(t).join(text))

	kept := env.Axle.Log()
	for _, secret := range env.Hub.List(t, testenv.Secret, enrolment.Label) {
		record, err := base64.StdEncoding.DecodeString(secret.Str("data[v1.json]"))
		must(t, err)
		kept += string(record)
	}
	if !strings.Contains(kept, `"spoke":"`+name) || strings.Contains(kept, strings.Split(text, ".")[2]) {
		t.Error("the hub has no record of the spoke, or has kept the token's secret")
	}

	for want, args := range map[string][]string{
		"cannot name a spoke": {"Not/AName"},
		"at most":             {name, "--ttl=9000h"},
		"has no agent CA":     {name, "--namespace=default"},
	} {
		if r := env.Run(t, append([]string{"spoke", "token"}, args...)...); r.Code == 0 || r.Stdout != "" || !strings.Contains(r.Stderr, want) {
			t.Errorf("%v: got %+v, want a failure with %q", args, r, want)
		}
	}
}

func TestAnAgentJoinsBeforeItsSpokeExistsAndRestartsWithoutAToken(t *testing.T) {
	t.Parallel()
	s := newSpoke(t)
	text := token(t, s.name)
	s.giveToken("\uFEFF" + strings.TrimSpace(text) + "\r\n")
	s.agent.Launch(t)
	s.agent.WaitLog(t, "Joined the hub")
	s.pull()
	s.agent.WaitReady(t)
	s.waitConnected("True")
	certificate := s.identity().Str("data[tls.crt]")

	s.agent.Restart(t) // with the used token, as a pod would
	s.agent.Stop(t)
	must(t, os.Remove(s.tokenFile))
	s.agent.Start(t)
	s.deliver("after", "1")

	if s.identity().Str("data[tls.crt]") != certificate {
		t.Error("a restart changed the certificate")
	}
	if strings.Contains(s.agent.Log(), strings.Split(text, ".")[2]) {
		t.Error("the agent logged its token")
	}
}

func TestAUsedExpiredOrForgedTokenIsRefused(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(*spoke) string{
		"has been used": func(s *spoke) string {
			text := token(s.T, s.name)
			must(s.T, newPeer(s.T).join(text))
			return text
		},
		"has expired": func(s *spoke) string { return token(s.T, s.name, "--ttl=1ms") },
		"is unknown": func(s *spoke) string {
			genuine, err := agentv1.ParseToken(strings.TrimSpace(token(s.T, s.name)))
			must(s.T, err)
			return agentv1.NewToken(genuine.CA, s.name).Text()
		},
		"unknown, used or expired": func(s *spoke) string { // another spoke's, renamed
			return strings.Replace(token(s.T, "x"+s.name), ".x"+s.name, "."+s.name, 1)
		},
		"not a join token": func(*spoke) string { return "hello" },
	} {
		t.Run(want, func(t *testing.T) {
			s := newSpoke(t)
			s.pull()
			s.giveToken(spoil(s))
			s.agent.Launch(t)
			if err := s.agent.WaitExit(t); err == nil || !strings.Contains(s.agent.Log(), want) {
				t.Errorf("the agent ended with %v, and did not say %q", err, want)
			}
		})
	}
}

func TestATokenIsNotShownToAServerWithoutThePinnedCA(t *testing.T) {
	t.Parallel()
	s := newSpoke(t)
	s.giveToken(agentv1.NewToken(agentv1.Pin{1}, s.name).Text())
	s.agent.Launch(t)
	s.agent.WaitLog(t, agentv1.ErrUntrusted.Error())
	if strings.Contains(env.Axle.Log(), `"`+s.name+`"`) {
		t.Error("the hub has seen the token")
	}
}

func TestOneOfARaceWinsATokenAndMayRepeatItsJoin(t *testing.T) {
	t.Parallel()
	name := testenv.Name(t)
	registerPull(t, name)
	text := token(t, name)

	var winners atomic.Int32
	var winner atomic.Pointer[peer]
	var race sync.WaitGroup
	for range 8 {
		p := newPeer(t)
		race.Go(func() {
			if err := p.joinOnce(text); err == nil {
				winners.Add(1)
				winner.Store(p)
			} else if code := status.Code(err); code != codes.Unauthenticated && code != codes.ResourceExhausted {
				t.Errorf("a loser got %v", err)
			}
		})
	}
	race.Wait()
	if winners.Load() != 1 {
		t.Fatalf("%d joined with one token", winners.Load())
	}
	must(t, winner.Load().join(text)) // as if the reply had been lost
	winner.Load().connect(nil)
}

func TestATokenSurvivesAnAgentThatCannotStoreItsKey(t *testing.T) {
	t.Parallel()
	rights := dev.ServiceAccount(t, testenv.Name(t), `[{apiGroups: [""], resources: [secrets], verbs: [get]}]`)
	s := newSpoke(t, "--kubeconfig="+env.WriteFile(t, "kubeconfig", testenv.Kubeconfig(t, rights)))
	s.pull()
	s.agent.Launch(t)
	s.agent.WaitLog(t, "store a key to join with")
	s.agent.Kill()
	s.agent.Flags = s.agent.Flags[:len(s.agent.Flags)-1]
	s.agent.Start(t)
}
