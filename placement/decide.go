package placement

import (
	"fmt"
	"strings"
	"time"
)

// Request is all that one decision rests on.
type Request struct {
	// Claim identifies the claim among all others. It seeds the scores.
	Claim string
	Rules Rules
	// Spokes is every spoke of the hub, sorted by name.
	Spokes []Spoke
	// Copies are those that exist, at most one for a spoke, sorted by spoke.
	Copies []Copy
	// Recorded are the spokes that were last chosen. One that has lost its copy is chosen first.
	Recorded []string
	// State says what a copy holds that a move would destroy, or "". It is asked only about a copy
	// that has a reason to leave. Nil means that none holds any.
	State func(spoke string) string
	Now   time.Time
}

// Copy is a claim's composite on one spoke.
type Copy struct {
	Spoke                      string
	Healthy, Deleting, Primary bool
	Created                    time.Time
}

// A Fate is what becomes of a copy.
type Fate int

// Fates.
const (
	// Stays is the fate of a copy with no reason to move.
	Stays Fate = iota
	// Leaves is the fate of a copy that is removed once others can take over.
	Leaves
	// Anchored is the fate of a copy that has a reason to leave, and stays because it holds state.
	Anchored
	// Stranded is the fate of a copy on a spoke that the claim may no longer reach. It is left as it is.
	Stranded
	// Deleting is the fate of a copy that is being deleted already.
	Deleting
)

// Standing is a copy's fate and, unless it stays or is being deleted, the reason.
type Standing struct {
	Fate   Fate
	Reason string
}

// Decision is what to do now. Once that is done, or something changes, decide again.
type Decision struct {
	// Desired is how many copies there should be.
	Desired int
	// Add lists the spokes that get a copy, best first. Remove lists those that lose theirs.
	Add, Remove []string
	// Standings has an entry for each of Request.Copies, by spoke.
	Standings map[string]Standing
	// Shortage says why too few spokes qualify, or is "".
	Shortage string
	// Recheck, unless zero, is when time alone may change the decision.
	Recheck time.Duration
}

// Decide places a claim. A copy stays put unless its spoke gives it a reason to leave, and leaves
// only once enough others are Healthy.
func Decide(q Request) Decision {
	d := Decision{Standings: make(map[string]Standing, len(q.Copies))}
	copies := q.assessCopies(&d)
	q.evictSurplus(&d, copies)
	q.addCopies(&d, copies)
	q.removeReplaced(&d, copies)
	return d
}

// addCopies adds copies until there are as many as the rules ask for.
func (q *Request) addCopies(d *Decision, copies []*liveCopy) {
	slots, taken := 0, map[string]int{}
	for _, c := range copies {
		if c.keepsSlot {
			slots++
			taken[c.domain]++
		}
	}
	d.Desired = q.Rules.count
	wanted := q.Rules.count - slots
	switch {
	case !q.Rules.placed:
		d.Desired = slots
		return
	case q.Rules.count == 0:
		wanted = len(q.Spokes)
	case wanted <= 0:
		return
	}

	var refused [refusalKinds]int
	// Spokes are filtered and ranked in one loop, since most of the time goes to fetching their labels from memory.
	d.Add = q.choose(func(eligible func(*Spoke) bool) {
		for i := range q.Spokes {
			s := &q.Spokes[i]
			if standing, has := d.Standings[s.Name]; has {
				switch standing.Fate {
				case Deleting:
					refused[stillDeleting]++
				case Leaves:
					refused[q.Rules.filter(s)]++
				}
			} else if why := q.Rules.filter(s); why != admitted {
				refused[why]++
			} else if !eligible(s) {
				return
			}
		}
	}, wanted, taken)
	found := slots + len(d.Add)
	if q.Rules.count == 0 {
		d.Desired = max(found, 1)
	}
	if found < d.Desired {
		d.Shortage = shortage(found, d.Desired, refused)
	}
}

func shortage(found, desired int, refused [refusalKinds]int) string {
	var reasons []string
	// The spokes of other Environments must not be revealed to the claim's team, so they are not counted.
	for why := fenced + 1; why < refusalKinds; why++ {
		if refused[why] > 0 {
			reasons = append(reasons, fmt.Sprintf("%d %s", refused[why], refusalWords[why]))
		}
	}
	if len(reasons) == 0 {
		reasons = []string{"the claim may reach no other spoke"}
	}
	return fmt.Sprintf("found %d of %d spokes: %s", found, desired, strings.Join(reasons, ", "))
}

func (d *Decision) recheckAfter(wait time.Duration) {
	if d.Recheck == 0 || wait < d.Recheck {
		d.Recheck = wait
	}
}
