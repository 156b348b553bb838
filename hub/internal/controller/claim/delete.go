package claim

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/inuse"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// A deleter deletes composites. It needs nothing from a claim's Environment or Composition, so a
// broken one does not hold up a deletion.
type deleter struct {
	store   *store.Store
	causes  *removal.Causes
	usages  *inuse.Guard
	secrets *secretCopier
	// defaultPolicy is the XRD's.
	defaultPolicy apiextensionsv1.CompositeDeletePolicy
}

// finalize deletes the composites and the connection secret of a deleted claim, and then removes its finalizer.
func (d *deleter) finalize(ctx context.Context, s *snapshot, mem *memory) (released bool, recheck time.Duration, _ error) {
	if !controllerutil.ContainsFinalizer(s.claim, keys.FinalizerClaim) {
		return true, 0, nil
	}
	if done, err := d.deleteAll(ctx, s, mem); err != nil {
		return false, 0, err
	} else if !done {
		return false, continueAfter, nil
	}
	if waitsForComposites(s.claim, s.copies, d.defaultPolicy) {
		return false, 0, nil
	}
	if err := d.secrets.unpublish(ctx, s.claim); err != nil {
		return false, 0, err
	}
	next := s.claim.DeepCopy()
	controllerutil.RemoveFinalizer(next, keys.FinalizerClaim)
	if _, err := d.store.Update(ctx, next, xr.FieldManager); client.IgnoreNotFound(err) != nil {
		return false, 0, fmt.Errorf("release the claim: %w", err)
	}
	return true, 0, nil
}

// waitsForComposites reports whether the claim is deleted in the foreground, and a composite is still being deleted.
func waitsForComposites(claim *unstructured.Unstructured, copies *copySet, defaultPolicy apiextensionsv1.CompositeDeletePolicy) bool {
	policy := apiextensionsv1.CompositeDeletePolicy(field.Text(claim.Object, "spec", "compositeDeletePolicy"))
	return cmp.Or(policy, defaultPolicy) == apiextensionsv1.CompositeDeleteForeground && slices.ContainsFunc(copies.all(), (*composite).isDeleting)
}

// deleteAll deletes up to maxWrites of the claim's composites, and reports whether none is left to delete.
// An orphaned composite keeps its claimRef, so the fence still holds it, and a claim of the same name takes it back.
func (d *deleter) deleteAll(ctx context.Context, s *snapshot, mem *memory) (done bool, _ error) {
	if alive := slices.DeleteFunc(s.copies.all(), (*composite).isDeleting); len(alive) > 0 {
		batch := alive[:min(len(alive), maxWrites)]
		cause, err := d.cause(ctx, s, batch)
		if err != nil || deletion.Decide(deletion.Facts{Cause: cause}) == deletion.Left {
			return err == nil, err
		}
		if err := d.deleteComposites(ctx, s, batch, cause); err != nil || len(batch) < len(alive) {
			return false, err
		}
	}
	err := d.checkUnconfirmed(ctx, s, mem)
	return err == nil, err
}

// cause finds out why the claim is being deleted, which decides what becomes of the composites' data.
func (d *deleter) cause(ctx context.Context, s *snapshot, composites []*composite) (deletion.Cause, error) {
	holdsData := false
	for i := 0; i < len(composites) && !holdsData; i++ {
		data, err := d.causes.DataBelow(ctx, composites[i].decode())
		if err != nil {
			return "", err
		}
		holdsData = len(data) > 0
	}
	return d.causes.Of(ctx, s.kind.Claim, s.claim, holdsData)
}

// deleteComposites deletes the composites, or none of them if a Usage protects any. Each then deletes
// what it composed, in order, so the garbage collector is given no part in it.
func (d *deleter) deleteComposites(ctx context.Context, s *snapshot, composites []*composite, cause deletion.Cause) error {
	for _, c := range composites {
		if err := d.usages.Check(ctx, lineage.To(s.kind.Claim, s.claim).ID(), s.kind.Composite.GroupKind(), c.item); err != nil {
			return err
		}
	}
	var group errgroup.Group
	group.SetLimit(concurrentWrites)
	for _, c := range composites {
		group.Go(func() error {
			if err := d.causes.Delete(ctx, c.item, cause, xr.FieldManager); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("delete %s %s: %w", s.kind.Composite.Kind, c.key.Name, err)
			}
			c.deleting = true
			return nil
		})
	}
	return group.Wait()
}

// checkUnconfirmed asks the API server for each composite whose creation returned an error. One that
// exists, and is not in the cache yet, would otherwise outlive the claim.
func (d *deleter) checkUnconfirmed(ctx context.Context, s *snapshot, mem *memory) error {
	for key := range mem.unconfirmed {
		if s.copies.byKey[key] != nil {
			continue
		}
		live, err := d.store.Live(ctx, s.kind.Composite, key)
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("look for %s %s: %w", s.kind.Composite.Kind, key.Name, err)
		}
		if err == nil && xr.Binds(s.claim, live) {
			return errStale
		}
	}
	mem.unconfirmed = nil
	return nil
}
