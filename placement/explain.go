package placement

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Outcome is what a decision means for one spoke.
type Outcome string

// Outcomes, in the order in which Explain lists them.
const (
	OutcomePlaced   Outcome = "Placed"
	OutcomeChosen   Outcome = "Chosen"
	OutcomeLeaving  Outcome = "Leaving"
	OutcomeAnchored Outcome = "Anchored"
	OutcomeStranded Outcome = "Stranded"
	OutcomeEligible Outcome = "Eligible"
	OutcomeRefused  Outcome = "Refused"
)

var outcomeOf = map[Fate]Outcome{
	Stays: OutcomePlaced, Leaves: OutcomeLeaving, Deleting: OutcomeLeaving, Anchored: OutcomeAnchored, Stranded: OutcomeStranded,
}

// Verdict is one spoke's score or refusal.
type Verdict struct {
	Spoke   string  `json:"spoke"`
	Outcome Outcome `json:"outcome"`
	// Score is nil for a spoke that is not in the running. Higher is better.
	Score  *int   `json:"score,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// Explain returns the decision, and a verdict for every spoke and every copy.
func Explain(q Request) (Decision, []Verdict) {
	d := Decide(q)
	chosen := sets.New(d.Add...)
	verdicts := make([]Verdict, 0, len(q.Spokes))
	for name, standing := range d.Standings {
		v := Verdict{Spoke: name, Outcome: outcomeOf[standing.Fate], Reason: standing.Reason}
		switch standing.Fate {
		case Stays:
			v.Score = new(q.score(Find(q.Spokes, name)))
		case Deleting:
			v.Reason = "its copy is being deleted"
		}
		verdicts = append(verdicts, v)
	}
	for i := range q.Spokes {
		s := &q.Spokes[i]
		if _, has := d.Standings[s.Name]; has {
			continue
		}
		v := Verdict{Spoke: s.Name, Outcome: OutcomeEligible, Score: new(q.score(s))}
		if why := q.Rules.filter(s); why != admitted {
			v = Verdict{Spoke: s.Name, Outcome: OutcomeRefused, Reason: q.Rules.describe(why, s)}
		} else if chosen.Has(s.Name) {
			v.Outcome = OutcomeChosen
		}
		verdicts = append(verdicts, v)
	}

	order := []Outcome{OutcomePlaced, OutcomeChosen, OutcomeLeaving, OutcomeAnchored, OutcomeStranded, OutcomeEligible, OutcomeRefused}
	slices.SortFunc(verdicts, func(a, b Verdict) int {
		byOutcome := slices.Index(order, a.Outcome) - slices.Index(order, b.Outcome)
		if byOutcome == 0 && a.Score != nil && *a.Score != *b.Score {
			return *b.Score - *a.Score
		}
		return cmp.Or(byOutcome, cmp.Compare(a.Spoke, b.Spoke))
	})
	return d, verdicts
}

// ExplainForTeam is Explain for the claim's own team. It names only the spokes that the claim may reach
// or has a copy on, and leaves out how much capacity one has free, which changes all the time.
func ExplainForTeam(q Request) []Verdict {
	hasCopy := make(map[string]bool, len(q.Copies))
	for _, c := range q.Copies {
		hasCopy[c.Spoke] = true
	}
	all := q.Spokes
	q.Spokes = nil
	for i := range all {
		if hasCopy[all[i].Name] || q.Rules.Reaches(&all[i]) {
			q.Spokes = append(q.Spokes, all[i])
		}
	}
	_, verdicts := Explain(q)
	for i, v := range verdicts {
		if s := Find(q.Spokes, v.Spoke); v.Outcome == OutcomeRefused && q.Rules.filter(s) == tooFull {
			n := q.Rules.unmetNeed(s)
			verdicts[i].Reason = "has less than " + n.amount.String() + " " + string(n.resource) + " free"
		}
	}
	return verdicts
}

// Sample keeps at most limit of Explain's verdicts, in their order. The outcomes take turns, so that
// a thousand copies that are placed do not hide one that is stranded.
func Sample(verdicts []Verdict, limit int) []Verdict {
	turns, order := make([]int, len(verdicts)), make([]int, len(verdicts))
	for i := range verdicts {
		if order[i] = i; i > 0 && verdicts[i].Outcome == verdicts[i-1].Outcome {
			turns[i] = turns[i-1] + 1
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return turns[a] - turns[b] })
	var kept []Verdict
	for _, i := range slices.Sorted(slices.Values(order[:min(limit, len(order))])) {
		kept = append(kept, verdicts[i])
	}
	return kept
}
