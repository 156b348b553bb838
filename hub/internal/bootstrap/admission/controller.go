package admission

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/fair"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
)

const (
	// allPolicies is the controller's only key.
	allPolicies = "policies"

	// Nothing announces that the hub has been given the rights to policies, so it asks again, ever more rarely.
	firstRetry = time.Second
	lastRetry  = 5 * time.Minute
)

// A Controller installs the policies, and restores them when they are changed.
type Controller struct {
	h          *host.Host
	controller *fair.Controller[string]
	backoff    workqueue.TypedRateLimiter[string]
	// watchPolicies does nothing after its first call.
	watchPolicies func()
	// attempted is closed by markAttempted, after the first reconcile.
	attempted     chan struct{}
	markAttempted func()

	mu          sync.Mutex
	unavailable string
	listeners   []func()
}

// NewController returns a controller for the manager to start.
func NewController(h *host.Host) *Controller {
	c := &Controller{h: h, attempted: make(chan struct{}), backoff: workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstRetry, lastRetry)}
	c.markAttempted = sync.OnceFunc(func() { close(c.attempted) })
	c.controller = fair.NewController(fair.Options[string]{Kind: "AdmissionPolicy", Watch: c.watch, Reconciler: reconcile.TypedFunc[string](c.reconcile)})
	return c
}

// Start keeps the policies until ctx ends. They stay in force after that.
func (c *Controller) Start(ctx context.Context) error { return c.controller.Start(ctx) }

func (c *Controller) watch(ctx context.Context) error {
	changed := func() { c.controller.Add(allPolicies) }
	c.watchPolicies = sync.OnceFunc(func() {
		for _, kind := range []string{"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"} {
			c.h.Store.Subscribe(ctx, admissionv1.SchemeGroupVersion.WithKind(kind), store.Watcher{
				Listed: changed,
				Changed: func(before, after *store.Item) {
					if before != nil && isOurs(before) && (after == nil || !isOurs(after) || after.Generation != before.Generation) {
						changed()
					}
				},
			})
		}
	})
	changed()
	return changes.Follow(ctx, c.h.Manager.GetCache(), &xpv1.CompositeResourceDefinition{}, func(before, after *xpv1.CompositeResourceDefinition) {
		if before == nil || after == nil || before.Generation != after.Generation {
			changed()
		}
	})
}

func (c *Controller) reconcile(ctx context.Context, key string) (reconcile.Result, error) {
	defer c.markAttempted()
	var xrds xpv1.CompositeResourceDefinitionList
	if err := c.h.Client.List(ctx, &xrds, client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, fmt.Errorf("list XRDs: %w", err)
	}
	err := apply(ctx, c.h.Reader, c.h.Client, policies(xrds.Items))
	if reason := unavailableReason(err); reason != "" {
		c.report(ctx, reason, err)
		return reconcile.Result{RequeueAfter: c.backoff.When(key)}, nil
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	c.backoff.Forget(key)
	c.report(ctx, "", nil)
	c.watchPolicies() // Only now, since a watch that is not allowed would be retried for ever.
	return reconcile.Result{}, nil
}

// report logs a change of the reason why the policies are unavailable, and tells the listeners.
func (c *Controller) report(ctx context.Context, reason string, cause error) {
	c.mu.Lock()
	same, listeners := c.unavailable == reason, c.listeners
	c.unavailable = reason
	c.mu.Unlock()
	switch {
	case same:
		return
	case cause != nil:
		log.FromContext(ctx).Error(cause, "Running without admission policies: a Usage does not hold against kubectl, "+
			"a deletion with --cascade=orphan may be missed, and a claim's author can change the hub's records on it", "reason", reason)
	default:
		log.FromContext(ctx).Info("The admission policies are in force")
	}
	for _, changed := range listeners {
		changed()
	}
}

// UnavailableReason says why the policies cannot be installed, or is empty. It waits for the first attempt.
func (c *Controller) UnavailableReason(ctx context.Context) string {
	select {
	case <-c.attempted:
	case <-ctx.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.unavailable
}

// OnChange registers a function to call whenever the policies become available or unavailable, or the reason changes.
func (c *Controller) OnChange(changed func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listeners = append(c.listeners, changed)
}

// apply makes the cluster's policies and bindings those wanted. It writes only what differs.
func apply(ctx context.Context, live client.Reader, writer client.Writer, wanted []policy) error {
	var definitions admissionv1.ValidatingAdmissionPolicyList
	var bindings admissionv1.ValidatingAdmissionPolicyBindingList
	for _, list := range []client.ObjectList{&definitions, &bindings} {
		if err := live.List(ctx, list); err != nil {
			return fmt.Errorf("list admission policies and their bindings: %w", err)
		}
	}
	var errs []error
	for _, w := range plan(wanted, definitions.Items, bindings.Items) {
		var err error
		action := "write"
		switch w.verb {
		case verbCreate:
			err = writer.Create(ctx, w.object)
		case verbUpdate:
			err = writer.Update(ctx, w.object)
		case verbDelete:
			action, err = "delete", client.IgnoreNotFound(writer.Delete(ctx, w.object))
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s admission policy %s: %w", action, w.object.GetName(), err))
		}
	}
	return errors.Join(errs...)
}
