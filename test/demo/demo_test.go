//go:build linux

// Package demo_test runs "axle demo" and "axle sandbox" as a user would, outside the checkout.
package demo_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/axle-hub/axle/internal/sandbox"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// A run is axle with a temporary folder of its own, which also marks the processes that it starts.
type run struct {
	*sandbox.Process
	tmp string
}

func start(t *testing.T, axle string, args ...string) run {
	t.Helper()
	tmp, err := os.MkdirTemp("", "axle-run-")
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(tmp) })
	cmd := exec.Command(axle, args...)
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "TMPDIR="+tmp, "KUBECONFIG="+os.DevNull)
	p, err := sandbox.StartProcess(cmd, filepath.Join(t.TempDir(), "output"))
	check(t, err)
	t.Cleanup(p.Kill)
	return run{Process: p, tmp: tmp}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r run) processes(t *testing.T) (found []procfs.Proc) {
	t.Helper()
	all, err := procfs.AllProcs()
	check(t, err)
	for _, p := range all {
		if environment, _ := p.Environ(); slices.Contains(environment, "TMPDIR="+r.tmp) {
			found = append(found, p)
		}
	}
	return found
}

func (r run) waitFor(t *testing.T, pattern string) (groups []string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		groups = regexp.MustCompile(pattern).FindStringSubmatch(r.Log())
		return testenv.Expect(groups != nil, "no %s in:\n%s", pattern, r.Log())
	})
	return groups
}

func (r run) leftNothing(t *testing.T) {
	t.Helper()
	if left := r.processes(t); len(left) > 0 {
		t.Errorf("processes are left: %v", left)
	}
	if left, _ := os.ReadDir(r.tmp); len(left) > 0 {
		t.Errorf("files are left: %v", left)
	}
}

// installed copies programs into a folder of their own, and returns the path of axle there.
func installed(t *testing.T, programs ...string) string {
	t.Helper()
	dir := t.TempDir()
	for _, name := range programs {
		content, err := os.ReadFile(testenv.Program(t, name))
		check(t, err)
		check(t, os.WriteFile(filepath.Join(dir, name), content, 0o755))
	}
	return filepath.Join(dir, "axle")
}

// The archive has both programs. After "go install" there is only axle, which then runs the agents too.
func TestTheDemoTellsItsStoryOnceInstalled(t *testing.T) {
	for _, way := range []string{"archive", "go-install"} {
		t.Run(way, func(t *testing.T) {
			tellsItsStory(t, start(t, testenv.Path("test/install/release.sh"), way), way == "archive")
		})
	}
}

func tellsItsStory(t *testing.T, demo run, hasAgent bool) {
	err := demo.Wait()
	output := demo.Log()
	t.Log(output)
	check(t, err)
	demo.leftNothing(t)

	for _, want := range []string{
		`ENVIRONMENT +SPOKE +READY +HEALTHY +DRIFTED`,
		`prod +prod-eu +True +True +False +2\.0\.0 +1\.4\.0`,
		`found +.*shop:hotfix`, `by +kubectl-set`,
		`dev +dev +True +True +False +2\.2\.0 +1\.4\.0`,
		`dev is Undone: .*proxy:broken`,
		`prod +prod-us +True +True +False +2\.0\.0 +1\.5\.0`,
		`PersistentVolumeClaim default/dev-wiki +dev +dev/wiki .* it left the render`,
		`Taken back: .* UID [0-9a-f-]{36}`, `its volume went with it`,
	} {
		if !regexp.MustCompile(want).MatchString(output) {
			t.Errorf("the output lacks %s", want)
		}
	}
	peaks := regexp.MustCompile(`([0-9.]+) MiB`).FindAllStringSubmatch(output, -1)
	if len(peaks) != 4 {
		t.Fatalf("the memory of %d agents is given, want 4", len(peaks))
	}
	for _, peak := range peaks {
		if mib, _ := strconv.ParseFloat(peak[1], 64); mib > 50 && hasAgent {
			t.Errorf("an agent's peak memory is %s, want at most 50 MiB", peak[0])
		}
	}
}

func TestSandboxFromAxleAloneIsUsableAndEndsOnCtrlC(t *testing.T) {
	box := start(t, installed(t, "axle"), "sandbox", "--spokes", "dev", "--agents")
	hub := box.waitFor(t, `export KUBECONFIG=(\S+)`)[1]
	dev := box.waitFor(t, `dev +(/\S+)`)[1]
	kubectl := func(kubeconfig, args string) string {
		return testenv.Command{Program: "kubectl", Args: append(strings.Fields(args), "--kubeconfig="+kubeconfig, "--cache-dir="+t.TempDir()), Dir: testenv.Path(".")}.Run(t).OK(t)
	}

	// The steps of examples/README.md.
	kubectl(hub, "wait --for=condition=AgentConnected providerconfigs.kubernetes.crossplane.io/dev")
	kubectl(hub, "apply -R -f examples/platform")
	kubectl(hub, "wait --for=condition=Offered xrd/xwebapps.platform.example.com")
	kubectl(hub, "apply -R -f examples/environments")
	kubectl(hub, "wait -n dev --for=condition=Healthy --timeout=1m webapp/shop")
	if got := kubectl(hub, "get -n dev webapp/shop -o jsonpath={.status.url}"); got != "https://dev.example.com/shop" {
		t.Errorf("the claim's URL is %q", got)
	}
	if got := kubectl(dev, "get -n dev-shop deployment/shop -o jsonpath={.status.availableReplicas}"); got != "1" {
		t.Errorf("%q pods are available on dev, want 1", got)
	}
	box.listensOnlyOnLoopback(t)

	check(t, box.Signal(os.Interrupt))
	check(t, box.Wait())
	box.leftNothing(t)
}

func (r run) listensOnlyOnLoopback(t *testing.T) {
	t.Helper()
	var ours []string
	for _, p := range r.processes(t) {
		targets, err := p.FileDescriptorTargets()
		check(t, err)
		ours = append(ours, targets...)
	}
	proc, err := procfs.NewDefaultFS()
	check(t, err)
	v4, err := proc.NetTCP() //nolint:staticcheck // slow only with very many sockets
	check(t, err)
	v6, _ := proc.NetTCP6() //nolint:staticcheck // likewise; absent where IPv6 is off

	const listening = 10
	listeners := 0
	for _, socket := range append(v4, v6...) {
		if socket.St == listening && slices.Contains(ours, "socket:["+strconv.FormatUint(socket.Inode, 10)+"]") {
			listeners++
			if !socket.LocalAddr.IsLoopback() {
				t.Errorf("the sandbox listens on %s port %d", socket.LocalAddr, socket.LocalPort)
			}
		}
	}
	if listeners == 0 {
		t.Error("found none of the sandbox's ports")
	}
}

func TestAFailedStartSaysWhyAndLeavesNothing(t *testing.T) {
	box := start(t, testenv.Program(t, "axle"), "sandbox", "--spokes=", "--", "--no-such-flag")
	if err := box.Wait(); err == nil || !strings.Contains(box.Log(), "unknown flag: --no-such-flag") {
		t.Errorf("got %v:\n%s", err, box.Log())
	}
	box.leftNothing(t)
}

func TestAStartCutShortLeavesNoProcess(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGHUP, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			box := start(t, testenv.Program(t, "axle"), "sandbox", "--spokes=dev")
			count := func(want int) {
				testenv.Eventually(t, func() error {
					got := len(box.processes(t))
					return testenv.Expect(got == want || want > 0 && got > want, "%d processes, want %d:\n%s", got, want, box.Log())
				})
			}
			count(3)
			check(t, box.Signal(signal))
			count(0)
			if signal != syscall.SIGKILL {
				box.leftNothing(t)
			}
		})
	}
}
