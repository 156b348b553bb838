package source

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/converge/compare"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// fieldManager is one for all Sources, so that a resource's next Source can remove its fields.
const fieldManager = "axle-source"

// An applier writes a revision's manifests to the hub.
type applier struct {
	host  *host.Host
	snap  *snapshot
	epoch *atomic.Int64
}

// apply writes what differs, stage by stage, and puts the fingerprints in next. It reports whether
// every resource now matches.
func (a applier) apply(ctx context.Context, desired []*desiredResource, next inventory) (complete bool, out outcome) {
	var stages [stageCount][]*desiredResource
	for _, d := range desired {
		if d.matches {
			d.err = nil
		} else {
			stages[stageOf(d.id.GroupKind)] = append(stages[stageOf(d.id.GroupKind)], d)
		}
	}
	for s, differing := range stages {
		a.applyDue(ctx, differing, next)
		for _, d := range differing {
			if !d.matches {
				out.merge(d.explain(time.Now()))
			}
		}
		// A claim must not arrive without its Environment's fence, or meet an outdated Composition.
		if stage(s) == stageDefinitions && slices.ContainsFunc(differing, func(d *desiredResource) bool { return d.err != nil }) {
			break
		}
	}
	return out.failure == nil, out
}

func (a applier) applyDue(ctx context.Context, differing []*desiredResource, next inventory) {
	now, epoch := time.Now(), a.epoch.Load()
	due := filter(differing, func(d *desiredResource) bool { return d.isDue(now, epoch) })
	write := a.write
	if len(due) > 0 && a.snap.revision.holdsSecret() {
		write = a.writeRedacted
	}
	var writers errgroup.Group
	writers.SetLimit(writersFor(differing))
	stored := make([]string, len(due))
	for i, d := range due {
		writers.Go(func() (err error) {
			stored[i], err = write(ctx, d)
			d.recordTry(now, epoch, err)
			return nil
		})
	}
	_ = writers.Wait() // each resource has its own error
	for i, d := range due {
		if d.err == nil {
			next[d.id] = stored[i]
			d.compare(a.snap.source.Name, stored[i], a.snap.kinds)
		}
	}
}

// writeRedacted is write for a folder that holds a Secret. The API server quotes values in its
// refusals, and in its warnings, which the client logs.
func (a applier) writeRedacted(ctx context.Context, d *desiredResource) (string, error) {
	stored, err := a.write(log.IntoContext(ctx, logr.Discard()), d)
	if err != nil {
		return "", redact.Refusal(d.id.Kind, err)
	}
	return stored, nil
}

// write applies a manifest, brings d.live up to date, and returns the value for the inventory.
func (a applier) write(ctx context.Context, d *desiredResource) (string, error) {
	if err := a.takeOverDroppedFields(ctx, d); err != nil {
		return "", err
	}
	got, err := a.applyManifest(ctx, d)
	if err != nil {
		return "", err
	}
	src := a.snap.source
	switch {
	case d.live != nil && d.live.ResourceVersion == got.ResourceVersion:
	case d.isRepair(src.Name):
		changesTotal.WithLabelValues(src.Spec.Environment, actionRepair).Inc()
		a.host.Events.Eventf(src, nil, corev1.EventTypeWarning, "Repaired", "Apply", "%s was changed on the hub, and has been put back", d.id)
	default:
		changesTotal.WithLabelValues(src.Spec.Environment, actionApply).Inc()
		log.FromContext(ctx).V(1).Info("Applied", "resource", d.id.String(), "commit", a.snap.revision.commit)
	}
	d.live = got
	wanted := d.manifest(src.Name, d.id.Namespace).Object
	if stored := fingerprint(wanted, got.Unstructured().Object); stored != fingerprint(wanted, wanted) {
		return stored, nil
	}
	return "", nil
}

// takeOverDroppedFields comes before the apply of a changed manifest. It takes the fields that the manifest
// drops from the tool that the resource was adopted from, so that the API server removes them.
func (a applier) takeOverDroppedFields(ctx context.Context, d *desiredResource) error {
	if appliedBy(d.live) == "" || d.isApplied() || !mayBeShared(d.live) {
		return nil
	}
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(d.live.GroupVersionKind())
	if err := a.host.Reader.Get(ctx, d.live.Key(), live); err != nil {
		return fmt.Errorf("read its managed fields: %w", err)
	}
	entries, changed := compare.Disown(live.Object, markedManifest(a.snap, d, time.Now()).Object, fieldManager, nil, compare.Manager.Deploys)
	if !changed {
		return nil
	}
	read := &store.Item{PartialObjectMetadata: d.live.PartialObjectMetadata}
	read.ResourceVersion = live.GetResourceVersion()
	if _, err := a.host.Store.PatchMetadata(ctx, read, map[string]any{"managedFields": entries}, fieldManager); err != nil {
		return fmt.Errorf("take over its fields: %w", err)
	}
	return nil
}

// applyManifest also takes a retained resource back. Its record goes first, so that nobody can confirm
// the deletion of what is in use again, and its annotation last, so that a crash repeats all of this.
func (a applier) applyManifest(ctx context.Context, d *desiredResource) (*store.Item, error) {
	if isRetained(d.live) {
		if err := a.host.Retained.TakeBack(ctx, d.live); err != nil {
			return nil, err
		}
	}
	got, err := a.host.Store.Apply(ctx, markedManifest(a.snap, d, time.Now()), fieldManager)
	if err != nil || !isRetained(d.live) {
		return got, err
	}
	if got, err = annotate(ctx, a.host.Store, got, removal.AnnotationRetained, nil); err != nil {
		return nil, fmt.Errorf("take it back: %w", err)
	}
	return got, nil
}

// annotate removes the annotation if value is nil. Only the UID is a precondition: a conflict with a
// change of status would leave the annotation at odds with what it stands for.
func annotate(ctx context.Context, s *store.Store, item *store.Item, key string, value any) (*store.Item, error) {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"uid": item.UID, "annotations": map[string]any{key: value}}})
	if err != nil {
		return nil, err
	}
	return s.Patch(ctx, item.GroupVersionKind(), item.Key(), types.MergePatchType, patch, fieldManager)
}
