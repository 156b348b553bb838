package claim

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/composition/claimtree"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/placement"
)

const maxOutcome = 256

// identifyChange decides which change the rollout is about: the latest in the history, or a new one.
func (p *pass) identifyChange(ctx context.Context, r *rollout) error {
	latest, template := r.history.Latest(), p.target.change
	if latest.ID != "" && p.claim.GetAnnotations()[fleetv1alpha1.AnnotationUndo] == latest.ID {
		if err := p.findWithdrawn(ctx, r); err != nil || len(r.withdrawn) > 0 {
			r.Change = latest.ID
			return err
		}
	}
	same := xr.TemplateID(latest.ID) == template
	repinned, err := p.repinned(ctx, r, latest)
	if err != nil || same && !repinned {
		r.Change = latest.ID
		return err
	}
	r.Change = template
	if same || slices.ContainsFunc(r.members, func(m member) bool { return m.record.Change == template && len(m.outdated) > 0 }) {
		r.Change = r.history.RepinnedID(template)
	}
	return p.beginChange(ctx, r)
}

// repinned reports whether a Pin has a new answer that the latest change did not give, or try. Copies
// that the change has yet to reach do not count, since they get whatever is the answer by then.
func (p *pass) repinned(ctx context.Context, r *rollout, latest xr.Change) (bool, error) {
	attempt := xr.Attempt(latest.ID, p.claim, p.env)
	for _, m := range r.members {
		if len(m.outdated) > 0 && (m.record.Change == latest.ID || latest.Outcome == xr.OutcomeComplete) {
			return true, nil
		}
		if undone := m.record.Undone; undone != nil && undone.Attempt == attempt {
			if _, outdated, err := p.renew(ctx, undone.Pins); err != nil || len(outdated) > 0 {
				return true, err
			}
		}
	}
	return false, nil
}

// findWithdrawn finds what a person has undone, and the claim or its surroundings still ask for. No
// later change goes ahead while there is any, or an unrelated edit would bring it back.
func (p *pass) findWithdrawn(ctx context.Context, r *rollout) error {
	undone := r.history.Latest().ID
	good := p.lastGood(r.members, undone)
	differences, err := p.differences(ctx, good, p.target.template)
	if err != nil {
		return err
	}
	if r.history.Withdrawn == nil && xr.TemplateID(undone) == p.target.change {
		r.history.Withdraw(differences)
	} else if i := slices.IndexFunc(r.members, func(m member) bool { return m.record.Change == undone }); r.history.Withdrawn == nil && i >= 0 {
		// Another edit came before the hub saw the request, and only the copies know what was meant.
		meant, err := p.differences(ctx, good, *p.snapshot(r.members[i].replica, r.members[i].record.Fields))
		if err != nil {
			return err
		}
		r.history.Withdraw(meant)
	}
	r.withdrawn = r.history.BroughtBack(differences)
	return nil
}

func (p *pass) beginChange(ctx context.Context, r *rollout) error {
	good := p.lastGood(r.members, r.Change)
	differences, err := p.differences(ctx, good, p.target.template)
	if err != nil {
		return err
	}
	next := xr.Change{ID: r.Change, Revision: p.target.revision, Started: p.second()}
	if next.Commit, next.Author = r.history.Origin(p.edited(ctx, differences)); next.ID == r.history.Latest().ID {
		next.Commit, next.Author = r.history.Latest().Commit, r.history.Latest().Author
	}
	// What a claim ran before it had a history is taken to be worth going back to.
	r.history.Proven = r.history.Proven || len(r.history.Changes) == 0 && len(r.members) > 0 ||
		slices.ContainsFunc(r.members, func(m member) bool { return m.healthy() })
	r.history.Begin(next, differences, slices.ContainsFunc(r.members, func(m member) bool { return m.record.OnTrial() && !m.healthy() }))
	return nil
}

// edited returns the resources whose edits made the differences. One that cannot be read names no commit.
func (p *pass) edited(ctx context.Context, differences []xr.Difference) (edited []metav1.Object) {
	if len(differences) == 0 || slices.ContainsFunc(differences, xr.Difference.OfClaim) {
		edited = append(edited, p.claim)
	}
	for _, d := range slices.CompactFunc(slices.Clone(differences), func(a, b xr.Difference) bool { return a.String() == b.String() }) {
		switch d.Part {
		case xr.PartSpec, xr.PartMetadata:
		case xr.PartEnvironment:
			edited = append(edited, p.env)
		case xr.PartConfig:
			found, _ := p.configs.Selected(ctx, fleetv1alpha1.Pin{Name: d.Name})
			for _, config := range found {
				edited = append(edited, config)
			}
		case xr.PartRevision, xr.PartNestedRevision:
			name, revision := p.target.revision, &apiextensionsv1.CompositionRevision{}
			if d.Part == xr.PartNestedRevision {
				name = p.revisions.Ledger[d.Name].Current
			}
			if p.h.Client.Get(ctx, client.ObjectKey{Name: name}, revision, client.UnsafeDisableDeepCopy) == nil {
				edited = append(edited, revision)
			}
		}
	}
	return edited
}

// noteOutcome brings the history up to date with the rollout's step.
func (p *pass) noteOutcome(ctx context.Context, r *rollout) error {
	if r.undone() {
		r.history.Finish(xr.OutcomeUndone, claimtree.Clip(r.stopped, maxOutcome), p.second())
		return nil
	}
	if r.history.Latest().Outcome == xr.OutcomeUndone { // This is a retry.
		if err := p.beginChange(ctx, r); err != nil {
			return err
		}
	}
	if r.step.Phase == fleetv1alpha1.RolloutComplete && len(p.decision.Add) == 0 &&
		slices.ContainsFunc(r.Members, func(m placement.Member) bool { return m.Healthy }) &&
		!slices.ContainsFunc(r.Members, func(m placement.Member) bool { return !m.Healthy && !m.WasDown }) {
		r.history.Finish(xr.OutcomeComplete, "", p.second())
	}
	return nil
}

func (p *pass) second() time.Time { return p.now.UTC().Truncate(time.Second) }

// storeHistory puts the history on the claim. A request to undo an earlier change is used up, or that
// change could never be made again.
func (r *rollout) storeHistory(claim *unstructured.Unstructured) error {
	stored, err := json.Marshal(r.history)
	if err != nil {
		return fmt.Errorf("encode the claim's history: %w", err)
	}
	before := xr.ReadHistory(claim)
	if last := before.Latest(); last.Number != r.history.Latest().Number && last.ID == claim.GetAnnotations()[fleetv1alpha1.AnnotationUndo] {
		unstructured.RemoveNestedField(claim.Object, "metadata", "annotations", fleetv1alpha1.AnnotationUndo)
	}
	annotate(claim, xr.AnnotationHistory, string(stored))
	return nil
}

// heldBy says what keeps later changes back after an undo on request, or "".
func (r *rollout) heldBy() string {
	places := xr.Describe(r.withdrawn)
	if len(places) == 0 {
		return ""
	}
	return "; no later change goes ahead until `axle rollout retry`, or a new value for what was undone in " +
		claimtree.Clip(strings.Join(places, ", "), maxOutcome)
}
