// Package revisions answers which revision of a Composition or an EnvironmentConfig a composite gets.
//
// Start reading at ledger.go: the rollout controller records on each Environment which revisions have
// entered it. The claim and composite controllers choose among those in gates.go, which also finds
// the newest where there is no rollout policy. configs.go is the same for EnvironmentConfigs, and
// metrics.go counts the steps of rollouts and placement.
package revisions

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
)

// AnnotationLedger holds the Ledger of an Environment that has a rollout policy.
const AnnotationLedger = keys.StatePrefix + "revisions"

// maxEarlier bounds Entry.Earlier.
const maxEarlier = 5

// A Ledger has an entry for each Composition, which is cluster-scoped, by name. It is stored state.
type Ledger map[string]Entry

// Entry says which revisions of one Composition have entered an Environment.
type Entry struct {
	// Current is the revision that claims get.
	Current string `json:"current"`
	// Good is the last one before it that was not undone.
	Good string `json:"good,omitempty"`
	// Earlier are the last few that came before Current.
	Earlier []string `json:"earlier,omitempty"`
	// Baseline is the number of the revision that the Environment started from. The revisions up to it
	// count as admitted, though they passed no gate.
	Baseline int64 `json:"baseline"`
	// Trial is since when Current has been on its way through the claims, or undone by one. It is zero otherwise.
	Trial time.Time `json:"trial,omitzero"`
	// Undone is whether a claim has gone back from Current.
	Undone bool `json:"undone,omitempty"`
}

// ReadLedger returns the Environment's ledger.
func ReadLedger(env *fleetv1alpha1.Environment) (Ledger, error) {
	ledger := Ledger{}
	if stored := env.Annotations[AnnotationLedger]; stored != "" {
		if err := json.Unmarshal([]byte(stored), &ledger); err != nil {
			return nil, fmt.Errorf("read the annotation %s of Environment %s: %w", AnnotationLedger, env.Name, err)
		}
	}
	return ledger, nil
}

// Admit returns the entry with a new current revision, which is on trial.
func (e Entry) Admit(revision string, now time.Time) Entry {
	if !e.Undone {
		e.Good = e.Current
	}
	earlier := append(slices.Clone(e.Earlier), e.Current)
	e.Current, e.Earlier = revision, earlier[max(len(earlier)-maxEarlier, 0):]
	e.Trial, e.Undone = now.UTC(), false
	return e
}

// WithHealth returns the entry given whether any claim has undone the current revision, and whether
// that is still on its way through any.
func (e Entry) WithHealth(undone, rollingOut bool, now time.Time) Entry {
	switch e.Undone = undone; {
	case undone && e.Trial.IsZero():
		e.Trial = now.UTC()
	case !undone && !rollingOut:
		e.Trial = time.Time{}
	}
	return e
}
