//go:build integration

package gitrepo_test

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/axle-hub/axle/internal/content/gitrepo"
	"github.com/axle-hub/axle/internal/sandbox/gitserver"
	"github.com/axle-hub/axle/internal/testing/gittest"
)

const limit = 1 << 20

func fetch(ctx context.Context, pool *gitrepo.Pool, remote gitrepo.Remote, ref string, notBefore time.Time) (*gitrepo.Tree, error) {
	head, err := pool.Resolve(ctx, remote, ref, notBefore)
	if err != nil {
		return nil, err
	}
	return pool.Fetch(ctx, remote, head)
}

// read returns a file at a ref, or else the error's text.
func read(t *testing.T, remote gitrepo.Remote, ref, name string) string {
	t.Helper()
	tree, err := fetch(t.Context(), gitrepo.NewPool(t.Context(), limit), remote, ref, time.Now())
	if err != nil {
		return err.Error()
	}
	data, err := fs.ReadFile(tree, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestEachKindOfRefOverEachTransport(t *testing.T) {
	repo := gittest.NewRepo(t)
	at := func(text string) string { return repo.Commit(gittest.Files{"a/f": text}) }
	old := at("at an old commit")
	at("at a light tag")
	repo.Git("tag", "light")
	repo.Git("tag", "both")
	at("at an annotated tag")
	repo.Git("tag", "--message=v1", "v1")
	at("at a branch")
	repo.Git("branch", "release/1")
	repo.Git("branch", "both")
	at("at the head")
	for name, server := range map[string]*gittest.Server{"HTTP": repo.ServeHTTP(), "HTTPS": repo.ServeHTTPS(), "SSH": repo.ServeSSH()} {
		for ref, want := range map[string]string{
			"": "at the head", "main": "at the head", "release/1": "at a branch", "light": "at a light tag", "v1": "at an annotated tag",
			old: "at an old commit", "refs/tags/both": "at a light tag", "both": "is both a branch and a tag",
			old[:8]: "a commit needs all 40 digits", strings.Repeat("a", 40): "has no commit aaaa",
		} {
			if got := read(t, server.Remote, ref, "a/f"); !strings.Contains(got, want) {
				t.Errorf("%s, ref %q: got %q, want %q", name, ref, got, want)
			}
		}
	}
}

func TestCredentialsAndTrust(t *testing.T) {
	repo := gittest.NewRepo(t)
	repo.Commit(gittest.Files{"f": "let in"})
	web, shell := repo.ServeHTTPS().Remote, repo.ServeSSH().Remote
	stranger, strangersKey := gittest.NewKey(t)
	address := strings.Split(strings.TrimPrefix(shell.URL, "ssh://git@"), "/")[0]
	for name, c := range map[string]struct {
		remote gitrepo.Remote
		change func(*gitrepo.Remote)
		want   string
	}{
		"bearer token":     {web, func(r *gitrepo.Remote) { r.Password, r.BearerToken = "", gittest.Password }, "let in"},
		"trailing newline": {web, func(r *gitrepo.Remote) { r.Password += "\n" }, "let in"},
		"wrong password":   {web, func(r *gitrepo.Remote) { r.Password = "hunter2" }, "refused access (401 Unauthorized)"},
		"unknown CA":       {web, func(r *gitrepo.Remote) { r.CA = "" }, "unknown authority"},
		"password in URL":  {web, func(r *gitrepo.Remote) { r.URL = strings.Replace(r.URL, "//", "//me:hunter2@", 1) }, "put them in a Secret"},
		"plain HTTP":       {web, func(r *gitrepo.Remote) { r.URL = strings.Replace(r.URL, "https", "http", 1) }, "never sent over plain HTTP"},
		"local path":       {web, func(r *gitrepo.Remote) { r.URL = repo.Dir }, "must be https://"},
		"file URL":         {web, func(r *gitrepo.Remote) { r.URL = "file://" + repo.Dir }, "must be https://"},
		"wrong key":        {shell, func(r *gitrepo.Remote) { r.Identity = strangersKey }, "refused access"},
		"no known hosts":   {shell, func(r *gitrepo.Remote) { r.KnownHosts = "" }, "known_hosts"},
		"unknown host":     {shell, func(r *gitrepo.Remote) { r.KnownHosts = "# nobody" }, "does not vouch"},
		"changed host key": {shell, func(r *gitrepo.Remote) { r.KnownHosts = knownhosts.Line([]string{address}, stranger.PublicKey()) }, "does not vouch"},
		"hashed host, CRLF": {shell, func(r *gitrepo.Remote) {
			r.KnownHosts = knownhosts.HashHostname(knownhosts.Normalize(address)) + " " + strings.TrimSpace(strings.SplitN(r.KnownHosts, " ", 2)[1]) + "\r\n"
		}, "let in"},
		"other repository": {shell, func(r *gitrepo.Remote) { r.URL += "x" }, "repository not found"},
	} {
		c.change(&c.remote)
		if got := read(t, c.remote, "main", "f"); !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %q, want %q and no password", name, got, c.want)
		}
	}
}

func TestReadersShareAFetchOnlyWithTheSameCredentials(t *testing.T) {
	repo := gittest.NewRepo(t)
	repo.Commit(gittest.Files{"f": "x"})
	server, pool, start := repo.ServeHTTPS(), gitrepo.NewPool(t.Context(), limit), time.Now()
	var readers sync.WaitGroup
	for range 8 {
		readers.Go(func() {
			if _, err := fetch(t.Context(), pool, server.Remote, "main", start); err != nil {
				t.Error(err)
			}
		})
	}
	readers.Wait()
	if fetches := server.Fetches.Load(); fetches != 1 {
		t.Errorf("8 readers made %d fetches", fetches)
	}
	other := server.Remote
	other.Password = "wrong"
	if _, err := fetch(t.Context(), pool, other, "main", start); !errors.Is(err, gitrepo.ErrDenied) {
		t.Errorf("a reader with a wrong password got %v", err)
	}
}

func TestLimitCountsUnpackedFilesButNotHistory(t *testing.T) {
	var noise strings.Builder
	for noise.Len() < limit/3 {
		noise.WriteString(rand.Text())
	}
	copies := gittest.Files{}
	for _, name := range []string{"a", "b", "c", "d"} {
		copies["big/"+name] = noise.String() + name // git sends all but one as small deltas
	}
	for name, files := range map[string]gittest.Files{"compressed": {"big": strings.Repeat("x", limit)}, "deltas": copies} {
		repo := gittest.NewRepo(t)
		repo.Commit(files)
		remote := repo.ServeHTTP().Remote
		if got := read(t, remote, "main", "f"); !strings.Contains(got, "too large: the limit is 1 MiB") {
			t.Errorf("%s: got %q", name, got)
		}
		repo.Commit(gittest.Files{"big": gittest.Removed, "f": "small"})
		if got := read(t, remote, "main", "f"); got != "small" {
			t.Errorf("%s, once removed: got %q", name, got)
		}
	}
}

func TestSilentServerDoesNotHoldUpACallerThatGivesUp(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	ctx, giveUp := context.WithCancel(t.Context())
	go func() {
		if conn, err := listener.Accept(); err == nil {
			t.Cleanup(func() { _ = conn.Close() })
		}
		giveUp()
	}()
	remote := gittest.NewRepo(t).ServeSSH().Remote
	remote.URL = "ssh://git@" + listener.Addr().String() + "/x"
	if _, err := gitrepo.NewPool(t.Context(), limit).Resolve(ctx, remote, "main", time.Now()); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestTreeIsAFileSystem(t *testing.T) {
	repo := gittest.NewRepo(t)
	repo.Commit(gittest.Files{"a/b/c": "c", "a.b": "", "a-b": "x"})
	repo.Commit(gittest.Files{"link": gittest.Link("a/b")})
	local, err := gitrepo.OpenLocal(repo.Dir + "/a")
	if err != nil {
		t.Fatal(err)
	}
	before, errBefore := local.At("HEAD~1")
	after, errAfter := local.At("main")
	if err := errors.Join(errBefore, errAfter); err != nil {
		t.Fatal(err)
	}
	if err := fstest.TestFS(before, "a/b/c", "a.b", "a-b"); err != nil {
		t.Error(err)
	}
	if target, err := fs.ReadLink(after, "link"); target != "a/b" {
		t.Errorf("the link leads to %q: %v", target, err)
	}
}

func TestOwnServerServesItsCommitsAndThoseOfGit(t *testing.T) {
	repo := gittest.NewRepo(t)
	server, err := gitserver.Start(repo.Dir)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = server.Close() }()
	remote := gitrepo.Remote{URL: server.URL}
	commit := func(want string, editErrs ...error) {
		t.Helper()
		if err := errors.Join(editErrs...); err != nil {
			t.Fatal(err)
		}
		if _, err := server.Commit("Change"); err != nil {
			t.Fatal(err)
		}
		if got := read(t, remote, "main", "a/f"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	commit("one", os.CopyFS(repo.Dir, fstest.MapFS{"a/f": {Data: []byte("one")}, "gone/f": {}}))
	commit("two", os.WriteFile(filepath.Join(repo.Dir, "a", "f"), []byte("two"), 0o600), os.RemoveAll(filepath.Join(repo.Dir, "gone")))
	repo.Commit(gittest.Files{"a/f": "three"})
	if got := read(t, remote, "main", "a/f"); got != "three" {
		t.Errorf("got %q, want git's commit", got)
	}
	clone := gittest.NewRepo(t)
	clone.Git("fetch", "--quiet", server.URL, "main")
	if got := clone.Git("ls-tree", "-r", "--name-only", "FETCH_HEAD~1"); got != "a/f" {
		t.Errorf("git fetched the files %q", got)
	}
}
