package fault_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

const (
	// pace is the time between two pieces of the team's work.
	pace = 150 * time.Millisecond
	// patience is how many pieces of work a trap waits for its request.
	patience = 20
)

// A fault is over when inject returns. It has struck unless no request came for it to act on.
type fault struct {
	kind, target string
	inject       func(w *team) (struck bool)
}

// deck returns every kind of fault on everything that it can strike.
func deck() (faults []fault) {
	add := func(kind, target string, inject func(*team) bool) {
		faults = append(faults, fault{kind, target, inject})
	}
	for _, l := range fleet.links {
		add("cut", l.name, func(w *team) bool { return w.endure(l, l.Cut) })
		add("stall", l.name, func(w *team) bool { return w.endure(l, l.Stall) })
		add("slow", l.name, func(w *team) bool { return w.endure(l, func() { l.Slow(pace) }) })
	}
	injected := errors.New("an injected fault")
	for _, p := range fleet.programs() {
		add("kill", p.name, func(w *team) bool { return w.kill(p) })
		for _, tap := range p.taps {
			add("expire watches", tap.name, func(w *team) bool {
				w.work()
				return tap.expireWatches()
			})
			for kind, err := range map[string]*apierrors.StatusError{
				"429": apierrors.NewTooManyRequests(injected.Error(), 1), "500": apierrors.NewInternalError(injected),
			} {
				add(kind, tap.name, func(w *team) bool {
					set, sprung := refuse(1+w.rand.IntN(4), isRequest, err)
					if p == fleet.watcher {
						tap.expireWatches() // it makes no other requests
					}
					return w.spring(tap.setTrap, set, sprung)
				})
			}
			if p == fleet.watcher {
				continue
			}
			add("409", tap.name, func(w *team) bool {
				set, sprung := refuse(1+w.rand.IntN(4), isWrite, apierrors.NewConflict(schema.GroupResource{}, "", injected))
				return w.spring(tap.setTrap, set, sprung)
			})
			add("lose a reply", tap.name, func(w *team) bool {
				set, sprung := afterWrite(1+w.rand.IntN(3), func() {})
				return w.spring(tap.setTrap, set, sprung)
			})
		}
	}
	add("restart", "API of hub", func(w *team) bool { return w.restart(env.Hub) })
	for _, spoke := range spokes {
		add("restart", "API of "+spoke, func(w *team) bool { return w.restart(env.Spoke(spoke)) })
	}
	slices.SortFunc(faults, func(a, b fault) int { return strings.Compare(a.kind+a.target, b.kind+b.target) })
	return faults
}

// workUntil keeps the team at work until done, or for so many pieces.
func (w *team) workUntil(pieces int, done func() bool) {
	for tick := time.Tick(pace); pieces > 0 && !done(); pieces-- {
		w.work()
		<-tick
	}
}

func never() bool { return false }

// endure breaks a link for a moment or, one time in eight, for longer than a silent agent is trusted.
func (w *team) endure(l link, breakIt func()) bool {
	pieces := 2
	if w.rand.IntN(8) == 0 {
		pieces = 20
	}
	breakIt()
	defer l.Heal()
	w.workUntil(pieces, never)
	return true
}

func (w *team) spring(install func(trap), set trap, sprung func() bool) bool {
	install(set)
	w.workUntil(patience, sprung)
	w.workUntil(1, never)
	install(nil)
	return sprung()
}

// kill ends a program just after one of its next writes or, if it makes none, anyway.
func (w *team) kill(p *program) bool {
	if p != fleet.watcher {
		set, sprung := afterWrite(1+w.rand.IntN(5), p.Kill)
		w.spring(p.setTrap, set, sprung)
	}
	p.Kill()
	w.work()
	p.revive(w)
	return true
}

func (w *team) restart(c *testenv.Cluster) bool {
	w.work()
	c.Stop()
	if c != env.Hub {
		w.workUntil(2, never)
	}
	must(w, c.Start(w.Context()))
	return true
}

// revive starts a program again. It waits for the hub, which exits if it cannot start.
func (p *program) revive(t testenv.TB) {
	if p.Launch(t); p == fleet.hub {
		p.WaitReady(t)
	}
}

func (w *team) expectAllRunning() {
	for _, p := range fleet.programs() {
		if !p.Running() {
			w.Fatalf("the %s has ended by itself", p.name)
		}
	}
}

func TestTheFleetOutlastsEveryFault(t *testing.T) {
	w, struck, total := newTeam(t), map[string]int{}, 0
	canary := parcel{name: "canary", environment: hasty, spokes: spokes, parts: 1, release: "good"}
	for round := 1; total < *minFaults; round++ {
		w.ask(canary)
		w.settle(w.expectAllRunning)

		faults, start := deck(), time.Now()
		w.rand.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
		var story []string
		breakAt := w.rand.IntN(len(faults))
		for i, f := range faults {
			if i == breakAt {
				failing := canary
				failing.undone = true
				w.ask(failing)
			}
			story = append(story, fmt.Sprintf("%s %s: %s", time.Now().Format("15:04:05.0"), f.kind, f.target))
			if f.inject(w) {
				struck[f.kind]++
				total++
			}
			w.expectAllRunning()
		}
		t.Cleanup(func() {
			if t.Failed() && story != nil {
				t.Logf("the faults of round %d:\n%s", round, strings.Join(story, "\n"))
			}
		})
		ended := time.Now()
		w.settle(w.expectAllRunning)
		story = nil
		t.Logf("round %d: faults for %.0fs, settled %.1fs later", round, ended.Sub(start).Seconds(), time.Since(ended).Seconds())
	}
	w.withdrawAll()
	w.settle(w.expectAllRunning)

	t.Logf("%d faults struck: %v", total, struck)
	for _, f := range deck() {
		if struck[f.kind] == 0 {
			t.Fatalf("no fault of the kind %q struck, only %v", f.kind, slices.Sorted(maps.Keys(struck)))
		}
	}
}
