package placement

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// startupGrace is how long a copy that is not Healthy counts as new. Without a count no copy is the
// replacement of another, so a leaving copy waits for all the new ones.
const startupGrace = 10 * time.Minute

// A liveCopy is a copy that is not being deleted.
type liveCopy struct {
	Copy
	Standing
	spoke  *Spoke
	domain string
	// keepsSlot is whether the copy counts toward the desired number, and so is not replaced.
	keepsSlot bool
	// surplus is whether it leaves because there are more copies than the count.
	surplus bool
}

// assessCopies gives each copy the fate that follows from the state of its own spoke.
func (q *Request) assessCopies(d *Decision) []*liveCopy {
	copies := make([]*liveCopy, 0, len(q.Copies))
	for _, existing := range q.Copies {
		if existing.Deleting {
			d.Standings[existing.Spoke] = Standing{Fate: Deleting}
			continue
		}
		c := &liveCopy{Copy: existing, spoke: Find(q.Spokes, existing.Spoke), keepsSlot: true}
		if c.spoke != nil {
			c.domain = c.spoke.Labels[q.Rules.spreadBy]
		}
		switch {
		case c.spoke == nil:
			// It may be that a restore has not come to the ProviderConfig yet.
			c.Standing = Standing{Stranded, "has no ProviderConfig"}
		case c.spoke.Pruned:
			q.evict(c, q.Rules.describe(pruned, c.spoke))
		case c.spoke.draining():
			q.evict(c, q.Rules.describe(draining, c.spoke))
		case !q.Rules.Reaches(c.spoke):
			c.Standing = Standing{Stranded, q.Rules.describe(fenced, c.spoke)}
			c.keepsSlot = q.Rules.count > 0 && q.stateAtRisk(existing.Spoke) != ""
		default:
			if reason := q.reasonToLeave(d, c.spoke); reason != "" {
				q.evict(c, reason)
			}
		}
		d.Standings[existing.Spoke] = c.Standing
		copies = append(copies, c)
	}
	return copies
}

func (q *Request) reasonToLeave(d *Decision, s *Spoke) string {
	r := &q.Rules
	switch {
	case !r.placed:
		// A claim that has lost its placement has no tolerations, and nothing would replace the copy.
		return ""
	case r.unmatchedSelector(s) != nil:
		return r.describe(unselected, s)
	case s.untolerated(corev1.TaintEffectNoExecute, r.tolerations) != nil:
		return r.describe(tainted, s)
	case r.failoverAfter == nil || r.count == 0 || s.Reach != Unreachable:
		return ""
	}
	if wait := s.UnreachableSince.Add(*r.failoverAfter).Sub(q.Now); wait > 0 {
		d.recheckAfter(wait)
		return ""
	}
	return fmt.Sprintf("has been unreachable for more than %s", *r.failoverAfter)
}

// stateAtRisk names what a move of the copy would destroy against the claim's will, or is "".
func (q *Request) stateAtRisk(spoke string) string {
	if q.Rules.moveStateful || q.State == nil {
		return ""
	}
	return q.State(spoke)
}

func (q *Request) evict(c *liveCopy, reason string) {
	if state := q.stateAtRisk(c.Spoke); state != "" {
		c.Standing = Standing{Anchored, reason + ", but its copy holds " + state + " and spec.placement.statefulMoves is not Allow"}
		return
	}
	c.Standing, c.keepsSlot = Standing{Leaves, reason}, false
}

// evictSurplus evicts the copies beyond the count, one at a time so that the rest remain spread.
func (q *Request) evictSurplus(d *Decision, copies []*liveCopy) {
	excess, taken := -q.Rules.count, map[string]int{}
	for _, c := range copies {
		// A stranded copy is not replaced, but neither does it displace one that works.
		if c.keepsSlot && c.Fate != Stranded {
			excess++
			taken[c.domain]++
		}
	}
	if q.Rules.count == 0 || excess <= 0 {
		return
	}
	type option struct {
		*liveCopy
		stateless bool
		score     int
	}
	var options []option
	for _, c := range copies {
		switch c.Fate {
		case Stays:
			options = append(options, option{c, q.stateAtRisk(c.Spoke) == "", q.score(c.spoke)})
		case Anchored:
			excess-- // It is the one that should go, so no other goes in its place.
		}
	}
	for ; excess > 0; excess-- {
		worst := slices.MinFunc(options, func(a, b option) int {
			return cmp.Or(trueFirst(a.stateless, b.stateless), trueFirst(!a.Healthy, !b.Healthy), taken[b.domain]-taken[a.domain],
				trueFirst(!a.Primary, !b.Primary), a.score-b.score)
		})
		options = slices.DeleteFunc(options, func(o option) bool { return o.liveCopy == worst.liveCopy })
		taken[worst.domain]--
		q.evict(worst.liveCopy, fmt.Sprintf("is beyond the count of %d", q.Rules.count))
		worst.surplus, d.Standings[worst.Spoke] = true, worst.Standing
	}
}

// removeReplaced removes the leaving copies that others have taken over from.
func (q *Request) removeReplaced(d *Decision, copies []*liveCopy) {
	var leaving []*liveCopy
	staying, covered, healthy, arriving := 0, 0, 0, time.Duration(0)
	for _, c := range copies {
		switch {
		case c.Fate == Leaves && c.surplus && !c.Healthy:
			d.Remove = append(d.Remove, c.Spoke)
			continue
		case c.Fate == Leaves:
			leaving = append(leaving, c)
			continue
		case !c.keepsSlot:
			continue
		}
		staying++
		if c.Fate != Stays || c.Healthy {
			covered++
		} else if c.spoke.Reach != Unreachable {
			arriving = max(arriving, c.Created.Add(startupGrace).Sub(q.Now))
		}
		if c.Healthy && c.Fate != Stranded {
			healthy++
		}
	}
	if len(leaving) == 0 || healthy == 0 {
		return
	}

	free := min(covered+len(leaving)-q.Rules.count, len(leaving))
	if q.Rules.count == 0 {
		if arriving > 0 {
			d.recheckAfter(arriving)
		}
		if len(d.Add) > 0 || arriving > 0 || covered < min(len(leaving), staying) {
			return
		}
	}
	slices.SortStableFunc(leaving, func(a, b *liveCopy) int {
		return cmp.Or(trueFirst(!a.Healthy, !b.Healthy), trueFirst(!a.Primary, !b.Primary))
	})
	for _, c := range leaving[:max(free, 0)] {
		d.Remove = append(d.Remove, c.Spoke)
	}
}
