package claim

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/revisions"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// target is what every copy should come to run.
type target struct {
	template xr.Template
	// change is the template's ID.
	change string
	// composition is "" while none matches. Revision is the one that a new copy starts on, if any.
	composition, revision string
	// pinned is whether the claim, and not its Environment, chose the revision.
	pinned bool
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
	current, err := revisions.Current(ctx, p.h.Client, t.composition, xr.RevisionSelector(p.claim))
	if current != nil {
		t.revision = current.Name
	}
	return err
}

// pinRevision holds the copies on a revision that has entered the Environment.
func (p *pass) pinRevision(ctx context.Context) error {
	t := &p.target
	ledger, err := revisions.Read(p.env)
	if err != nil {
		return err
	}
	entry, known := ledger[t.composition]
	if !known {
		return waitf("Environment %s has no revision of Composition %s yet", p.env.Name, t.composition)
	}
	p.revisions = revisions.Revisions{Cache: p.h.Client, Policy: p.policy(), Ledger: ledger, Created: p.created()}

	manual, selector, running := p.kind.Manual(p.claim), xr.RevisionSelector(p.claim), ""
	if primary := p.primaryCopy(); primary != nil && primary.composition == t.composition {
		running = primary.revision
	}
	t.pinned = manual || len(selector) > 0
	switch {
	case t.template.Revision() != "":
		t.revision, err = t.template.Revision(), p.checkAdmitted(ctx, t.template.Revision(), running)
	case manual && running != "" && (running != entry.Current || !p.revisions.FallsBack(t.composition)):
		t.revision = running
	default:
		if t.revision, err = p.revisions.Choose(ctx, t.composition, selector, running); err == nil && t.revision == "" {
			err = waitf("no revision of Composition %s with the labels %s has entered Environment %s", t.composition, labels.Set(selector), p.env.Name)
		}
	}
	t.template.Pin(t.revision)
	return err
}

// created returns when the claim got its first copy, which may be now.
func (p *pass) created() time.Time {
	if len(p.copies) == 0 {
		return p.now.UTC()
	}
	return p.copies[0].state().Created
}

// checkAdmitted keeps a claim from walking past the gates by naming a revision itself.
func (p *pass) checkAdmitted(ctx context.Context, name, running string) error {
	r := &apiextensionsv1.CompositionRevision{}
	if err := p.h.Client.Get(ctx, client.ObjectKey{Name: name}, r, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("get CompositionRevision %s: %w", name, err)
	} else if err != nil {
		return waitf("CompositionRevision %s does not exist", name)
	}
	if !p.revisions.Admits(p.target.composition, r, running) {
		return stallf(reasonNotPromoted, "CompositionRevision %s has not entered Environment %s, which runs %s", name, p.env.Name, p.revisions.Ledger[p.target.composition].Current)
	}
	return nil
}
