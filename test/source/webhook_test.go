package source_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

const payload = `{"ref":"refs/heads/main"}`

func signed(token string) string {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte(payload))
	return fmt.Sprintf("sha256=%x", mac.Sum(nil))
}

func notify(t *testing.T, address, source, header, value string) int {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address+"/sources/"+source, strings.NewReader(payload))
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set(header, value)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	_ = resp.Body.Close()
	return resp.StatusCode
}

func (tm *team) hooked(path string) testenv.Ref {
	tm.t.Helper()
	env.Hub.Applyf(tm.t, `{apiVersion: v1, kind: Secret, metadata: {name: hook, namespace: %s}, stringData: {token: "open-sesame\n"}}`, tm.name)
	return tm.synced(path, "webhook: {secretRef: {name: hook, namespace: "+tm.name+"}}")
}

func TestSignedPushWakesEverySourceOnTheRepository(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	tm.Commit(files{"a/a.yaml": configMap("a", ""), "b/b.yaml": configMap("b", "")})
	a, b := tm.hooked("a"), tm.synced("b")
	for _, c := range [][3]string{
		{a.Name, "X-Hub-Signature-256", signed("guess")},
		{a.Name, "X-Gitlab-Token", "guess"},
		{a.Name, "X-Other", "open-sesame"},
		{b.Name, "X-Hub-Signature-256", signed("")},
		{b.Name, "X-Gitlab-Token", ""},
		{"nobody", "X-Hub-Signature-256", signed("")},
	} {
		if got := notify(t, webhookAddress, c[0], c[1], c[2]); got != http.StatusUnauthorized {
			t.Errorf("%q was answered with %d", c, got)
		}
	}
	if got := env.Hub.Get(t, a).Str("metadata.annotations[fleet.axle.dev/sync-requested]"); got != "" {
		t.Errorf("a refused notification was passed on as %q", got)
	}
	for header, value := range map[string]string{"X-Hub-Signature-256": signed("open-sesame"), "X-Hub-Signature": signed("open-sesame"), "X-Gitlab-Token": "open-sesame"} {
		tm.Commit(files{"b/b.yaml": configMap("b", header)})
		if got := notify(t, webhookAddress, a.Name, header, value); got != http.StatusAccepted {
			t.Fatalf("%s was answered with %d", header, got)
		}
		env.Hub.WaitField(t, tm.configMap("b"), "data.text", header)
	}
}

func TestStandbyHubPassesAPushOn(t *testing.T) {
	tm := newTeam(t)
	tm.Commit(files{"a/a.yaml": configMap("a", "")})
	src := tm.hooked("a")

	flags := env.Axle.Flags
	env.Axle.Flags = append(flags[:len(flags):len(flags)], "--leader-elect=true")
	env.Axle.Restart(t)
	tm.wake(src)
	address := testenv.Address(t)
	env.Hub.NewHub(t, "--leader-elect=true", "--webhook-bind-address="+address).Start(t)

	tm.Commit(files{"a/a.yaml": configMap("a", "pushed")})
	if got := notify(t, address, src.Name, "X-Hub-Signature-256", signed("open-sesame")); got != http.StatusAccepted {
		t.Fatalf("the standby answered %d", got)
	}
	env.Hub.WaitField(t, tm.configMap("a"), "data.text", "pushed")
	env.Axle.Flags = flags
}
