// Package revisions holds what the claim and rollout controllers share: the record of which
// revisions an Environment has admitted, and the count of rollout steps.
package revisions

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
)

// AnnotationLedger holds the Ledger of an Environment that has a rollout policy.
const AnnotationLedger = keys.StatePrefix + "revisions"

const remembered = 5

// Ledger has an entry for each Composition, by name. It is stored state.
type Ledger map[string]Entry

// Entry says which revisions of one Composition have entered an Environment.
type Entry struct {
	// Current is the revision that claims get.
	Current string `json:"current"`
	// Good is the last one before it that was not undone.
	Good string `json:"good,omitempty"`
	// Earlier are the last few that came before Current.
	Earlier []string `json:"earlier,omitempty"`
	// Baseline is the number of the revision that the Environment started from. None up to it met a gate.
	Baseline int64 `json:"baseline"`
	// Trial is since when Current is in doubt: it is on its way through the claims, or one has undone it.
	Trial time.Time `json:"trial,omitzero"`
	// Undone is whether one has.
	Undone bool `json:"undone,omitempty"`
}

// Read returns the Environment's ledger.
func Read(env *fleetv1alpha1.Environment) (Ledger, error) {
	ledger := Ledger{}
	if stored := env.Annotations[AnnotationLedger]; stored != "" {
		if err := json.Unmarshal([]byte(stored), &ledger); err != nil {
			return nil, fmt.Errorf("read the annotation %s of Environment %s: %w", AnnotationLedger, env.Name, err)
		}
	}
	return ledger, nil
}

// Reported returns what the Environment's status says of a revision, or nothing if another is current there.
func Reported(env *fleetv1alpha1.Environment, composition, revision string) fleetv1alpha1.RevisionStatus {
	for _, s := range env.Status.Revisions {
		if s.Composition == composition && s.Current == revision {
			return s
		}
	}
	return fleetv1alpha1.RevisionStatus{}
}

// Admit returns the entry with a new current revision, which is on trial.
func (e Entry) Admit(revision string, now time.Time) Entry {
	if !e.Undone {
		e.Good = e.Current
	}
	earlier := append(slices.Clone(e.Earlier), e.Current)
	e.Current, e.Earlier = revision, earlier[max(len(earlier)-remembered, 0):]
	e.Trial, e.Undone = now.UTC(), false
	return e
}

// Judged returns the entry after a look at the claims. Moving is whether the revision is still on its
// way through any of them.
func (e Entry) Judged(undone, moving bool, now time.Time) Entry {
	switch e.Undone = undone; {
	case undone && e.Trial.IsZero():
		e.Trial = now.UTC()
	case !undone && !moving:
		e.Trial = time.Time{}
	}
	return e
}

// Admitted reports whether the revision has passed the Environment's gates.
func (e Entry) Admitted(revision *apiextensionsv1.CompositionRevision) bool {
	return revision.Name == e.Current || revision.Spec.Revision <= e.Baseline || slices.Contains(e.Earlier, revision.Name)
}
