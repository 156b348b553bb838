package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
)

func TestOnlyARevocationDropsTheDesiredState(t *testing.T) {
	for err, want := range map[error]reconnectPlan{
		status.Error(codes.PermissionDenied, "revoked"):   {release: true, join: true, maxBackoff: maxBackoff},
		status.Error(codes.Unauthenticated, "unknown"):    {join: true, maxBackoff: maxBackoff},
		status.Error(codes.NotFound, "no such spoke yet"): {join: true, maxBackoff: briefBackoff},
		status.Error(codes.Aborted, "standby"):            {standby: true, maxBackoff: briefBackoff},
		status.Error(codes.Unavailable, "away"):           {maxBackoff: maxBackoff},
		errSilent:                                         {maxBackoff: maxBackoff},
		errNotJoined:                                      {join: true, maxBackoff: maxBackoff},
		errExpired:                                        {join: true, maxBackoff: maxBackoff},
		fmt.Errorf("dial: %w", agentv1.ErrUntrusted):      {join: true, maxBackoff: maxBackoff},
	} {
		if got := planReconnect(err); got != want {
			t.Errorf("%v: got %+v, want %+v", err, got, want)
		}
	}
}

func TestATokenIsReadHoweverItWasSaved(t *testing.T) {
	token := agentv1.NewToken(agentv1.Pin{1}, "dev")
	utf16 := "\xff\xfe"
	for _, c := range token.Text() + "\r\n" {
		utf16 += string(c) + "\x00"
	}
	for saved, valid := range map[string]bool{token.Text() + "\n": true, "\uFEFF" + token.Text() + "\r\n": true, utf16: true, "hello": false, "\xe9": false} {
		path := filepath.Join(t.TempDir(), "token")
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := readToken(path); (err == nil && got.Hash() == token.Hash()) != valid {
			t.Errorf("%q gives %v, %v", saved, got, err)
		}
	}
}
