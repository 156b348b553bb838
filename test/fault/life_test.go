package fault_test

import (
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

// live takes one claim from its creation to its deletion, through a rollout in two waves and a move.
// It kills the program after its n-th write, and reports whether there were that many.
func (w *team) live(p *program, n int) bool {
	set, sprung := afterWrite(n, p.Kill)
	p.setTrap(set)
	killed := false
	supervise := func() {
		if !killed && sprung() {
			killed = true
			p.setTrap(nil)
			p.revive(w)
		}
	}

	claim := parcel{name: testenv.Name(w), environment: patient, spokes: []string{push, watched}, parts: 2, release: "first"}
	if p == fleet.puller {
		claim.spokes = []string{pull}
	}
	w.ask(claim)
	w.settle(supervise)

	claim.release, claim.parts = "second", 1
	w.ask(claim)
	w.settle(supervise)

	claim.spokes = []string{pull}
	w.ask(claim)
	w.settle(supervise)

	w.withdraw(claim)
	w.settle(supervise)

	p.setTrap(nil)
	supervise()
	return killed
}

func TestAKillAfterAnyWriteOfAClaimsLifeDoesNoHarm(t *testing.T) {
	w := newTeam(t)
	w.settle(w.expectAllRunning)
	for _, victim := range []struct {
		*program
		// stride is how far apart the writes of the sample are.
		stride int
	}{{fleet.hub, 24}, {fleet.puller, 8}} {
		if *everyWrite {
			victim.stride = 1
		}
		kills, n := 0, 1+w.rand.IntN(victim.stride)
		t.Cleanup(func() {
			if t.Failed() {
				t.Logf("the %s was last to be killed after write %d", victim.name, n)
			}
		})
		for ; w.live(victim.program, n); n += victim.stride {
			kills++
		}
		t.Logf("the %s was killed in %d lives, and made fewer than %d writes in the next", victim.name, kills, n)
		if kills == 0 {
			t.Errorf("the %s was never killed", victim.name)
		}
	}
}
