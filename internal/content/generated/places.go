package generated

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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
func (r *renderer[R]) locate(t *attempt[R]) {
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
func (r *renderer[R]) probe(t *attempt[R], varied int, output fields) []string {
	other, err := r.renderOnce(func(so *attempt[R], c call) value {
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

// minSearchLength is the shortest text that is searched for. A shorter one could be in a field by accident.
const minSearchLength = 8

// fields holds the scalar values of resources, by a name that survives edits elsewhere in the resource. A list item
// is identified by its name field, and the items that have none share one entry.
type fields map[string][]string

// fieldsOf indexes resources, which are JSON. namespace is the default for those that state none.
func fieldsOf(resources [][]byte, namespace string) fields {
	all := fields{}
	for _, text := range resources {
		u := &unstructured.Unstructured{}
		_ = json.Unmarshal(text, &u.Object) // It was encoded from such a map.
		id := fmt.Sprintf("%s %s/%s ", u.GroupVersionKind().GroupKind(), cmp.Or(u.GetNamespace(), namespace), u.GetName())
		for _, key := range slices.Sorted(maps.Keys(u.Object)) {
			if key == "stringData" { // The API server moves it.
				all.add(id+"data", u.Object[key])
			} else {
				all.add(id+key, u.Object[key])
			}
		}
	}
	return all
}

func (f fields) add(name string, content any) {
	switch content := content.(type) {
	case map[string]any:
		for key, child := range content {
			f.add(name+"."+key, child)
		}
	case []any:
		for _, item := range content {
			object, _ := item.(map[string]any)
			key, _ := object["name"].(string)
			f.add(name+"["+key+"]", item)
		}
	default:
		f[name] = append(f[name], fmt.Sprint(content))
	}
}

// decoded returns the same fields with their base64 decodings added, up to two layers deep.
func (f fields) decoded() fields {
	all := make(fields, len(f))
	for name, texts := range f {
		for _, text := range texts {
			for layer := 0; layer < 3 && len(text) >= minSearchLength; layer++ {
				all[name] = append(all[name], text)
				inner, err := base64.StdEncoding.DecodeString(text)
				if text = string(inner); err != nil {
					break
				}
			}
		}
	}
	return all
}

// placesContaining returns the places that contain a text. Each match gives two: the field, and the field with the
// start of the line, which tells the entries of a file apart.
func (f fields) placesContaining(text string) (places []string) {
	if len(text) < minSearchLength {
		return nil
	}
	for name, contents := range f {
		for _, content := range contents {
			if before, _, found := strings.Cut(content, text); found {
				places = append(places, digest([]byte(name)), digest([]byte(name+"\n"+before[strings.LastIndexByte(before, '\n')+1:])))
			}
		}
	}
	return places
}

// placesDiffering returns the places of the fields that have another value in other.
func (f fields) placesDiffering(other fields) (places []string) {
	for name, contents := range f {
		if !slices.Equal(contents, other[name]) {
			places = append(places, digest([]byte(name)))
		}
	}
	return places
}
