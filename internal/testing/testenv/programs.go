package testenv

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
)

var moduleRoot = sync.OnceValue(func() string {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		panic(fmt.Sprintf("testenv: find the module: %v", err))
	}
	return filepath.Dir(strings.TrimSpace(string(goMod)))
})

// Path returns the absolute path of a file given from the root of the repository.
func Path(path string) string { return filepath.Join(moduleRoot(), path) }

// Shared returns the absolute path of a public test file in the folder "shared" beside the
// repository. It skips the test if that folder is absent.
func Shared(t testing.TB, path string) string {
	t.Helper()
	if _, err := os.Stat(Path("../shared")); errors.Is(err, fs.ErrNotExist) {
		t.Skip("needs the folder ../shared")
	}
	return filepath.Join(Path("../shared"), path)
}

var programs = map[string]func() (string, error){
	"axle":       sync.OnceValues(func() (string, error) { return build("axle") }),
	"axle-agent": sync.OnceValues(func() (string, error) { return build("axle-agent") }),
}

// Program returns the path of "axle" or "axle-agent", built on first use, or of another program on PATH.
func Program(t TB, name string) string {
	t.Helper()
	dependOnSources()
	find, ours := programs[name]
	if !ours {
		find = func() (string, error) { return exec.LookPath(name) }
	}
	path, err := find()
	must(t, err)
	return path
}

func build(name string) (string, error) {
	if dir := os.Getenv("AXLE_TEST_BIN"); dir != "" {
		return filepath.Abs(filepath.Join(dir, name))
	}
	dir, flags := Path("bin/test"), []string{"build", "-buildvcs=false", "-ldflags=-s -w"}
	if Race {
		dir, flags = Path("bin/race"), append(flags, "-race")
	}
	if name == "axle-agent" {
		flags = append(flags, "-tags=grpcnotrace") // as it is released
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	// Of suites that start together, one links and the others find the program up to date.
	lock, err := os.Create(filepath.Join(dir, "."+name+".lock"))
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	cmd := exec.Command("go", append(flags, "-o", dir, "./cmd/"+name)...)
	if cmd.Dir = moduleRoot(); !Race {
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0") // An image has no C library.
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", name, err, out)
	}
	return filepath.Join(dir, name), nil
}

var testsRunning, sourcesRead atomic.Bool

// dependOnSources keeps "go test" from reusing a result after the programs' sources have changed.
// Its cache knows only what the test imports, and the folders that a running test reads.
func dependOnSources() {
	if !testsRunning.Load() || sourcesRead.Swap(true) {
		return
	}
	_ = filepath.WalkDir(moduleRoot(), func(path string, d fs.DirEntry, _ error) error {
		if d != nil && d.IsDir() && (path == Path(".git") || path == Path("bin")) {
			return filepath.SkipDir
		}
		return nil
	})
}

// Result is what a command printed, and its exit code.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// OK returns the standard output, and fails the test unless the command succeeded.
func (r Result) OK(t TB) string {
	t.Helper()
	if r.Code != 0 {
		t.Fatalf("exit code %d:\n%s%s", r.Code, r.Stdout, r.Stderr)
	}
	return r.Stdout
}

// A Command is one run of a Program.
type Command struct {
	Program string
	Args    []string
	Stdin   string
	Dir     string
	// Env holds NAME=value pairs. Unless one of them sets KUBECONFIG, the command has no cluster.
	Env []string
}

// Run runs the command to its end.
func (c Command) Run(t TB) Result {
	t.Helper()
	program := Program(t, c.Program)
	ctx, cancel := context.WithTimeout(context.Background(), Timeout())
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, c.Args...)
	cmd.Dir, cmd.Env = c.Dir, environment(c.Env)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(c.Stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil && cmd.ProcessState.ExitCode() < 0 {
		t.Fatalf("%s %s: %v\n%s%s", c.Program, strings.Join(c.Args, " "), errors.Join(ctx.Err(), err), &stdout, &stderr)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// environment hides whatever cluster the tests' user or pod has.
func environment(extra []string) []string {
	return append(append(os.Environ(), "KUBECONFIG="+os.DevNull, "KUBERNETES_SERVICE_HOST="), extra...)
}

// Run runs axle with no cluster. It needs no Env.
func Run(t TB, args ...string) Result {
	t.Helper()
	return Command{Program: "axle", Args: args}.Run(t)
}

// Run runs axle against the hub's cluster.
func (e *Env) Run(t TB, args ...string) Result {
	t.Helper()
	return e.Hub.Command("axle", args...).Run(t)
}

// Command prepares axle, kubectl or another program to run against the cluster.
func (c *Cluster) Command(program string, args ...string) Command {
	return Command{Program: program, Args: args, Env: []string{"KUBECONFIG=" + c.Kubeconfig, "KUBECACHEDIR=" + c.Kubeconfig + ".cache"}}
}

// Kubectl runs kubectl against the cluster.
func (c *Cluster) Kubectl(t TB, args ...string) Result {
	t.Helper()
	return c.Command("kubectl", args...).Run(t)
}
