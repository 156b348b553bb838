package claim

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/composition/claimtree"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/placement"
)

// maxOutcome bounds a message in the claim's history.
const maxOutcome = 256

// A baseline is the last good state, for a change to be compared with.
type baseline struct {
	// good is nil if the claim has none.
	good *xr.Template
	// before and after hold the old and the new content behind its outdated Pins.
	before, after xr.Inputs
}

func (b baseline) differences(kind xr.Kind, template xr.Template) []xr.Difference {
	if b.good == nil {
		return nil
	}
	b.before.Template, b.after.Template = *b.good, template
	return kind.Differences(b.before, b.after)
}

// findWithdrawn is for a claim whose latest change a person has asked to undo. It records in the history
// what that change altered, and returns the part of it that the target still has. No later change goes
// ahead while there is any, or an unrelated edit would bring it back.
func findWithdrawn(kind xr.Kind, history *xr.History, members []member, base baseline, t target) []xr.Difference {
	undone, differences := history.Latest().ID, base.differences(kind, t.template)
	switch i := slices.IndexFunc(members, func(m member) bool { return m.record.Change == undone }); {
	case history.Withdrawn != nil:
	case xr.TemplateID(undone) == t.id:
		history.Withdraw(differences)
	case i >= 0:
		// Another edit came before the hub saw the request, so only the copies know what was to be undone.
		history.Withdraw(base.differences(kind, *members[i].runningTemplate(kind, members[i].record.Fields)))
	}
	return history.BroughtBack(differences)
}

// identifyChange returns the change that the rollout is about: the latest in the history, whose present
// try is latestAttempt, or a new one.
func (r *rollout) identifyChange(latestAttempt string) (id string, isNew bool) {
	latest := r.history.Latest()
	sameTemplate := xr.TemplateID(latest.ID) == r.target.id
	// New revisions for a Pin make a new change only if the latest change neither gave nor tried them.
	// Copies that it has yet to reach do not count, since they get whatever is the latest by then.
	newRevisions := slices.ContainsFunc(r.members, func(m member) bool {
		return len(m.outdated) > 0 && (m.record.Change == latest.ID || latest.Outcome == xr.OutcomeComplete) ||
			len(m.undoneOutdated) > 0 && m.record.Undone.Attempt == latestAttempt
	})
	switch {
	case len(r.withdrawn) > 0 || sameTemplate && !newRevisions:
		return latest.ID, false
	case sameTemplate || slices.ContainsFunc(r.members, func(m member) bool { return m.record.Change == r.target.id && len(m.outdated) > 0 }):
		return r.history.RepinnedID(r.target.id), true
	default:
		return r.target.id, true
	}
}

// beginChange adds the change to the history. Edited are the resources whose edits made the differences.
func (r *rollout) beginChange(differences []xr.Difference, edited []metav1.Object) {
	next := xr.Change{ID: r.Change, Revision: r.target.revision, Started: wholeSeconds(r.Now)}
	if latest := r.history.Latest(); latest.ID == next.ID {
		next.Commit, next.Author = latest.Commit, latest.Author
	} else {
		next.Commit, next.Author = r.history.Origin(edited)
	}
	// What a claim ran before it had a history is taken to be worth going back to.
	r.history.Proven = r.history.Proven || len(r.history.Changes) == 0 && len(r.members) > 0 || slices.ContainsFunc(r.members, member.healthy)
	r.history.Begin(next, differences, slices.ContainsFunc(r.members, func(m member) bool { return m.record.OnTrial() && !m.healthy() }))
}

// recordOutcome notes in the history that the change is undone or complete. It is complete once no copy
// is left to make, one is Healthy, and any other is Healthy too or was down before.
func (r *rollout) recordOutcome(copiesToAdd bool) {
	switch {
	case r.undone():
		r.history.Finish(xr.OutcomeUndone, claimtree.Clip(r.undoReason, maxOutcome), wholeSeconds(r.Now))
	case r.step.Phase == fleetv1alpha1.RolloutComplete && !copiesToAdd &&
		slices.ContainsFunc(r.Members, func(m placement.Member) bool { return m.Healthy }) &&
		!slices.ContainsFunc(r.Members, func(m placement.Member) bool { return !m.Healthy && !m.WasDown }):
		r.history.Finish(xr.OutcomeComplete, "", wholeSeconds(r.Now))
	}
}

func wholeSeconds(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }

// storeHistory puts the history on the claim. It removes a request to undo a change that another has
// followed, or that change could never be made again.
func storeHistory(claim *unstructured.Unstructured, history xr.History) error {
	stored, err := json.Marshal(history)
	if err != nil {
		return fmt.Errorf("encode the claim's history: %w", err)
	}
	before := xr.ReadHistory(claim)
	if last := before.Latest(); last.Number != history.Latest().Number && last.ID == claim.GetAnnotations()[fleetv1alpha1.AnnotationUndo] {
		unstructured.RemoveNestedField(claim.Object, "metadata", "annotations", fleetv1alpha1.AnnotationUndo)
	}
	annotate(claim, xr.AnnotationHistory, string(stored))
	return nil
}

// describeWithdrawn returns the end of a message that says what holds later changes back, or "".
func describeWithdrawn(withdrawn []xr.Difference) string {
	if len(withdrawn) == 0 {
		return ""
	}
	return "; no later change goes ahead until `axle rollout retry`, or a new value for what was undone in " +
		claimtree.Clip(strings.Join(xr.Describe(withdrawn), ", "), maxOutcome)
}
