package upgrade_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/gittest"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// releaseCommit is the release whose stored state every later one must open.
const releaseCommit = "8c7b3472742f28b58d0f78ed3be765af0866b467"

// released holds the paths of that release's programs.
var released struct{ axle, agent string }

func run(dir, program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, out)
	}
	return nil
}

// export writes a commit's files to a folder. A shallow clone fetches the commit first.
func export(clone, commit, into string) error {
	if run(clone, "git", "cat-file", "-e", commit+"^{commit}") != nil {
		if err := run(clone, "git", "fetch", "--depth=1", "origin", commit); err != nil {
			return fmt.Errorf("this clone lacks the commit %s, and cannot fetch it: %w", commit, err)
		}
	}
	archive := filepath.Join(into, "files.tar")
	if err := run(clone, "git", "archive", "--output", archive, commit); err != nil {
		return err
	}
	return run(into, "tar", "-xf", archive)
}

func buildRelease(t testenv.TB) {
	dir := must(os.MkdirTemp("", "axle-release-"))
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	err := export(testenv.Path("."), releaseCommit, dir)
	if err == nil {
		// With -trimpath, Go's cache serves the next run, although its folder is another.
		err = run(dir, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", "bin/", "./cmd/axle", "./cmd/axle-agent")
	}
	if err != nil {
		t.Fatalf("build the release: %v", err)
	}
	released.axle, released.agent = filepath.Join(dir, "bin/axle"), filepath.Join(dir, "bin/axle-agent")
}

func TestAShallowCloneFetchesTheReleaseOrFails(t *testing.T) {
	t.Parallel()
	origin, clone, into := gittest.NewRepo(t), t.TempDir(), t.TempDir()
	old := origin.Commit(gittest.Files{"f": "old"})
	origin.Commit(gittest.Files{"f": "new"})
	must(0, run(clone, "git", "clone", "--depth=1", "file://"+origin.Dir, "."))

	if err := export(clone, strings.Repeat("a", 40), into); err == nil || !strings.Contains(err.Error(), "cannot fetch it") {
		t.Errorf("a commit that the origin lacks gave %v", err)
	}
	must(0, export(clone, old, into))
	if got := string(must(os.ReadFile(filepath.Join(into, "f")))); got != "old" {
		t.Errorf("the file has %q", got)
	}
}
