package xr

import (
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/apis/names"
)

// AnnotationHistory holds the History of a claim whose Environment has a rollout policy.
const AnnotationHistory = keys.StatePrefix + "history"

// Bounds that keep a History under 16 KiB.
const (
	maxChanges = 10
	maxPlaces  = 5
	maxPlace   = 80
	// maxWithdrawn bounds the resources in Withdrawn, and the values for each.
	maxWithdrawn = 16
)

// History lists the latest changes of a claim. It is stored state.
type History struct {
	// Changes end with the one that status.rollout describes.
	Changes []Change `json:"changes"`
	// Proven is whether the claim has ever been Healthy, and so has a state that is worth going back to.
	Proven bool `json:"proven,omitempty"`
	// Withdrawn is set once a person has undone the latest change. For each resource that the change
	// altered, it has the digests of the values that stand for that change.
	Withdrawn [][]string `json:"withdrawn,omitempty"`
}

// A Change is one try at giving the copies of a claim new inputs.
type Change struct {
	// Number counts from 1, and is never used again.
	Number int `json:"number"`
	// ID is what status.rollout.change shows. A retry has the same.
	ID       string `json:"id"`
	Revision string `json:"revision,omitempty"`
	// Places names the first few things in which it differs from the last good state.
	Places []string `json:"places,omitempty"`
	// Commit and Author are empty unless a Source applied the edit.
	Commit string `json:"commit,omitempty"`
	Author string `json:"author,omitempty"`

	Started  time.Time `json:"started"`
	Finished time.Time `json:"finished,omitzero"`
	// Outcome is empty while the change is under way, and Message says why it was undone.
	Outcome Outcome `json:"outcome,omitempty"`
	Message string  `json:"message,omitempty"`

	// Suspect is set if a failure of this change is not to count against a revision: the change has no
	// new revision, or its other Differences had failed before that came. It is a digest of those.
	Suspect string `json:"suspect,omitempty"`
}

// An Outcome is how a Change ended.
type Outcome string

// Outcomes.
const (
	OutcomeComplete Outcome = "Complete"
	OutcomeUndone   Outcome = "Undone"
	// OutcomeSuperseded is that of a change that was still under way when the next came.
	OutcomeSuperseded Outcome = "Superseded"
)

// ReadHistory returns the claim's History. One that is missing or unreadable is empty.
func ReadHistory(claim metav1.Object) History { return readOrZero[History](claim, AnnotationHistory) }

// Latest returns the last Change, which is the zero one for an empty History.
func (h *History) Latest() Change {
	if len(h.Changes) == 0 {
		return Change{}
	}
	return h.Changes[len(h.Changes)-1]
}

// RepinnedID identifies the next change where the ID of its Template would not tell it from an
// earlier one, since only the revisions behind Pins are new.
func (h *History) RepinnedID(template string) string {
	return template + "-" + strconv.Itoa(h.Latest().Number+1)
}

// TemplateID returns the ID of a change's Template.
func TemplateID(change string) string {
	id, _, _ := strings.Cut(change, "-")
	return id
}

// Begin adds a change with these differences from the last good state. Failing is whether the one
// before it is being tried on a copy that is not Healthy.
func (h *History) Begin(next Change, differences []Difference, failing bool) {
	before := h.Latest()
	if before.Outcome == "" {
		h.Finish(OutcomeSuperseded, "", next.Started)
	}
	places := Describe(differences)
	for _, place := range places[:min(len(places), maxPlaces)] {
		next.Places = append(next.Places, strings.ToValidUTF8(place[:min(len(place), maxPlace)], ""))
	}
	if others := slices.DeleteFunc(slices.Clone(differences), Difference.OfRevision); len(others) > 0 {
		suspect := names.Hash(digests(others)...)
		if len(others) == len(differences) || suspect == before.Suspect && (failing || before.Outcome == OutcomeUndone) {
			next.Suspect = suspect
		}
	}
	next.Number = before.Number + 1
	h.Changes, h.Withdrawn = append(h.Changes[max(len(h.Changes)+1-maxChanges, 0):], next), nil
}

// Finish gives the latest change its outcome, unless it has that one already.
func (h *History) Finish(outcome Outcome, message string, now time.Time) {
	if n := len(h.Changes); n > 0 && h.Changes[n-1].Outcome != outcome {
		latest := &h.Changes[n-1]
		latest.Outcome, latest.Message, latest.Finished = outcome, message, now
		h.Proven = h.Proven || outcome == OutcomeComplete
	}
}

// Withdraw records what the latest change altered, once a person has undone it. Where the change replaced
// text in a resource, such as a version, only that is recorded: a fix may keep a number or a new field
// that came with it, and editing only those is no fix. Labels and annotations are recorded only if the
// spec is unchanged, since tools edit them all the time.
func (h *History) Withdraw(differences []Difference) {
	h.Withdrawn = nil
	differences = slices.SortedStableFunc(slices.Values(differences), func(a, b Difference) int { return int(a.Part - b.Part) })
	ofSpec := slices.ContainsFunc(differences, func(d Difference) bool { return d.Part == PartSpec })
	for len(differences) > 0 && len(h.Withdrawn) < maxWithdrawn {
		first, n := differences[0], 0
		for n < len(differences) && differences[n].Part == first.Part && (first.OfClaim() || differences[n].Name == first.Name) {
			n++
		}
		values := slices.Clone(differences[:n])
		if differences = differences[n:]; first.Part == PartMetadata && ofSpec {
			continue
		}
		if slices.ContainsFunc(values, func(d Difference) bool { return d.ReplacesText }) {
			values = slices.DeleteFunc(values, func(d Difference) bool { return !d.ReplacesText })
		}
		h.Withdrawn = append(h.Withdrawn, digests(values[:min(len(values), maxWithdrawn)]))
	}
}

// BroughtBack returns the differences that would bring the undone change back: the withdrawn values
// of each resource that still has all of them.
func (h *History) BroughtBack(differences []Difference) []Difference {
	asked, back := sets.New(digests(differences)...), sets.New[string]()
	for _, values := range h.Withdrawn {
		if asked.HasAll(values...) {
			back.Insert(values...)
		}
	}
	return slices.DeleteFunc(slices.Clone(differences), func(d Difference) bool { return !back.Has(d.Digest) })
}

// Origin returns the commit and author of the next change, given the resources in which it differs.
// A resource that still has the commit of a finished change has been edited by hand, so it is passed over.
func (h *History) Origin(edited []metav1.Object) (commit, author string) {
	for _, o := range edited {
		commit := o.GetAnnotations()[keys.AnnotationCommit]
		// A commit is applied one resource at a time, so it may go on from a change that is under way.
		spent := slices.ContainsFunc(h.Changes, func(c Change) bool { return c.Commit == commit && c.Outcome != "" && c.Outcome != OutcomeSuperseded })
		if commit != "" && !spent {
			return commit, o.GetAnnotations()[keys.AnnotationAuthor]
		}
	}
	return "", ""
}

func digests(differences []Difference) []string {
	all := make([]string, len(differences))
	for i, d := range differences {
		all[i] = d.Digest
	}
	return all
}
