package definition

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/hub/internal/controller/claim"
	"github.com/axle-hub/axle/hub/internal/controller/composite"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
)

// restartDelay is how long the controllers of an XRD stay down after one has failed to start.
const restartDelay = 5 * time.Second

// An engine starts and stops the composite and claim controllers of each XRD.
type engine struct {
	// ctx ends all controllers.
	ctx        context.Context
	h          *host.Host
	composites *composite.Factory
	crds       crdClient
	wake       func(xrd string)

	mu    sync.Mutex
	byXRD map[string]*controllers
}

// controllers are those of one XRD. Only that XRD's reconcile touches them.
type controllers struct {
	xrd *v1.CompositeResourceDefinition
	// ctx is kept because the claim controller may start later than the composite's.
	ctx     context.Context
	cancel  context.CancelCauseFunc
	workers sync.WaitGroup
	claims  bool
	// watchesDeletions is set once a deleted XRD is woken as its instances go.
	watchesDeletions bool
}

// A startError is the cause with which a controller that failed ends those of its XRD.
type startError struct {
	error
	at time.Time
}

// ensure runs the controllers of the kinds that are served. If their spec has changed, it waits for the
// old ones to stop before it starts new ones. It returns the error of one that has recently failed.
func (e *engine) ensure(kinds servedKinds) error {
	xrd := kinds.xrd
	c := e.get(xrd.Name)
	if c != nil {
		outdated := !kinds.composite || (c.claims && !kinds.claim) || !equality.Semantic.DeepEqual(c.xrd.Spec, xrd.Spec)
		failure, failed := errors.AsType[startError](context.Cause(c.ctx))
		if failed && !outdated && time.Since(failure.at) < restartDelay {
			return failure.error
		} else if failed || outdated {
			e.stop(xrd.Name)
			c = nil
		}
	}
	if !kinds.composite {
		return nil
	}
	if c == nil {
		c = &controllers{xrd: xrd.DeepCopy()}
		c.ctx, c.cancel = context.WithCancelCause(e.ctx)
		e.mu.Lock()
		e.byXRD[xrd.Name] = c
		e.mu.Unlock()
		e.start(c, compositeCRD(xrd), e.composites.Run)
	}
	if kinds.claim && !c.claims {
		c.claims = true
		e.start(c, claimCRD(xrd), func(ctx context.Context, xrd *v1.CompositeResourceDefinition) error {
			return claim.Run(ctx, e.h, xrd)
		})
	}
	return nil
}

// start runs one controller. If that fails, it ends the other too, and has the XRD report it.
func (e *engine) start(c *controllers, crd crdRef, run func(context.Context, *v1.CompositeResourceDefinition) error) {
	e.h.Store.Exempt(c.ctx, crd.kind.GroupKind(), func(ctx context.Context) error { return e.crds.addHubOnly(ctx, crd.name) })
	xrd := c.xrd.DeepCopy()
	c.workers.Go(func() {
		if err := run(c.ctx, xrd); err != nil {
			c.cancel(startError{fmt.Errorf("start the %s controller: %w", crd.kind.Kind, err), time.Now()})
			e.wake(xrd.Name)
		}
	})
}

// stop returns once none of the XRD's composites or claims is being reconciled.
func (e *engine) stop(name string) {
	e.mu.Lock()
	c := e.byXRD[name]
	delete(e.byXRD, name)
	e.mu.Unlock()
	if c != nil {
		c.cancel(nil)
		c.workers.Wait()
	}
}

// stopAll must not be called while XRDs are being reconciled.
func (e *engine) stopAll() {
	for name := range e.byXRD {
		e.stop(name)
	}
}

func (e *engine) get(name string) *controllers {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.byXRD[name]
}

// running returns an XRD's controllers, or nil if it has none or they have failed.
func (e *engine) running(name string) *controllers {
	if c := e.get(name); c != nil && c.ctx.Err() == nil {
		return c
	}
	return nil
}

// watchDeletions wakes an XRD whenever an instance of the CRDs comes or goes, for as long as its controllers run.
func (e *engine) watchDeletions(name string, crds []*extv1.CustomResourceDefinition) {
	c := e.running(name)
	if c == nil || c.watchesDeletions {
		return
	}
	c.watchesDeletions = true
	for _, crd := range crds {
		e.h.Store.Watch(c.ctx, storedKind(crd), func(before, after *store.Item) {
			if before == nil || after == nil {
				e.wake(name)
			}
		})
	}
}

// status names the kinds that are reconciled. c may be nil.
func (c *controllers) status() (s v1.ControllerStatus) {
	if c != nil {
		s.CompositeResourceTypeRef.APIVersion, s.CompositeResourceTypeRef.Kind = c.xrd.CompositeGVK().ToAPIVersionAndKind()
	}
	if c != nil && c.claims {
		s.CompositeResourceClaimTypeRef.APIVersion, s.CompositeResourceClaimTypeRef.Kind = c.xrd.ClaimGVK().ToAPIVersionAndKind()
	}
	return s
}
