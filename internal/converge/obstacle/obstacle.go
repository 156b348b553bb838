// Package obstacle finds the fields that stand in the way of a manifest. An apply keeps what others have
// set and what the server has defaulted, and the result may be invalid: a probe with two handlers, or two
// ports of one name. Only the server knows each kind's rules, so it is asked, in dry runs.
// Start with Find.
package obstacle

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"sort"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/compare"
)

// maxTries bounds the dry runs of one search. An obstacle takes two or three.
const maxTries = 200

// Fault is one complaint of validation about a resource.
type Fault struct {
	Type  metav1.CauseType
	Field string
}

var indexes = regexp.MustCompile(`\[\d+\]`)

// like disregards the indexes of list items, which move as others are removed.
func (f Fault) like(other Fault) bool {
	return f.Type == other.Type && indexes.ReplaceAllString(f.Field, "") == indexes.ReplaceAllString(other.Field, "")
}

// Faults returns what validation found. It returns nothing for the refusal of a policy, which is not
// to be worked around.
func Faults(err error) []Fault {
	status := cluster.StatusOf(err)
	if status.Code == http.StatusInternalServerError && strings.HasPrefix(status.Message, "duplicate nodePort") {
		// A Service's ports are allocated before it is validated, and only the message names that failure.
		return []Fault{{metav1.CauseTypeFieldValueDuplicate, "spec.ports"}}
	}
	if status.Reason != metav1.StatusReasonInvalid {
		return nil
	}
	var faults []Fault
	for _, c := range status.Details.Causes {
		if c.Type != "" {
			faults = append(faults, Fault{c.Type, c.Field})
		}
	}
	return faults
}

// Result is the end of a search.
type Result struct {
	// Obstacles are the extras to remove. None of them can stay.
	Obstacles []field.Path
	// Refusal is what the server says even without them, or nil.
	Refusal error
}

// Find searches among the extras of a merged resource. Try returns the server's answer to that resource
// without some of them. The error is a try that failed, as opposed to one that was refused.
func Find(extras []compare.Extra, try func(removed []field.Path) error) (Result, error) {
	s := search{try: try, answers: map[string]error{}}
	var removed []field.Path
	var lasting []Fault
	for s.err == nil {
		faults := s.faults(removed)
		i := slices.IndexFunc(faults, func(f Fault) bool { return !slices.ContainsFunc(lasting, f.like) })
		if i < 0 {
			break
		}
		fault := faults[i]
		found := fewest(removed, suspects(extras, removed, fault), func(paths []field.Path) bool {
			return count(s.faults(paths), fault) < count(faults, fault)
		})
		if len(found) == 0 {
			lasting = append(lasting, fault)
		}
		removed = s.narrow(removed, found)
	}
	if !within(s.faults(removed), s.faults(nil)) {
		removed = nil // One fault has only hidden another.
	}
	// What was removed for one fault may have become harmless with the cure of a later one.
	for i := len(removed) - 2; i >= 0; i-- {
		if fewer := slices.Delete(slices.Clone(removed), i, i+1); within(s.faults(fewer), s.faults(removed)) {
			removed = fewer
		}
	}
	result := Result{removed, s.answer(removed)}
	if errors.Is(s.err, errTooMany) {
		return Result{Refusal: s.answers[key(nil)]}, nil
	}
	return result, s.err
}

var errTooMany = errors.New("too many tries")

type search struct {
	try     func([]field.Path) error
	answers map[string]error
	// err ends the search, and is every later answer.
	err error
}

func key(paths []field.Path) string { return fmt.Sprintf("%q", paths) }

func (s *search) answer(removed []field.Path) error {
	answer, known := s.answers[key(removed)]
	if known || s.err != nil {
		return cmp.Or(s.err, answer)
	}
	if len(s.answers) == maxTries {
		s.err = errTooMany
		return s.err
	}
	answer = s.try(removed)
	if refused := apierrors.IsInvalid(answer) || apierrors.IsForbidden(answer) || apierrors.IsBadRequest(answer); !refused && Faults(answer) == nil {
		s.err = answer
	}
	s.answers[key(removed)] = answer
	return answer
}

func (s *search) faults(removed []field.Path) []Fault { return Faults(s.answer(removed)) }

// narrow adds the found extras to removed: of each, only those parts that have the same effect.
func (s *search) narrow(removed []field.Path, found []compare.Extra) []field.Path {
	goal := s.faults(with(removed, found))
	for len(found) > 0 {
		extra, rest := found[0], found[1:]
		parts := fewest(with(removed, rest), extra.Parts, func(paths []field.Path) bool { return within(s.faults(paths), goal) })
		if found = slices.Concat(parts, rest); len(parts) == 0 {
			removed = append(slices.Clip(removed), extra.Path)
		}
	}
	return removed
}

// fewest returns candidates that help when they are removed too, and of which none can be spared, or
// nothing. It prefers early ones, and tries late ones only if it must: removing those may be a fault itself.
func fewest(removed []field.Path, candidates []compare.Extra, helps func([]field.Path) bool) (found []compare.Extra) {
	for len(found) == 0 || !helps(with(removed, found)) {
		first := func(n int) bool { return helps(with(with(removed, found), candidates[:n])) }
		few, enough := 0, min(1, len(candidates))
		for enough > few && !first(enough) {
			few, enough = enough, min(2*enough, len(candidates))
		}
		if enough == few {
			return nil
		}
		last := few + sort.Search(enough-few-1, func(i int) bool { return first(few + i + 1) })
		found, candidates = append(found, candidates[last]), candidates[:last]
	}
	return found
}

// suspects returns the extras that may be removed for a fault, the nearest to it first.
func suspects(extras []compare.Extra, removed []field.Path, fault Fault) []compare.Extra {
	if fault.Type == metav1.CauseTypeTooLong {
		return nil // Others' data is not given up to make room.
	}
	at, _ := field.Parse(fault.Field) // A fault of the whole resource has no path.
	inMetadata := len(at) > 0 && at[0] == "metadata"
	extras = slices.DeleteFunc(slices.Clone(extras), func(e compare.Extra) bool {
		if slices.ContainsFunc(removed, func(path field.Path) bool { return slices.Equal(path, e.Path) }) {
			return true
		}
		// Labels, owners and finalizers tie a resource to others, and an annotation may be a lock.
		return e.Path[0] == "status" || e.Path[0] == "metadata" && (!inMetadata || len(e.Path) < 2 || e.Path[1] != "annotations")
	})
	nearness := func(e compare.Extra) (steps int) {
		for steps < min(len(at), len(e.Path)) && at[steps] == e.Path[steps] {
			steps++
		}
		return steps
	}
	slices.SortStableFunc(extras, func(a, b compare.Extra) int {
		return cmp.Or(nearness(b)-nearness(a), len(a.Path)-len(b.Path))
	})
	return extras
}

func with(paths []field.Path, extras []compare.Extra) []field.Path {
	paths = slices.Clone(paths)
	for _, e := range extras {
		paths = append(paths, e.Path)
	}
	return paths
}

func count(faults []Fault, like Fault) (n int) {
	for _, f := range faults {
		if f.like(like) {
			n++
		}
	}
	return n
}

// within reports whether faults has none that others lacks.
func within(faults, others []Fault) bool {
	return !slices.ContainsFunc(faults, func(f Fault) bool { return count(faults, f) > count(others, f) })
}
