//go:build integration

// These tests are about how git hosts behave, beyond the protocol.

package gitrepo_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/axle-hub/axle/internal/content/gitrepo"
	"github.com/axle-hub/axle/internal/testing/gittest"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestAGitHubAppLogsIn(t *testing.T) {
	repo := gittest.NewRepo(t)
	repo.Commit(gittest.Files{"f": "let in"})
	github := repo.ServeGitHub()
	otherKey := gittest.NewRepo(t).ServeGitHub().GitHubApp.PrivateKey
	for name, c := range map[string]struct {
		change func(*gitrepo.Remote)
		want   string
	}{
		"as it is": {func(*gitrepo.Remote) {}, "let in"},
		"from files": {func(r *gitrepo.Remote) {
			r.GitHubApp.ID += "\r\n"
			r.GitHubApp.PrivateKey = strings.ReplaceAll(r.GitHubApp.PrivateKey, "\n", "\r\n")
		}, "let in"},
		"another app's key":    {func(r *gitrepo.Remote) { r.GitHubApp.PrivateKey = otherKey }, "refused access (401"},
		"another installation": {func(r *gitrepo.Remote) { r.GitHubApp.InstallationID = "9" }, "installation 9 of GitHub App"},
		"no key":               {func(r *gitrepo.Remote) { r.GitHubApp.PrivateKey = "hunter2" }, "no RSA private key"},
		"no installation":      {func(r *gitrepo.Remote) { r.GitHubApp.InstallationID = "" }, "githubAppInstallationID"},
		"a password too":       {func(r *gitrepo.Remote) { r.Password = "hunter2" }, "remove one"},
		"an API without TLS":   {func(r *gitrepo.Remote) { r.GitHubApp.BaseURL = strings.Replace(r.URL, "https", "http", 1) }, "githubAppBaseURL"},
		"SSH":                  {func(r *gitrepo.Remote) { r.URL = strings.Replace(r.URL, "https", "ssh", 1) }, "starts with https://"},
	} {
		remote := github.Remote
		c.change(&remote)
		if got := read(t, remote, "main", "f"); !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %q, want %q and no secret", name, got, c.want)
		}
	}
}

func TestAnAppsTokenIsKeptUntilItIsRefused(t *testing.T) {
	repo := gittest.NewRepo(t)
	repo.Commit(gittest.Files{"f": "x"})
	github, pool := repo.ServeGitHub(), gitrepo.NewPool(t.Context(), limit)
	poll := func() error {
		_, err := fetch(t.Context(), pool, github.Remote, "main", time.Now())
		return err
	}
	if err := errors.Join(poll(), poll()); err != nil || github.Tokens.Load() != 1 {
		t.Fatalf("two polls took %d tokens: %v", github.Tokens.Load(), err)
	}
	github.Tokens.Add(1) // Only the latest is valid.
	if first, second := poll(), poll(); !errors.Is(first, gitrepo.ErrDenied) || second != nil {
		t.Errorf("after its token was revoked, polls gave %v and %v", first, second)
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	const noon = "Fri, 01 Jan 2027 12:00:00 GMT"
	for name, c := range map[string]struct {
		code       int
		retryAfter string
		want       time.Duration
	}{
		"seconds":                       {http.StatusTooManyRequests, "120", 2 * time.Minute},
		"a date, by the server's clock": {http.StatusServiceUnavailable, strings.Replace(noon, "12:00", "12:10", 1), 10 * time.Minute},
		"GitHub's secondary limit":      {http.StatusForbidden, "60", time.Minute},
		"a year":                        {http.StatusTooManyRequests, "31536000", time.Hour},
		"nonsense":                      {http.StatusTooManyRequests, "soon", 0},
	} {
		var calls atomic.Int64
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			calls.Add(1)
			w.Header().Set("Date", noon)
			w.Header().Set("Retry-After", c.retryAfter)
			w.WriteHeader(c.code)
		}))
		pool, remote, start := gitrepo.NewPool(t.Context(), limit), gitrepo.Remote{URL: server.URL + "/r.git"}, time.Now()
		_, first := pool.Resolve(t.Context(), remote, "main", time.Now())
		_, second := pool.Resolve(t.Context(), remote, "other", time.Now())
		server.Close()
		busy, isBusy := errors.AsType[*gitrepo.BusyError](first)
		switch {
		case c.want == 0 && (isBusy || calls.Load() != 2), c.want != 0 && (!isBusy || calls.Load() != 1 || second.Error() != first.Error()):
			t.Errorf("%s: %d calls gave %v and %v", name, calls.Load(), first, second)
		case isBusy && (busy.Until.Before(start.Add(c.want)) || busy.Until.After(time.Now().Add(c.want))):
			t.Errorf("%s: it waits for %s, want %s", name, busy.Until.Sub(start), c.want)
		}
	}
}

func TestTheServerIsAskedAgainAfterItsPause(t *testing.T) {
	var calls atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer server.Close()
	pool := gitrepo.NewPool(t.Context(), limit)
	testenv.Eventually(t, func() error {
		_, err := pool.Resolve(t.Context(), gitrepo.Remote{URL: server.URL + "/r.git"}, "main", time.Now())
		return testenv.Expect(calls.Load() == 2, "%d calls: %v", calls.Load(), err)
	})
}

func TestALoginPageIsNamed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		switch r.URL.Path {
		case "/redirects/info/refs":
			http.Redirect(w, r, "/login?state=hunter2", http.StatusFound)
			return
		case "/azure/info/refs":
			w.WriteHeader(http.StatusNonAuthoritativeInfo)
		}
		_, _ = fmt.Fprint(w, "<html>Sign in, hunter2</html>")
	}))
	defer server.Close()
	for _, path := range []string{"/plain", "/redirects", "/azure"} {
		if got := read(t, gitrepo.Remote{URL: server.URL + path}, "main", "f"); !strings.Contains(got, "login page") || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %q", path, got)
		}
	}
}

func TestAHostsCertificate(t *testing.T) {
	repo := gittest.NewRepo(t)
	repo.Commit(gittest.Files{"f": "let in"})
	authority, _ := gittest.NewKey(t)
	stranger, _ := gittest.NewKey(t)
	server, misnamed := repo.ServeSSHWithCertificate(authority, "127.0.0.1"), repo.ServeSSHWithCertificate(authority, "git.example.com")
	line := func(marker, hosts string, key ssh.Signer) string {
		return marker + " " + hosts + " " + string(ssh.MarshalAuthorizedKey(key.PublicKey()))
	}
	address := func(s *gittest.Server) string {
		return knownhosts.Normalize(strings.Split(strings.TrimPrefix(s.URL, "ssh://git@"), "/")[0])
	}
	trusted := line("@cert-authority", address(server), authority)
	for name, c := range map[string]struct {
		server           *gittest.Server
		knownHosts, want string
	}{
		"its authority":                  {server, trusted, "let in"},
		"from Windows":                   {server, "# ours\r\n" + strings.ReplaceAll(trusted, "\n", "\r\n"), "let in"},
		"a pattern":                      {server, strings.Replace(trusted, "127.0.0.1", "127.0.0.*", 1), "let in"},
		"its key":                        {server, server.KnownHosts, "let in"},
		"its key, and another authority": {server, line("@cert-authority", address(server), stranger) + server.KnownHosts, "let in"},
		"another authority":              {server, line("@cert-authority", address(server), stranger), "does not vouch"},
		"an authority for other hosts":   {server, line("@cert-authority", "*.example.com", authority), "does not vouch"},
		"a revoked authority":            {server, trusted + line("@revoked", "*", authority), "does not vouch"},
		"another host's certificate":     {misnamed, line("@cert-authority", address(misnamed), authority), "does not vouch"},
	} {
		remote := c.server.Remote
		remote.KnownHosts = c.knownHosts
		if got := read(t, remote, "main", "f"); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
