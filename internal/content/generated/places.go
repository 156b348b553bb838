package generated

import (
	"bytes"
	"slices"
)

// unusedPlace is the place of a result that the chart does not use, as in `.Values.password | default (randAlphaNum 16)`.
const unusedPlace = "-"

// Locating a value that cannot be found by its text takes an extra render, a probe. These bound the probes for one
// chart.
const (
	maxProbes      = 32
	maxProbedBytes = 16 << 20
)

// locate sets the Places of each of an attempt's values.
func (r *renderer) locate(t *attempt) {
	output := fieldsOf(t.encoded, r.namespace)
	searched := output.decoded()
	probes := min(maxProbes, maxProbedBytes/max(t.size, 1))
	for i := range t.values {
		var places []string
		for _, text := range t.values[i].texts() {
			places = append(places, searched.placesContaining(text)...)
		}
		if len(places) == 0 && probes > 0 {
			places, probes = r.probe(t, i, output), probes-1
		}
		slices.Sort(places)
		t.values[i].Places = slices.Compact(places)
	}
}

// probe finds the places of a value that the chart hashes or rewrites. It renders again with only that value
// changed, and returns the fields that differ.
func (r *renderer) probe(t *attempt, varied int, output fields) []string {
	other, err := r.renderOnce(func(so *attempt, c call) value {
		i := len(so.values)
		if i >= len(t.values) || t.values[i].Call != c.digest {
			return c.invoke()
		}
		v := t.values[i]
		// A short value may come up again, and some calls have only one result.
		for tries := 0; i == varied && tries < 64 && bytes.Equal(v.Result, t.values[i].Result); tries++ {
			v = c.invoke()
		}
		return v
	})
	if err != nil {
		return nil
	}
	if places := output.placesDiffering(fieldsOf(other.encoded, r.namespace)); len(places) > 0 {
		return places
	}
	return []string{unusedPlace}
}

// matcher returns a function that reports whether a stored value belongs to a call, both by index. It does if no
// other call shares more places with it. A stored value that shares no place with any call may go to a call if the
// places of either are unknown.
func matcher(stored, calls []value) func(stored, call int) bool {
	at := map[string][]int{}
	for i, c := range calls {
		for _, place := range c.Places {
			at[c.Function+place] = append(at[c.Function+place], i)
		}
	}
	most := make([]int, len(stored))
	for i, v := range stored {
		shared := map[int]int{}
		for _, place := range v.Places {
			for _, c := range at[v.Function+place] {
				shared[c]++
				most[i] = max(most[i], shared[c])
			}
		}
	}
	return func(s, c int) bool {
		if most[s] == 0 {
			return len(stored[s].Places) == 0 || len(calls[c].Places) == 0
		}
		shared := 0
		for _, place := range stored[s].Places {
			if _, found := slices.BinarySearch(calls[c].Places, place); found {
				shared++
			}
		}
		return shared == most[s]
	}
}
