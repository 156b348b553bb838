package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/contents"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// ownGroups hold the kinds that the hub itself acts on. It gives none of them a volume claim to own.
var ownGroups = sets.New(kindXRD.Group, kindSealedSecret.Group, fleet.GroupVersion.Group, objectv1.ObjectKind.Group, pkgv1.GroupVersion.Group)

// releaseAll carries out the fates of leavers that no Source wants. What stays goes from the
// inventory now, and what is deleted once it is gone.
func (p *pass) releaseAll(ctx context.Context, batch []*leaver) error {
	if len(batch) == 0 {
		return nil
	}
	if current, err := p.sourcesAreCurrent(ctx); err != nil || !current {
		return err
	}
	var writers errgroup.Group
	writers.SetLimit(parallelWrites)
	stays := make([]bool, len(batch))
	for i, l := range batch {
		writers.Go(func() error {
			switch fate, err := p.release(ctx, l); {
			case err == nil:
				stays[i] = fate != deletion.Deleted
			case apierrors.IsNotFound(err), apierrors.IsConflict(err):
				// The event that the cache lacks brings another pass, unless admission gave this answer.
				p.queue.AddAfter(requestFor(p.src.Name), calmAfter)
			default:
				return fmt.Errorf("prune %s: %w", l.id, err)
			}
			return nil
		})
	}
	err := writers.Wait()
	for i, l := range batch {
		if stays[i] {
			delete(p.next, l.id)
		}
	}
	return err
}

func (p *pass) release(ctx context.Context, l *leaver) (deletion.Fate, error) {
	var data string
	if l.fate(false, true) == deletion.Retained {
		var err error
		if data, err = p.dataIn(ctx, l); err != nil {
			return "", fmt.Errorf("find out whether it holds data: %v", err) //nolint:errorlint // what was not found is not the leaver
		}
	}
	switch fate := l.fate(false, data != ""); fate {
	case deletion.HandedOver:
		return fate, p.yield(ctx, l)
	case deletion.Left:
		return fate, p.leave(ctx, l)
	case deletion.Retained:
		return fate, p.retain(ctx, l, data)
	case deletion.Deleted:
		return fate, p.delete(ctx, l)
	default:
		return fate, fmt.Errorf("its fate is %s", fate)
	}
}

// dataIn says what deleting a leaver would lose. What the same prune deletes from a Namespace or a CRD
// is of an earlier stage, and so is gone by now.
func (p *pass) dataIn(ctx context.Context, l *leaver) (string, error) {
	live := l.live.Unstructured()
	if ownGroups.Has(l.id.Group) {
		return deletion.DataIn(live, "").What, nil
	}
	if l.id.GroupKind == kindNamespace {
		// The client's list of all kinds may be older than an XRD, but it adds those that it is asked for.
		for _, kind := range p.claimVersions {
			if _, err := p.Cluster.Kind(ctx, kind); err != nil && !errors.Is(err, cluster.ErrNoKind) {
				return "", fmt.Errorf("look up %s: %w", kind.GroupKind(), err)
			}
		}
	}
	return contents.Data(ctx, p.Cluster, live, "", isPublished)
}

// isPublished matches a connection secret of a composite or an Object, which a restore may have
// stripped of its owner reference.
func isPublished(u *unstructured.Unstructured) bool {
	_, hasParent := lineage.Parent(u)
	return hasParent && u.GroupVersionKind().GroupKind() == kindSecret && u.Object["type"] == string(fence.ConnectionSecretType)
}

// yield takes only the Source's marks off a resource that a composite holds too.
func (p *pass) yield(ctx context.Context, l *leaver) error {
	marks := map[string]any{fleet.AnnotationSource: nil, keys.AnnotationApplied: nil, annotationChanged: nil}
	_, err := p.Store.PatchMetadata(ctx, l.live, map[string]any{"annotations": marks}, fieldManager)
	return err
}

func (p *pass) leave(ctx context.Context, l *leaver) error {
	fields := removal.Unmarked(l.live)
	if annotations, ok := fields["annotations"].(map[string]any); ok {
		annotations[annotationChanged] = nil
	}
	if _, err := p.Store.PatchMetadata(ctx, l.live, fields, fieldManager); err != nil {
		return err
	}
	why := "it was there before a Source applied it"
	switch {
	case l.facts.Cause.Orphans():
		why = "the Source was deleted without its resources"
	case isInstalled(l.id, p.Namespace):
		why = "the hub needs it"
	case l.facts.OrphanPolicy:
		why = "its annotation " + fleet.AnnotationPrune + " is Disabled"
	}
	p.Events.Eventf(p.src, &l.live.PartialObjectMetadata, corev1.EventTypeNormal, string(deletion.Left), "Prune", "%s is not deleted: %s", l.id, why)
	return nil
}

func (p *pass) retain(ctx context.Context, l *leaver, data string) error {
	record, err := p.Retained.Retain(ctx, fleet.RetainedResourceSpec{
		Resource:    removal.NameOf(lineage.To(l.live.GroupVersionKind(), l.live)),
		Holder:      removal.NameOf(lineage.To(sourceKind, p.src)),
		Environment: p.src.Spec.Environment, Cause: string(l.facts.Cause), Data: data,
	})
	if err != nil {
		return err
	}
	if _, err := p.markRetained(ctx, l.live, record); err != nil {
		return err
	}
	p.Events.Eventf(p.src, &l.live.PartialObjectMetadata, corev1.EventTypeWarning, string(deletion.Retained), "Prune",
		"%s is retained, since %s: `axle retained delete %s` deletes it", l.id, data, record)
	return nil
}

// markRetained sets the annotation, or removes it if record is nil.
func (p *pass) markRetained(ctx context.Context, item *store.Item, record any) (*store.Item, error) {
	return p.annotate(ctx, item, removal.AnnotationRetained, record)
}

// annotate removes the annotation if value is nil. Only the UID is a precondition: a conflict with a
// change of status would leave the annotation at odds with what it stands for.
func (p *pass) annotate(ctx context.Context, item *store.Item, key string, value any) (*store.Item, error) {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"uid": item.UID, "annotations": map[string]any{key: value}}})
	if err != nil {
		return nil, err
	}
	return p.Store.Patch(ctx, item.GroupVersionKind(), item.Key(), types.MergePatchType, patch, fieldManager)
}

func (p *pass) delete(ctx context.Context, l *leaver) error {
	var err error
	if p.isHolder(l.id.GroupKind) {
		err = p.Causes.Delete(ctx, l.live, l.facts.Cause, fieldManager)
	} else {
		err = p.Store.Delete(ctx, l.live)
	}
	if err != nil {
		return err
	}
	countChange(p.src.Spec.Environment, actionPrune)
	log.FromContext(ctx).Info("Pruned", "resource", l.id.String(), "commit", p.rev.commit)
	return nil
}
