// Package gittest runs the real git program for tests: repositories in temporary folders, served
// on loopback by git-http-backend over HTTPS and by git-upload-pack over SSH.
package gittest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Files maps names to contents. Removed deletes a file or folder, and Link makes a symbolic link.
type Files map[string]string

const (
	// Removed is the content of a file that a commit deletes.
	Removed    = "\x00removed"
	linkPrefix = "\x00link "
)

// Link is the content of a symbolic link.
func Link(target string) string { return linkPrefix + target }

// Repo is a repository with a work tree, on branch main. A commit in it is as good as a push.
type Repo struct {
	Dir string
	t   testing.TB
}

// NewRepo makes an empty repository that lasts as long as the test.
func NewRepo(t testing.TB) *Repo {
	t.Helper()
	r := &Repo{Dir: t.TempDir(), t: t}
	r.Git("init", "--quiet", "--initial-branch=main")
	return r
}

// environment keeps the user's own git configuration out of tests.
func environment() []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com",
	}
}

// Git runs git in the work tree and returns what it prints.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	cmd := exec.CommandContext(r.t.Context(), "git", args...)
	cmd.Dir, cmd.Env = r.Dir, environment()
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out))
}

// Write changes the work tree.
func (r *Repo) Write(files Files) {
	r.t.Helper()
	for name, content := range files {
		if err := write(filepath.Join(r.Dir, name), content); err != nil {
			r.t.Fatal(err)
		}
	}
}

func write(path, content string) error {
	if err := os.RemoveAll(path); err != nil || content == Removed {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if target, isLink := strings.CutPrefix(content, linkPrefix); isLink {
		return os.Symlink(target, path)
	}
	return os.WriteFile(path, []byte(content), 0o600)
}

// Commit writes the files, commits the work tree and returns the commit. Flags go to git commit.
func (r *Repo) Commit(files Files, flags ...string) string {
	r.t.Helper()
	r.Write(files)
	r.Git("add", "--all")
	r.Git(append([]string{"commit", "--quiet", "--allow-empty", "--message=Change"}, flags...)...)
	return r.Git("rev-parse", "HEAD")
}
