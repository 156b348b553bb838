package placement

import (
	"cmp"
	"slices"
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
	chosen := make(map[string]bool, len(d.Add))
	for _, name := range d.Add {
		chosen[name] = true
	}
	verdicts := make([]Verdict, 0, len(q.Spokes))
	for name, standing := range d.Standings {
		v := Verdict{Spoke: name, Reason: standing.Reason}
		switch standing.Fate {
		case Stays:
			v.Outcome, v.Score = OutcomePlaced, new(q.score(Find(q.Spokes, name)))
		case Leaves:
			v.Outcome = OutcomeLeaving
		case Deleting:
			v.Outcome, v.Reason = OutcomeLeaving, "its copy is being deleted"
		case Anchored:
			v.Outcome = OutcomeAnchored
		case Stranded:
			v.Outcome = OutcomeStranded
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
		} else if chosen[s.Name] {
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
