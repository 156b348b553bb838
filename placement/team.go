package placement

import "slices"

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
