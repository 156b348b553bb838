// Package removal holds what controllers share when a holder lets a resource go. A holder is what wants a
// resource: an Object, a composite or a Source. Package deletion decides the resource's fate, and this
// package gathers the facts for that decision and records its result.
//
// Causes says why a holder is being deleted, Gates says when it may prune, and Records writes the
// RetainedResources of what is kept for its data.
package removal

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/orphan"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// AnnotationCause is put on a holder just before the hub deletes it, unless the cause is plain from
// its parent or is deletion.ByName. So the usual deletion costs no write.
const AnnotationCause = keys.StatePrefix + "deletion-cause"

// cacheSize bounds each cache of Causes.
const cacheSize = 1024

var (
	crdKind       = extv1.SchemeGroupVersion.WithKind(deletion.CRDKind.Kind)
	namespaceKind = corev1.SchemeGroupVersion.WithKind(deletion.NamespaceKind.Kind)
)

// Causes finds out why a holder is being deleted. Kubernetes records that nowhere.
type Causes struct {
	store  *store.Store
	cached client.Client
	live   client.Reader
	// unfinalized holds, by UID, the composites that were deleted in spite of their finalizer.
	unfinalized *lru.Cache
	// collected holds the holders that the garbage collector deleted after their parent was restored.
	collected *lru.Cache

	mu sync.Mutex
	// reads holds the last live read of each CRD and namespace, by lineage.ID.
	reads *lru.Cache
}

// childOf identifies a holder under its parent's present UID.
type childOf struct {
	parent types.UID
	child  lineage.ID
}

// NewCauses returns Causes that read through the hub's clients.
func NewCauses(s *store.Store, cached client.Client, live client.Reader) *Causes {
	return &Causes{store: s, cached: cached, live: live, unfinalized: lru.New(cacheSize), collected: lru.New(cacheSize), reads: lru.New(cacheSize)}
}

// DeletedDespiteFinalizer reports whether the last version of a resource shows that it was deleted in
// spite of its finalizer. The API server looks for finalizers before it deletes, and misses one added in between.
func DeletedDespiteFinalizer(last *store.Item, finalizer string) bool {
	return last.DeletionTimestamp == nil && slices.Contains(last.Finalizers, finalizer)
}

// RecordDeletedDespiteFinalizer remembers a composite that was deleted in spite of its finalizer. Its children would
// otherwise find their parent missing, and take their own deletion for an orphaning one.
func (c *Causes) RecordDeletedDespiteFinalizer(last *store.Item) { c.unfinalized.Add(last.UID, last) }

// WasGarbageCollected reports whether the garbage collector is known to have deleted a restored composite's child
// for its stale owner reference. The composite's controller cannot rely on seeing that itself, because the
// child may be gone before it has begun to watch.
func (c *Causes) WasGarbageCollected(parent types.UID, child lineage.ID) bool {
	_, known := c.collected.Get(childOf{parent, child})
	return known
}

// Of returns why a holder of the given kind is being deleted. If data is at stake, it asks the API
// server and not the cache whether the holder's CRD or namespace is being deleted.
func (c *Causes) Of(ctx context.Context, kind schema.GroupVersionKind, holder metav1.Object, dataAtStake bool) (deletion.Cause, error) {
	if orphan.Requested(holder) {
		return deletion.Orphaned, nil
	}
	if cause := holder.GetAnnotations()[AnnotationCause]; cause != "" {
		return deletion.Cause(cause), nil
	}
	fallback := deletion.ByName
	if ref, controlled := lineage.Controller(holder); controlled && lineage.Composed(holder) {
		uid := metav1.GetControllerOfNoCopy(holder).UID
		parent, deleting, err := c.parent(ctx, ref, uid)
		switch {
		case err != nil:
			return "", err
		case parent == nil || parent.GetUID() != uid:
			// The garbage collector found a stale owner reference, as after a restore.
			if parent != nil {
				c.collected.Add(childOf{parent.GetUID(), lineage.To(kind, holder).ID()}, nil)
			}
			return deletion.Orphaned, nil
		case deleting:
			return c.Of(ctx, ref.GroupVersionKind, parent, dataAtStake)
		}
		fallback = deletion.LeftRender
	}
	mapping, err := c.cached.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	if meta.IsNoMatchError(err) {
		return deletion.CRDDeleted, nil
	} else if err != nil {
		return "", fmt.Errorf("look up %s: %w", kind.Kind, err)
	}
	crd := lineage.Ref{GroupVersionKind: crdKind, Name: mapping.Resource.GroupResource().String()}
	if first, err := c.deletedFirst(ctx, crd, holder, dataAtStake); first || err != nil {
		return deletion.CRDDeleted, err
	}
	if namespace := holder.GetNamespace(); namespace != "" {
		if first, err := c.deletedFirst(ctx, lineage.Ref{GroupVersionKind: namespaceKind, Name: namespace}, holder, dataAtStake); first || err != nil {
			return deletion.NamespaceDeleted, err
		}
	}
	return fallback, nil
}

// parent returns the composite with this UID, or else the one that now has its name, or nil. deleting
// says whether it is being deleted.
func (c *Causes) parent(ctx context.Context, ref lineage.Ref, uid types.UID) (parent metav1.Object, deleting bool, _ error) {
	if last, ok := c.unfinalized.Get(uid); ok {
		return last.(*store.Item), true, nil
	}
	key := types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}
	if cached, err := c.store.Get(ctx, ref.GroupVersionKind, key); err == nil && cached.UID == uid && cached.DeletionTimestamp != nil {
		return cached, true, nil
	}
	live, err := c.store.Live(ctx, ref.GroupVersionKind, key)
	switch {
	case apierrors.IsNotFound(err) || meta.IsNoMatchError(err):
		return nil, false, nil
	case err != nil:
		return nil, false, fmt.Errorf("read %s: %w", ref, err)
	}
	return live, live.GetDeletionTimestamp() != nil, nil
}

// deletedFirst reports whether the holder's CRD or namespace was deleted no later than the holder.
func (c *Causes) deletedFirst(ctx context.Context, container lineage.Ref, holder metav1.Object, distrustCache bool) (bool, error) {
	found := changes.Metadata(container.GroupVersionKind)
	err := c.cached.Get(ctx, client.ObjectKey{Name: container.Name}, found)
	if err != nil || distrustCache && found.DeletionTimestamp == nil {
		found, err = c.readLive(ctx, container)
	}
	switch {
	case apierrors.IsNotFound(err):
		return true, nil
	case err != nil:
		return false, fmt.Errorf("read %s: %w", container, err)
	}
	return found.DeletionTimestamp != nil && !holder.GetDeletionTimestamp().Before(found.DeletionTimestamp), nil
}

// A liveRead is the last answer about one resource. Its lock is held while the next is fetched.
type liveRead struct {
	mu    sync.Mutex
	began time.Time
	found *metav1.PartialObjectMetadata
}

// readLive asks the API server. Callers that arrive while a request is under way share the next one, so
// that each gets an answer that is no older than its call.
func (c *Causes) readLive(ctx context.Context, ref lineage.Ref) (*metav1.PartialObjectMetadata, error) {
	arrived := time.Now()
	c.mu.Lock()
	known, _ := c.reads.Get(ref.ID())
	last, _ := known.(*liveRead)
	if last == nil {
		last = &liveRead{}
		c.reads.Add(ref.ID(), last)
	}
	c.mu.Unlock()

	last.mu.Lock()
	defer last.mu.Unlock()
	if !last.began.After(arrived) {
		began, found := time.Now(), changes.Metadata(ref.GroupVersionKind)
		if err := c.live.Get(ctx, client.ObjectKey{Name: ref.Name}, found); err != nil {
			return nil, err
		}
		last.began, last.found = began, found
	}
	return last.found, nil
}

// Delete deletes a holder, and first records a cause that Of could not find out. It returns a conflict
// if it has to write, and the holder has changed since it was read.
func (c *Causes) Delete(ctx context.Context, holder *store.Item, cause deletion.Cause, manager string) error {
	recorded := string(cause)
	var value any = recorded
	if cause == deletion.ByName {
		recorded, value = "", nil
	}
	if holder.Annotations[AnnotationCause] != recorded {
		if _, err := c.store.PatchMetadata(ctx, holder, map[string]any{"annotations": map[string]any{AnnotationCause: value}}, manager); err != nil {
			return err
		}
	}
	return c.store.Delete(ctx, holder)
}
