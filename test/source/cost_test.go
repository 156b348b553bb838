package source_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/axle-hub/axle/internal/testing/gittest"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// A gauge follows the memory of a hub and its children, counted as a container's cap counts it.
// It stands in for a cap, which takes a cgroup that a test may not make.
type gauge struct {
	mu       sync.Mutex
	children map[int]bool
	// peak is the most that the children had in memory together. They share the program's file with the hub.
	peak uint64
}

func follow(t *testing.T, hub int) *gauge {
	g := &gauge{children: map[int]bool{}}
	go func(ctx context.Context) {
		for tick := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-tick {
			g.sample(hub)
		}
	}(t.Context())
	return g
}

func (g *gauge) sample(hub int) {
	all, _ := procfs.AllProcs()
	g.mu.Lock()
	defer g.mu.Unlock()
	var sum uint64
	for _, p := range all {
		if stat, err := p.Stat(); err != nil || stat.PPID != hub {
			continue
		}
		// Until it has started its program, a child shows its parent's memory.
		if line, _ := p.CmdLine(); len(line) > 1 && line[1] == "child" {
			pages, _ := p.Statm()
			g.children[p.PID], sum = true, sum+(pages.Resident-pages.Shared)*uint64(os.Getpagesize())
		}
	}
	g.peak = max(g.peak, sum)
}

func (g *gauge) read() (children int, peak uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.children), g.peak
}

// The test is not parallel, so the hub does nothing else.
func TestCostlyInputNeitherSwellsTheHubNorDelaysProd(t *testing.T) {
	memoryCap, promptly := uint64(512<<20), 5*time.Second
	if testenv.Race { // its limits are ten times as high
		memoryCap, promptly = 10*memoryCap, 10*promptly
	}
	memory := follow(t, env.Axle.PID())
	prod, dev := newTeam(t), newTeam(t)
	prod.environment(prod.name)
	dev.environment(dev.name)
	prod.Commit(files{"prod/kustomization.yaml": "resources: [a.yaml]", "prod/a.yaml": configMap("hotfix", "none")})
	prodSource := prod.synced("prod", "environment: "+prod.name)
	var slowest time.Duration
	hotfix := func(during string) {
		t.Helper()
		text := rand.Text()
		prod.Commit(files{"prod/a.yaml": configMap("hotfix", text)})
		start := time.Now()
		env.Hub.Patch(t, prodSource, "metadata: {annotations: {fleet.axle.dev/sync-requested: "+text+"}}")
		env.Hub.WaitField(t, prod.configMap("hotfix"), "data.text", text)
		if slowest = max(slowest, time.Since(start)); time.Since(start) > promptly {
			t.Errorf("during %s, prod's commit took %s", during, time.Since(start))
		}
	}
	withinCap := func(during string) {
		t.Helper()
		_, children := memory.read()
		hub := env.Axle.PeakMemory(t)
		t.Logf("peaks during %s: the hub %d MiB, its children %d MiB; prod's slowest commit %s", during, hub>>20, children>>20, slowest)
		if hub+children > memoryCap {
			t.Errorf("during %s, the hub's peak of %d MiB and its children's of %d MiB pass the cap", during, hub>>20, children>>20)
		}
	}
	// begin returns once dev's build has a process.
	begin := func(path string) testenv.Ref {
		t.Helper()
		before, _ := memory.read()
		src := dev.source(path, "environment: "+dev.name)
		testenv.Eventually(t, func() error {
			now, _ := memory.read()
			return testenv.Expect(now > before || env.Hub.Get(t, src).Str("status.fetchedCommit") != "", "the build of %s has not begun", path)
		})
		return src
	}

	var many strings.Builder
	for i := range 9000 {
		many.WriteString(configMap(fmt.Sprint("c", i), ""))
	}
	for i := range 4 {
		dev.Write(files{fmt.Sprint("again", i): gittest.Link("endless")})
	}
	const chart = "{apiVersion: v2, name: app, version: 1.0.0}"
	for i := range 3 {
		dev.Write(files{fmt.Sprintf("dense/%d.yaml", i): configMap(fmt.Sprint("c", i), "") + "x: [" + strings.Repeat("{},", 1_300_000) + "]"})
	}
	dev.Commit(files{
		"kustomization/a.yaml":             many.String(),
		"kustomization/kustomization.yaml": "resources: [a.yaml]",
		"doubling/Chart.yaml":              chart,
		"doubling/templates/a.yaml":        `{{ $s := "x" }}{{ range 64 }}{{ $s = print $s $s }}{{ end }}`,
		"endless/Chart.yaml":               chart,
		"endless/templates/a.yaml":         `{{ $kept := list }}{{ range 12 }}{{ $kept = append $kept (repeat 8000000 "x") }}{{ end }}{{ range 1000000000000 }}{{ end }}`,
	})
	for path, want := range map[string]string{
		"dense":         "dense/0.yaml",
		"kustomization": "1000 resources",
		"doubling":      "MiB of memory",
	} {
		src := begin(path)
		hotfix(path)
		env.Hub.WaitCondition(t, src, "Synced", "False", "BuildFailed", "more than the limit of", want)

		before, _ := memory.read()
		dev.wake(src)
		if now, _ := memory.read(); now > before {
			t.Errorf("%s was built again for the same commit", path)
		}
	}

	// This one would run until the limit on time. The Environment's other Sources wait their turn behind it.
	endless := begin("endless")
	running := []testenv.Ref{endless}
	for i := range 4 {
		running = append(running, dev.source(fmt.Sprint("again", i), "environment: "+dev.name))
	}
	hotfix("an endless build")
	if got := env.Hub.Get(t, endless).Str("status.fetchedCommit"); got != "" {
		t.Errorf("the endless build has ended")
	}

	withinCap("builds")
	for _, src := range running {
		env.Hub.Delete(t, src)
	}
	for _, src := range running {
		env.Hub.WaitGone(t, src)
	}
	memory = follow(t, env.Axle.PID())

	// A Composition's template runs in the hub itself, for many claims at once.
	const hoard = `{{ define "keep" }}{{ $s := repeat (atoi .) "x" }}{{ range 20000 }}{{ end }}{{ template "keep" . }}{{ len $s }}{{ end }}{{ template "keep" $spec.text }}`
	xrd := env.Hub.ApplyAll(t, strings.Replace(dev.shelves(), "{{- range $spec.items }}", hoard+"{{- range $spec.items }}", 1))[0]
	env.Hub.WaitCondition(t, xrd, "Offered", "True")
	var claims string
	for i := range 12 {
		claims += strings.Replace(dev.shelf(fmt.Sprint("s", i), "'4000000'"), "metadata: {", "metadata: {namespace: "+dev.name+", ", 1)
	}
	hoarding := env.Hub.ApplyAll(t, claims)
	hotfix("costly templates")
	for _, claim := range hoarding {
		env.Hub.WaitCondition(t, claim, "Synced", "False", "exceeds the limit of 128 MiB")
	}
	withinCap("templates")
	for _, claim := range hoarding {
		env.Hub.Delete(t, claim)
	}
	if log := env.Axle.Log(); strings.Contains(log, "out of memory") {
		t.Error("a child's last words are in the hub's log")
	}
}
