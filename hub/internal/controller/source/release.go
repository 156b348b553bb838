package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/connection"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/contents"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// ownGroups hold the kinds that the hub itself acts on. None of them owns a volume claim.
var ownGroups = sets.New(kindXRD.Group, kindSealedSecret.Group, fleet.GroupVersion.Group, kindObject.Group, pkgv1.GroupVersion.Group)

// A pruner carries out the fates of a Source's stale resources.
type pruner struct {
	host         *host.Host
	snap         *snapshot
	requeueAfter func(time.Duration)
}

// prune goes through the stages last to first. Each is gone before the next is touched, so that claims
// can still reach their spokes while they are deleted. awaited is what the gate waits for, or is empty.
func (p pruner) prune(ctx context.Context, stale []staleResource, awaited string, next inventory) (outcome, error) {
	drains := planDrains(p.snap.source.Name, stale)
	out := drains.outcome
	if err := p.startDrains(ctx, drains.start); err != nil {
		return out, err
	}
	for s := stageCount - 1; s >= 0; s-- {
		plan := planPrune(p.snap, filter(drains.prunable, func(r staleResource) bool { return stageOf(r.id.GroupKind) == s }), awaited, next)
		out.merge(plan.outcome)
		if err := p.releaseAll(ctx, plan.release, next); err != nil {
			return out, err
		}
		if i := slices.IndexFunc(plan.pending, func(r staleResource) bool { return next.has(r.id) }); i >= 0 {
			out.merge(outcome{failure: pruningf("%s is being pruned", plan.pending[i].id), transient: len(plan.release) > 0})
			break
		}
	}
	return out, nil
}

// sourcesAreCurrent asks the API server whether the cache knew every Source. The revision that
// drops a resource may also have made the Source that takes it.
func (p pruner) sourcesAreCurrent(ctx context.Context) (bool, error) {
	var live fleet.SourceList
	if err := p.host.Reader.List(ctx, &live); err != nil {
		return false, fmt.Errorf("list Sources: %w", err)
	}
	current := slices.EqualFunc(live.Items, p.snap.sources, func(a, b fleet.Source) bool { return a.UID == b.UID && a.Generation == b.Generation })
	if !current {
		p.requeueAfter(100 * time.Millisecond)
	}
	return current, nil
}

func (p pruner) startDrains(ctx context.Context, spokes []staleResource) error {
	if len(spokes) == 0 {
		return nil
	}
	if current, err := p.sourcesAreCurrent(ctx); !current {
		return err
	}
	for _, r := range spokes {
		if _, err := setDrainedBy(ctx, p.host.Store, r.live, p.snap.source.Name); err != nil {
			return err
		}
	}
	return nil
}

// releaseAll takes what stays on the hub out of next. What it deletes stays listed until it is seen to be gone.
func (p pruner) releaseAll(ctx context.Context, batch []staleResource, next inventory) error {
	if len(batch) == 0 {
		return nil
	}
	if current, err := p.sourcesAreCurrent(ctx); !current {
		return err
	}
	var writers errgroup.Group
	writers.SetLimit(parallelWrites)
	stays := make([]bool, len(batch))
	for i, r := range batch {
		writers.Go(func() error {
			switch fate, err := p.release(ctx, r); {
			case err == nil:
				stays[i] = fate != deletion.Deleted
			case apierrors.IsNotFound(err), apierrors.IsConflict(err):
				// The event that the cache lacks brings another reconcile. There is none if admission gave this answer.
				p.requeueAfter(calmAfter)
			default:
				return fmt.Errorf("prune %s: %w", r.id, err)
			}
			return nil
		})
	}
	err := writers.Wait()
	for i, r := range batch {
		if stays[i] {
			delete(next, r.id)
		}
	}
	return err
}

func (p pruner) release(ctx context.Context, r staleResource) (_ deletion.Fate, err error) {
	var data string
	if r.fate(false, true) == deletion.Retained {
		if data, err = p.dataIn(ctx, r); err != nil {
			return "", fmt.Errorf("find out whether it holds data: %v", err) //nolint:errorlint // a NotFound here is about another resource
		}
	}
	switch fate := r.fate(false, data != ""); fate {
	case deletion.HandedOver:
		return fate, p.leaveToComposite(ctx, r)
	case deletion.Left:
		return fate, p.leave(ctx, r)
	case deletion.Retained:
		return fate, p.retain(ctx, r, data)
	case deletion.Deleted:
		return fate, p.delete(ctx, r)
	default:
		return fate, fmt.Errorf("its fate is %s", fate)
	}
}

// dataIn says what deleting a resource would lose. What the same prune deletes from a Namespace or a CRD
// is pruned in an earlier step, and so is gone by now.
func (p pruner) dataIn(ctx context.Context, r staleResource) (string, error) {
	live := r.live.Unstructured()
	if ownGroups.Has(r.id.Group) {
		return deletion.DataIn(live, "").What, nil
	}
	if r.id.GroupKind == kindNamespace {
		// The client's list of all kinds may be older than an XRD, but it adds those that it is asked for.
		for _, kind := range p.snap.kinds.claimVersions {
			if _, err := p.host.Cluster.Kind(ctx, kind); err != nil && !errors.Is(err, cluster.ErrNoKind) {
				return "", fmt.Errorf("look up %s: %w", kind.GroupKind(), err)
			}
		}
	}
	return contents.Data(ctx, p.host.Cluster, live, "", isConnectionSecret)
}

// isConnectionSecret matches one of a composite or an Object, which a restore may have stripped of its owner reference.
func isConnectionSecret(u *unstructured.Unstructured) bool {
	_, hasParent := lineage.Parent(u)
	return hasParent && u.GroupVersionKind().GroupKind() == kindSecret && u.Object["type"] == string(connection.SecretType)
}

// leaveToComposite takes only the Source's annotations off a resource that a composite holds too.
func (p pruner) leaveToComposite(ctx context.Context, r staleResource) error {
	marks := map[string]any{fleet.AnnotationSource: nil, keys.AnnotationApplied: nil, annotationChanged: nil}
	_, err := p.host.Store.PatchMetadata(ctx, r.live, map[string]any{"annotations": marks}, fieldManager)
	return err
}

func (p pruner) leave(ctx context.Context, r staleResource) error {
	fields := removal.UnmarkPatch(r.live)
	if annotations, ok := fields["annotations"].(map[string]any); ok {
		annotations[annotationChanged] = nil
	}
	if _, err := p.host.Store.PatchMetadata(ctx, r.live, fields, fieldManager); err != nil {
		return err
	}
	why := "it was there before a Source applied it"
	switch {
	case r.facts.Cause.Orphans():
		why = "the Source was deleted without its resources"
	case isInstalled(r.id, p.snap.hubNamespace):
		why = "the hub needs it"
	case r.facts.OrphanPolicy:
		why = "its annotation " + fleet.AnnotationPrune + " is Disabled"
	}
	p.host.Events.Eventf(p.snap.source, &r.live.PartialObjectMetadata, corev1.EventTypeNormal, string(deletion.Left), "Prune", "%s is not deleted: %s", r.id, why)
	return nil
}

func (p pruner) retain(ctx context.Context, r staleResource, data string) error {
	src := p.snap.source
	record, err := p.host.Retained.Retain(ctx, fleet.RetainedResourceSpec{
		Resource:    removal.NameOf(lineage.To(r.live.GroupVersionKind(), r.live)),
		Holder:      removal.NameOf(lineage.To(fence.SourceKind, src)),
		Environment: src.Spec.Environment, Cause: string(r.facts.Cause), Data: data,
	})
	if err != nil {
		return err
	}
	if _, err := annotate(ctx, p.host.Store, r.live, removal.AnnotationRetained, record); err != nil {
		return err
	}
	p.host.Events.Eventf(src, &r.live.PartialObjectMetadata, corev1.EventTypeWarning, string(deletion.Retained), "Prune",
		"%s is retained, since %s: `axle retained delete %s` deletes it", r.id, data, record)
	return nil
}

func (p pruner) delete(ctx context.Context, r staleResource) (err error) {
	if p.snap.kinds.isHolder(r.id.GroupKind) {
		err = p.host.Causes.Delete(ctx, r.live, r.facts.Cause, fieldManager)
	} else {
		err = p.host.Store.Delete(ctx, r.live)
	}
	if err != nil {
		return err
	}
	changesTotal.WithLabelValues(p.snap.source.Spec.Environment, actionPrune).Inc()
	log.FromContext(ctx).Info("Pruned", "resource", r.id.String(), "commit", p.snap.revision.commit)
	return nil
}
