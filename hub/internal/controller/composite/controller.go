package composite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/inuse"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/pause"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/queue"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/hub/internal/runtime/waiters"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
	"github.com/axle-hub/axle/internal/composition/xcrd"
)

// workers is per kind of composite. They mostly wait for the API server.
const workers = 12

var functionKind = schema.GroupKind{Group: "pkg.crossplane.io", Kind: "Function"}

// A controller reconciles the composites of one XRD.
type controller struct {
	*Factory
	xrd    *v1.CompositeResourceDefinition
	kind   schema.GroupVersionKind
	schema shape

	queue     *queue.Queue[lineage.ID]
	resources *watched.Set
	fence     *fence.Fence
	usages    *inuse.Guard
	pauses    *pause.Finder
	programs  programs
	families  families
	// waiting links composites to what they read besides their children. A topic without a name
	// stands for a whole kind.
	waiting waiters.Set[lineage.ID, lineage.ID]

	renderSeconds prometheus.Observer
	renderErrors  prometheus.Counter
}

// Start runs the controller of an XRD's composites until ctx ends. The channel is closed once it
// has stopped. After an error ctx must be cancelled.
func (f *Factory) Start(ctx context.Context, xrd *v1.CompositeResourceDefinition) (stopped <-chan struct{}, err error) {
	c := &controller{Factory: f, xrd: xrd, kind: xrd.CompositeGVK(), schema: shape{xcrd.ShapeOf(xrd)}}
	label := c.kind.GroupKind().String()
	c.queue = queue.New(queue.Options[lineage.ID]{Kind: label, Workers: workers, Lane: c.families.lane, Reconcile: c.reconcile})
	c.resources = watched.New(ctx, f.h.Store, c.resourceChanged)
	c.renderSeconds, c.renderErrors = renderSeconds.WithLabelValues(label), renderErrors.WithLabelValues(label)

	failure := c.watch(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		if failure != nil {
			<-ctx.Done() // Run then only frees the queue.
		}
		select {
		case <-ctx.Done():
		case <-c.resources.Watch(objectv1.ObjectKind): // A composite that is made again must find its children.
		}
		c.queue.Run(ctx)
		renderSeconds.DeleteLabelValues(label)
		renderErrors.DeleteLabelValues(label)
	}()
	return done, failure
}

func (c *controller) watch(ctx context.Context) (err error) {
	if c.fence, err = fence.New(ctx, c.h, c.queue.Add); err != nil {
		return err
	}
	if c.usages, err = inuse.NewGuard(ctx, c.h, c.queue.Add); err != nil {
		return err
	}
	if c.pauses, err = pause.NewFinder(ctx, c.h, c.queue.Add); err != nil {
		return err
	}
	cache := c.h.Manager.GetCache()
	err = errors.Join(
		changes.Follow(ctx, cache, &v1.CompositeResourceDefinition{}, func(before, after *v1.CompositeResourceDefinition) {
			c.waiting.Wake(definitionOf(cmp.Or(after, before).Spec.Group), c.queue.Resync)
		}),
		changes.Follow(ctx, cache, &v1.Composition{}, func(before, after *v1.Composition) {
			if before == nil || after == nil || !maps.Equal(before.Labels, after.Labels) {
				c.compositionChanged(&cmp.Or(after, before).Spec)
			}
		}),
		changes.Follow(ctx, cache, &v1.CompositionRevision{}, func(before, after *v1.CompositionRevision) {
			if after == nil {
				c.programs.byRevision.Delete(before.Name)
			}
			c.compositionChanged(&cmp.Or(after, before).Spec.CompositionSpec)
		}),
		changes.Follow(ctx, cache, &corev1.Secret{}, func(before, after *corev1.Secret) {
			c.changed(lineage.To(secretKind, cmp.Or(after, before)).ID(), c.queue.Add)
		}),
		changes.Follow(ctx, cache, &pkgv1.Function{}, func(before, after *pkgv1.Function) {
			if after == nil {
				c.functions.Forget(before.Name)
			}
			c.changed(lineage.ID{GroupKind: functionKind, Name: cmp.Or(after, before).Name}, c.queue.Resync)
		}))
	if err != nil {
		return fmt.Errorf("watch for %s: %w", c.kind.Kind, err)
	}
	c.h.Store.Subscribe(ctx, c.kind, store.Watcher{Changed: func(_, _ *store.Item) {}, Deleting: func(last *store.Item) {
		// The garbage collector deletes its children, which must not take that for the aftermath of a restore.
		if removal.Overtaken(last, keys.FinalizerComposite) {
			c.h.Causes.NoteOvertaken(last)
		}
	}})
	c.resources.Watch(c.kind)
	return nil
}

// compositionChanged queues behind changes: it concerns every composite, and one claim's edit
// should not wait for them all.
func (c *controller) compositionChanged(spec *v1.CompositionSpec) {
	c.waiting.Wake(compositionsOf(spec.CompositeTypeRef.GroupVersionKind().GroupKind()), c.queue.Resync)
}

// compositionsOf is the topic of the Compositions and revisions for a kind.
func compositionsOf(kind schema.GroupKind) lineage.ID {
	return lineage.ID{GroupKind: v1.GroupVersion.WithKind(v1.CompositionKind).GroupKind(), Name: kind.String()}
}

func (c *controller) changed(id lineage.ID, wake func(lineage.ID)) {
	c.waiting.Wake(id, wake)
	c.waiting.Wake(lineage.ID{GroupKind: id.GroupKind}, wake)
}

func (c *controller) resourceChanged(e watched.Event) {
	wake := c.queue.Add
	if e.Initial {
		wake = c.queue.Resync
	}
	if e.ID.GroupKind == c.kind.GroupKind() && e.ID.Name != "" {
		if e.After != nil {
			c.families.setLane(e.ID, e.After.GetLabels()[keys.LabelClaimNamespace])
		}
		wake(e.ID)
	}
	was, had := c.parentOf(e.Before)
	is, has := c.parentOf(e.After)
	if has {
		c.families.add(is, lineage.To(e.Kind, e.After))
		wake(is)
	}
	if had && (!has || was != is) {
		c.families.remove(was, e.ID, e.After == nil)
		wake(was)
	}
	c.changed(e.ID, wake)
}

// parentOf returns the composite of this controller's kind that a resource names as its parent.
func (c *controller) parentOf(item *store.Item) (lineage.ID, bool) {
	if item == nil {
		return lineage.ID{}, false
	}
	parent, ok := lineage.Parent(item)
	return parent.ID(), ok && parent.GroupKind() == c.kind.GroupKind()
}
