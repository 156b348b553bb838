package placement

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const seeds = 500

// fleetWorld is one claim among spokes that join, fail, restart, and are relabelled and drained.
type fleetWorld struct {
	*testing.T
	rand *rand.Rand
	Request
	failover bool
}

func TestSimulatedCopiesMoveOnlyForAReason(t *testing.T) {
	moves := 0
	for seed := range uint64(seeds) {
		w := &fleetWorld{T: t, rand: rand.New(rand.NewPCG(seed, 1))}
		w.failover = w.rand.IntN(2) == 0
		claim := "selector: {matchLabels: {tier: gold}}, spreadBy: region"
		if count := w.rand.IntN(4); count > 0 {
			claim += fmt.Sprint(", count: ", count)
		}
		if w.failover {
			claim += ", failoverAfter: 3m"
		}
		w.Request = Request{Claim: fmt.Sprint("prod/web-", seed), Rules: rules(t, "null", "{"+claim+"}"), Now: epoch}
		for range 3 {
			w.join()
		}
		for range 80 {
			w.disturb()
			moves += len(w.step().Remove)
		}

		// Once the spokes are left alone, the claim comes to rest with all the copies it can have.
		for i := range w.Spokes {
			w.Spokes[i] = spoke(w.Spokes[i].Name, label("tier", "gold"), label("region", w.Spokes[i].Labels["region"]))
		}
		for range 60 {
			w.step()
		}
		want := len(w.Spokes)
		if w.Rules.count > 0 {
			want = w.Rules.count
		}
		if d := w.step(); len(d.Add)+len(d.Remove) > 0 || len(w.Copies) != want {
			t.Fatalf("%s has %d copies and still decides %+v, want %d at rest", w.Claim, len(w.Copies), d, want)
		}
	}
	if moves < seeds {
		t.Errorf("only %d copies moved: the simulation is too calm to show anything", moves)
	}
}

func (w *fleetWorld) join() {
	w.Spokes = append(w.Spokes, spoke(fmt.Sprintf("s%02d", len(w.Spokes)), label("tier", "gold"), label("region", fmt.Sprint(w.rand.IntN(3)))))
}

func (w *fleetWorld) disturb() {
	s := &w.Spokes[w.rand.IntN(len(w.Spokes))]
	switch w.rand.IntN(16) {
	case 0:
		w.join()
	case 1:
		s.Reach, s.UnreachableSince = Unreachable, w.Now
	case 2, 3:
		s.Reach = Reachable
	case 4:
		s.Labels["tier"] = "tin"
	case 5:
		s.Labels["tier"], s.Labels["env"] = "gold", "prod"
	case 6:
		s.Cordoned = true
	case 7:
		drain(s)
	case 8, 9:
		s.Cordoned, s.Taints = false, nil
	case 10:
		s.Labels["env"] = "retired"
	}
}

// step decides, checks the decision, carries it out and lets a minute pass.
func (w *fleetWorld) step() Decision {
	for i := range w.Copies {
		c := &w.Copies[i]
		c.Healthy = Find(w.Spokes, c.Spoke).Reach == Reachable && (c.Healthy || w.rand.IntN(2) == 0)
	}
	d := Decide(w.Request)
	if diff := cmp.Diff(d, Decide(w.Request)); diff != "" {
		w.Fatalf("%s: the same request gave two decisions:\n%s", w.Claim, diff)
	}
	w.check(d)

	w.Copies = slices.DeleteFunc(w.Copies, func(c Copy) bool { return c.Deleting && Find(w.Spokes, c.Spoke).Reach == Reachable })
	for i := range w.Copies {
		w.Copies[i].Deleting = w.Copies[i].Deleting || slices.Contains(d.Remove, w.Copies[i].Spoke)
	}
	for _, name := range d.Add {
		w.Copies = append(w.Copies, Copy{Spoke: name, Created: w.Now})
	}
	slices.SortFunc(w.Copies, func(a, b Copy) int { return strings.Compare(a.Spoke, b.Spoke) })
	w.Now = w.Now.Add(time.Minute)
	return d
}

func (w *fleetWorld) hasReason(s *Spoke) bool {
	failedOver := w.failover && w.Rules.count > 0 && s.Reach == Unreachable && w.Now.Sub(s.UnreachableSince) >= 3*time.Minute
	return len(s.Taints) > 0 || s.Labels["tier"] != "gold" || failedOver
}

func (w *fleetWorld) check(d Decision) {
	content, remaining, healthyBefore, healthyAfter := 0, 0, 0, 0
	for _, c := range w.Copies {
		s := Find(w.Spokes, c.Spoke)
		if c.Deleting || s.Labels["env"] != "prod" && len(s.Taints) == 0 {
			continue
		}
		if !w.hasReason(s) {
			content++
		}
		stays := !slices.Contains(d.Remove, c.Spoke)
		if stays {
			remaining++
		}
		if c.Healthy {
			healthyBefore++
			if stays {
				healthyAfter++
			}
		}
	}
	for _, name := range d.Add {
		s := Find(w.Spokes, name)
		if s.Labels["env"] != "prod" || s.Cordoned || w.hasReason(s) || slices.ContainsFunc(w.Copies, func(c Copy) bool { return c.Spoke == name }) {
			w.Fatalf("%s: added a copy on %+v", w.Claim, s)
		}
	}
	if w.Rules.count > 0 && len(d.Add) > max(w.Rules.count-content, 0) {
		w.Fatalf("%s: added %v to %d copies that have no reason to move", w.Claim, d.Add, content)
	}
	unreasoned := 0
	for _, name := range d.Remove {
		s := Find(w.Spokes, name)
		if s.Labels["env"] != "prod" && len(s.Taints) == 0 {
			w.Fatalf("%s: removed the copy on %s, which has only left the Environment", w.Claim, name)
		}
		if !w.hasReason(s) {
			unreasoned++
		}
	}
	if unreasoned > 0 && (w.Rules.count == 0 || content-unreasoned < w.Rules.count) {
		w.Fatalf("%s: removed %v without a reason", w.Claim, d.Remove)
	}
	if len(d.Remove) > 0 && (remaining == 0 || healthyAfter < min(healthyBefore, max(w.Rules.count, 1))) {
		w.Fatalf("%s: removing %v leaves %d copies, %d Healthy of %d", w.Claim, d.Remove, remaining, healthyAfter, healthyBefore)
	}
}
