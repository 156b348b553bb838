package claim

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/promotion"
	"github.com/axle-hub/axle/hub/revision"
	"github.com/axle-hub/axle/internal/xr"
)

// target is what every copy should come to run.
type target struct {
	template xr.Template
	change   string
	// composition is "" while none matches. Revision is the one that a new copy starts on, if any.
	composition, revision string
	// pinned is whether the claim, and not its Environment, chose the revision.
	pinned bool
	// instead is the revision for a new claim, where the Environment's current one has been undone.
	instead string
}

func (p *pass) policy() *fleetv1alpha1.RolloutPolicy {
	if p.env == nil {
		return nil
	}
	return p.env.Spec.Rollout
}

func (p *pass) chooseTarget(ctx context.Context) error {
	t := &p.target
	var err error
	if t.template, err = p.kind.Shared(p.claim, p.env); err != nil {
		return err
	}
	if err := p.chooseComposition(ctx); err != nil {
		return err
	}
	if t.composition != "" {
		t.template.SetComposition(t.composition)
		if p.policy() == nil {
			err = p.followRevisions(ctx)
		} else {
			err = p.pinRevision(ctx)
		}
	}
	t.change = t.template.ID()
	return err
}

func (p *pass) chooseComposition(ctx context.Context) error {
	if primary := p.primaryCopy(); primary != nil && primary.composition != "" &&
		p.xrd.Spec.EnforcedCompositionRef == nil && text(p.claim, "spec", "compositionRef", "name") == "" {
		p.target.composition = primary.composition
		return nil
	}
	var all apiextensionsv1.CompositionList
	if text(p.claim, "spec", "compositionRef", "name") == "" {
		if err := p.h.Client.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
			return fmt.Errorf("list Compositions: %w", err)
		}
	}
	name, err := xr.SelectComposition(p.xrd, p.claim, all.Items)
	if err != nil && p.policy() != nil {
		return waitf("%v", err)
	}
	// Without a match the composite is made all the same, as in Crossplane, and reports that itself.
	p.target.composition = name
	return nil
}

// followRevisions leaves the revision to the composites, and only spares a new one the write.
func (p *pass) followRevisions(ctx context.Context) error {
	t := &p.target
	if t.revision = t.template.Revision(); t.revision != "" {
		return nil
	}
	if primary := p.primaryCopy(); primary != nil {
		if primary.composition == t.composition {
			t.revision = primary.revision
		}
		return nil
	}
	current, err := revision.Current(ctx, p.h.Client, t.composition, xr.RevisionSelector(p.claim))
	if current != nil {
		t.revision = current.Name
	}
	return err
}

// pinRevision holds the copies on a revision that has entered the Environment.
func (p *pass) pinRevision(ctx context.Context) error {
	t := &p.target
	ledger, err := promotion.Read(p.env)
	if err != nil {
		return err
	}
	entry, known := ledger[t.composition]
	if !known {
		return waitf("Environment %s has no revision of Composition %s yet", p.env.Name, t.composition)
	}

	manual, selector, primary := p.kind.Manual(p.claim), xr.RevisionSelector(p.claim), p.primaryCopy()
	t.pinned = manual || len(selector) > 0
	switch {
	case t.template.Revision() != "":
		t.revision, err = t.template.Revision(), p.checkAdmitted(ctx, entry, t.template.Revision())
	case manual && primary != nil && primary.composition == t.composition && primary.revision != "":
		t.revision = primary.revision
	case len(selector) > 0:
		t.revision, err = p.newestAdmitted(ctx, entry, selector)
	default:
		t.revision = entry.Current
		var undone bool
		if undone, err = p.currentUndone(ctx, entry); undone && manual {
			t.revision = entry.Good
		} else if undone {
			t.instead = entry.Good
		}
	}
	t.template.Pin(t.revision)
	return err
}

// currentUndone reports whether the Environment has undone its current revision, and has an earlier one.
func (p *pass) currentUndone(ctx context.Context, entry promotion.Entry) (bool, error) {
	if entry.Good == "" {
		return false, nil
	}
	state := promotion.Reported(p.env, p.target.composition, entry.Current).State
	// A claim's first copies are never undone, so a revision in doubt is not taken on the cache's word.
	if len(p.copies) == 0 && state != fleetv1alpha1.RevisionHealthy && state != fleetv1alpha1.RevisionUndone {
		live := &fleetv1alpha1.Environment{}
		if err := p.h.Reader.Get(ctx, client.ObjectKeyFromObject(p.env), live); err != nil {
			return false, fmt.Errorf("get Environment %s: %w", p.env.Name, err)
		}
		state = promotion.Reported(live, p.target.composition, entry.Current).State
	}
	return state == fleetv1alpha1.RevisionUndone, nil
}

func (p *pass) admits(entry promotion.Entry, r *apiextensionsv1.CompositionRevision) bool {
	policy := p.policy()
	if policy.After == "" && policy.Approval != fleetv1alpha1.ApprovalManual {
		return true
	}
	primary := p.primaryCopy()
	return primary != nil && primary.revision == r.Name ||
		revision.BelongsTo(r, p.target.composition) && entry.Admitted(r)
}

// checkAdmitted keeps a claim from walking past the gates by naming a revision itself.
func (p *pass) checkAdmitted(ctx context.Context, entry promotion.Entry, name string) error {
	r := &apiextensionsv1.CompositionRevision{}
	if err := p.h.Client.Get(ctx, client.ObjectKey{Name: name}, r, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("get CompositionRevision %s: %w", name, err)
	} else if err != nil {
		return waitf("CompositionRevision %s does not exist", name)
	}
	if !p.admits(entry, r) {
		return stallf(reasonNotPromoted, "CompositionRevision %s has not entered Environment %s, which runs %s", name, p.env.Name, entry.Current)
	}
	return nil
}

func (p *pass) newestAdmitted(ctx context.Context, entry promotion.Entry, selector labels.Set) (string, error) {
	var all apiextensionsv1.CompositionRevisionList
	if err := p.h.Client.List(ctx, &all, client.MatchingLabels(selector), client.UnsafeDisableDeepCopy); err != nil {
		return "", fmt.Errorf("list CompositionRevisions: %w", err)
	}
	var newest *apiextensionsv1.CompositionRevision
	for i := range all.Items {
		r := &all.Items[i]
		if revision.BelongsTo(r, p.target.composition) && p.admits(entry, r) && (newest == nil || r.Spec.Revision > newest.Spec.Revision) {
			newest = r
		}
	}
	if newest == nil {
		return "", waitf("no revision of Composition %s with the labels %s has entered Environment %s", p.target.composition, selector, p.env.Name)
	}
	return newest.Name, nil
}
