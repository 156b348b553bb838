package placement

import (
	"cmp"
	"hash/fnv"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// scoreRange bounds a score: from 0 up to it, or as far below 0 on a spoke that prefers no copy.
const scoreRange = 1_000_000

// score is a rendezvous hash. Each claim ranks the spokes in an order of its own, so claims spread
// evenly, a new spoke is first for its share of them, and no spoke's rank depends on the others.
func (q *Request) score(s *Spoke) int {
	h := fnv.New64a()
	_, _ = h.Write([]byte(q.Claim + "\x00" + s.Name))
	// FNV alone ranks names that differ only at the end alike for every claim.
	x := h.Sum64()
	x = (x ^ x>>32) * 0x9e3779b97f4a7c15
	x = (x ^ x>>29) * 0x9e3779b97f4a7c15
	score := int((x >> 32) % scoreRange)
	if s.untolerated(corev1.TaintEffectPreferNoSchedule, q.Rules.tolerations) != nil {
		score -= scoreRange
	}
	return score
}

type candidate struct {
	spoke    *Spoke
	recorded bool
	score    int
	// peers is how many copies its spreadBy value would have before this one.
	peers int
}

// choose returns the best n spokes, best first. Taken counts the copies for each spreadBy value.
func (q *Request) choose(eligible iter.Seq[*Spoke], n int, taken map[string]int) []string {
	recorded := sets.New(q.Recorded...)
	// Only the best n for each spreadBy value can be chosen. Dropping the others as they come keeps
	// the work linear in the number of spokes.
	best := func(among []candidate) []candidate {
		slices.SortFunc(among, compareCandidates)
		return among[:min(n, len(among))]
	}
	domains := map[string][]candidate{}
	for s := range eligible {
		domain := s.Labels[q.Rules.spreadBy]
		among := append(domains[domain], candidate{spoke: s, recorded: recorded.Has(s.Name), score: q.score(s)})
		if len(among) > 2*n {
			among = best(among)
		}
		domains[domain] = among
	}
	var candidates []candidate
	for domain, among := range domains {
		for i, c := range best(among) {
			c.peers = taken[domain] + i
			candidates = append(candidates, c)
		}
	}
	var names []string
	for _, c := range best(candidates) {
		names = append(names, c.spoke.Name)
	}
	return names
}

func compareCandidates(a, b candidate) int {
	switch {
	case a.recorded != b.recorded:
		return trueFirst(a.recorded, b.recorded)
	case a.peers != b.peers:
		return a.peers - b.peers
	case a.score != b.score:
		return b.score - a.score
	default:
		return cmp.Compare(a.spoke.Name, b.spoke.Name)
	}
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}
