package claim

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	kubernetesv1alpha1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/revisions"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/placement"
)

const (
	// A pass takes time in proportion to the claim's copies, so their events are gathered for as long
	// in proportion. The work for one event is then the same for a thousand copies as for ten.
	gatherPerCopy = 200 * time.Microsecond
	gatherFrom    = 8
	// gatherSpokes does the same for changes of spokes, each of which concerns every placed claim.
	gatherSpokes = 100 * time.Millisecond
)

func (c *controller) watchClaims(ctx context.Context) {
	c.h.Store.Subscribe(ctx, c.kind.Claim, store.Watcher{Deleting: c.noteDeletion, Changed: func(before, after *store.Item) {
		switch {
		case after == nil:
			c.queue.Add(before.Key())
		case before == nil && upToDate(after):
			c.queue.Resync(after.Key())
		default:
			c.queue.Add(after.Key())
		}
	}})
}

func upToDate(claim *store.Item) bool {
	var seen struct {
		Status struct {
			ObservedGeneration int64 `json:"observedGeneration"`
		} `json:"status"`
	}
	return claim.Decode(&seen) == nil && seen.Status.ObservedGeneration == claim.Generation
}

// watchComposites fills the index, and closes the channel once that holds every composite.
func (c *controller) watchComposites(ctx context.Context) <-chan struct{} {
	listed := make(chan struct{})
	var running atomic.Bool
	c.h.Store.Subscribe(ctx, c.kind.Composite, store.Watcher{
		Listed: sync.OnceFunc(func() {
			running.Store(true)
			close(listed)
		}),
		Changed: func(before, after *store.Item) {
			was, is := claimOf(before), claimOf(after)
			if was.Name != "" && was != is {
				c.index.with(was, func(e *entry) { delete(e.composites, before.Name) })
				c.wake(was)
			}
			if is.Name != "" {
				c.index.add(is, after.Name)
			}
			if is.Name != "" && running.Load() {
				c.lastChange.Store(time.Now().UnixNano())
				c.wake(is)
			}
		},
	})
	return listed
}

// watchObjects notices what changes a claim's details and not its composites, such as a repaired drift.
// Mostly they do change, and the pass that follows from that spares this one.
func (c *controller) watchObjects(ctx context.Context) {
	c.h.Store.Watch(ctx, objectv1.ObjectKind, func(before, after *store.Item) {
		labels := cmp.Or(after, before).Labels
		key := types.NamespacedName{Namespace: labels[keys.LabelClaimNamespace], Name: labels[keys.LabelClaimName]}
		if c.index.touch(key, labels[keys.LabelComposite]) {
			time.AfterFunc(holdStep, func() {
				if c.index.isTouched(key) {
					c.queue.Resync(key)
				}
			})
		}
	})
}

// claimOf returns the claim that a composite's labels point to, if any. They only say where to look.
func claimOf(composite *store.Item) types.NamespacedName {
	if composite == nil || xr.Nested(composite) {
		return types.NamespacedName{}
	}
	return types.NamespacedName{Namespace: composite.Labels[keys.LabelClaimNamespace], Name: composite.Labels[keys.LabelClaimName]}
}

// wake queues a claim because one of its copies changed.
func (c *controller) wake(key types.NamespacedName) {
	var copies int
	var woken bool
	c.index.with(key, func(e *entry) {
		copies, woken = len(e.composites), e.woken
		e.woken = woken || copies >= gatherFrom
	})
	switch {
	case woken:
	case copies < gatherFrom:
		c.queue.Add(key)
	default:
		time.AfterFunc(time.Duration(copies)*gatherPerCopy, func() {
			c.index.with(key, func(e *entry) { e.woken = false })
			c.queue.Add(key)
		})
	}
}

func (c *controller) watchFixedKinds(ctx context.Context) error {
	informers := c.h.Manager.GetCache()
	spokeStatesChanged, capacityChanged := c.gathered(spokeStates), c.gathered(spokeCapacity)
	return errors.Join(
		changes.Follow(ctx, informers, &fleetv1alpha1.Environment{}, c.environmentChanged),
		changes.Follow(ctx, informers, &fleetv1alpha1.RetainedResource{}, c.recordChanged),
		changes.Follow(ctx, informers, &kubernetesv1alpha1.ProviderConfig{}, func(before, after *kubernetesv1alpha1.ProviderConfig) {
			c.fleet.spokesChanged()
			if before == nil || after == nil {
				spokeStatesChanged()
				return
			}
			was, is := placement.SpokeOf(before), placement.SpokeOf(after)
			if !reflect.DeepEqual(was.Free, is.Free) {
				capacityChanged()
			}
			if was.Free, is.Free = nil, nil; !reflect.DeepEqual(was, is) {
				spokeStatesChanged()
			}
		}),
		changes.Follow(ctx, informers, &apiextensionsv1.CompositionRevision{}, func(_, after *apiextensionsv1.CompositionRevision) {
			// A Composition that appears, or changes its labels, makes a revision too.
			if after != nil && after.Spec.CompositeTypeRef.GroupVersionKind().GroupKind() == c.kind.Composite.GroupKind() {
				c.resync(noSpokes)
			}
		}),
		changes.Follow(ctx, informers, &corev1.Secret{}, func(before, after *corev1.Secret) {
			for _, secret := range []*corev1.Secret{before, after} {
				if secret != nil {
					c.secretChanged(ctx, secret)
				}
			}
		}),
	)
}

func (c *controller) resync(atLeast interest) {
	for _, key := range c.index.claims(atLeast) {
		c.queue.Resync(key)
	}
}

// gathered returns a function that resyncs the claims soon, and once for many calls.
func (c *controller) gathered(atLeast interest) func() {
	var pending atomic.Bool
	return func() {
		if pending.CompareAndSwap(false, true) {
			time.AfterFunc(gatherSpokes, func() {
				pending.Store(false)
				c.resync(atLeast)
			})
		}
	}
}

func (c *controller) environmentChanged(before, after *fleetv1alpha1.Environment) {
	switch {
	case before == nil || after == nil || before.Generation != after.Generation:
		// The spokes and namespaces of one Environment bound the claims of the others too.
		c.fleet.environmentsChanged()
		c.resync(noSpokes)
	case !maps.Equal(before.Annotations, after.Annotations):
		c.eachClaimOf(after, c.queue.Add)
	case !maps.Equal(gatesOf(before), gatesOf(after)):
		c.eachClaimOf(after, c.queue.Resync)
	}
}

func (c *controller) eachClaimOf(env *fleetv1alpha1.Environment, visit func(types.NamespacedName)) {
	for _, key := range c.index.claims(noSpokes) {
		if env.HasNamespace(key.Namespace) {
			visit(key)
		}
	}
}

func (c *controller) secretChanged(ctx context.Context, secret *corev1.Secret) {
	if name := controllerName(secret, c.kind.Claim); name != "" {
		c.queue.Add(types.NamespacedName{Namespace: secret.Namespace, Name: name})
	}
	if name := controllerName(secret, c.kind.Composite); name != "" {
		// If the composite cannot be read now, its own event is still to come.
		if item, _ := c.get(ctx, c.kind.Composite, types.NamespacedName{Name: name}); claimOf(item).Name != "" {
			c.wake(claimOf(item))
		}
	}
}

func (c *controller) configChanged(e watched.Event) {
	if e.Kind == revisions.ConfigKind && (!e.Initial || e.ID.Name == "") {
		for _, key := range c.index.configReaders() {
			c.queue.Resync(key)
		}
	}
}
