package claim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/inuse"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/revisions"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// removeCopies deletes the copies that have left their spokes.
func (p *pass) removeCopies(ctx context.Context) error {
	if len(p.decision.Remove) == 0 {
		return nil
	}
	var leaving []*replica
	for _, spoke := range p.decision.Remove {
		leaving = append(leaving, p.on(spoke))
	}
	deleted, err := p.deleteCopies(ctx, leaving, deletion.Moved)
	if err != nil {
		return err
	}
	spokes := p.decision.Remove[:deleted]
	revisions.Removed.Count(p.environmentName(), deleted)
	p.event(corev1.EventTypeNormal, "CopyRemoved", "removed from %s: spoke %s %s", listSpokes(spokes), spokes[0], p.decision.Standings[spokes[0]].Reason)
	return nil
}

// deleteCopies deletes as many of the copies as one pass may. Each composite then deletes what it
// composed, in order, so the garbage collector is given no part in it. The cause tells it what may
// become of its data.
func (p *pass) deleteCopies(ctx context.Context, copies []*replica, cause deletion.Cause) (int, error) {
	if len(copies) > writesPerPass {
		copies = copies[:writesPerPass]
		p.recheckIn(time.Millisecond)
	}
	for _, r := range copies {
		err := p.usages.Check(ctx, lineage.To(p.kind.Claim, p.claim).ID(), p.kind.Composite.GroupKind(), r.item)
		if errors.Is(err, inuse.ErrInUse) {
			return 0, waitf("%v", err)
		} else if err != nil {
			return 0, err
		}
	}
	var group errgroup.Group
	group.SetLimit(writesAtOnce)
	for _, r := range copies {
		group.Go(func() error {
			if err := p.h.Causes.Delete(ctx, r.item, cause, xr.FieldManager); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("delete %s %s: %w", p.kind.Composite.Kind, r.name, err)
			}
			r.deleting = true
			return nil
		})
	}
	return len(copies), group.Wait()
}

// withdraw deletes a deleted claim's composites, and reports whether it has let the claim go. It
// needs nothing from the claim's Environment or Composition, so a broken one does not hold it up.
func (p *pass) withdraw(ctx context.Context) (gone bool, err error) {
	if !controllerutil.ContainsFinalizer(p.claim, keys.FinalizerClaim) {
		return true, nil
	}
	if done, err := p.deleteAll(ctx); !done {
		return false, err
	}
	if slices.ContainsFunc(slices.Concat(p.copies, p.strays), func(r *replica) bool { return r.deleting }) && p.foreground() {
		return false, nil
	}
	if err := p.unpublish(ctx); err != nil {
		return false, err
	}
	next := p.claim.DeepCopy()
	controllerutil.RemoveFinalizer(next, keys.FinalizerClaim)
	if _, err := p.update(ctx, next); client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("release the claim: %w", err)
	}
	return true, nil
}

// deleteAll reports whether every composite of the claim has been deleted by now, or is to be left. One
// that is left keeps its claimRef, so the fence holds it, and a claim of the same name takes it back.
func (p *pass) deleteAll(ctx context.Context) (done bool, err error) {
	alive := slices.DeleteFunc(slices.Concat(p.copies, p.strays), func(r *replica) bool { return r.deleting })
	if len(alive) > 0 {
		cause, err := p.cause(ctx, alive)
		if err != nil || deletion.Decide(deletion.Facts{Cause: cause}) == deletion.Left {
			return err == nil, err
		}
		if deleted, err := p.deleteCopies(ctx, alive, cause); err != nil || deleted < len(alive) {
			return false, err
		}
	}
	err = p.checkUnsure(ctx)
	return err == nil, err
}

// cause says why the claim is being deleted.
func (p *pass) cause(ctx context.Context, copies []*replica) (deletion.Cause, error) {
	var data []*unstructured.Unstructured
	for i := 0; i < min(len(copies), writesPerPass) && len(data) == 0; i++ {
		var err error
		if data, err = p.h.Causes.Below(ctx, copies[i].item.Unstructured()); err != nil {
			return "", err
		}
	}
	return p.h.Causes.Of(ctx, p.kind.Claim, p.claim, len(data) > 0)
}

func (p *pass) foreground() bool {
	policy := apiextensionsv1.CompositeDeletePolicy(text(p.claim, "spec", "compositeDeletePolicy"))
	return policy == apiextensionsv1.CompositeDeleteForeground ||
		policy == "" && p.xrd.Spec.DefaultCompositeDeletePolicy == apiextensionsv1.CompositeDeleteForeground
}

// checkUnsure makes sure that no composite whose creation went unanswered outlives the claim.
func (p *pass) checkUnsure(ctx context.Context) error {
	for _, name := range p.memo.unsure {
		if p.memo.replicas[name] != nil {
			continue
		}
		live, err := p.h.Store.Live(ctx, p.kind.Composite, types.NamespacedName{Name: name})
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("look for %s %s: %w", p.kind.Composite.Kind, name, err)
		}
		if err == nil && xr.Binds(p.claim, live) {
			return errStale
		}
	}
	p.memo.unsure = nil
	return nil
}
