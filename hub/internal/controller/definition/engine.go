package definition

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/hub/internal/controller/claim"
)

// controllers are the running controllers of one XRD. Only that XRD's reconciliation touches them.
type controllers struct {
	spec   v1.CompositeResourceDefinitionSpec
	ctx    context.Context // The claim controller may start later than the composite's.
	cancel context.CancelFunc
	// stopped is closed once no composite is being reconciled.
	stopped <-chan struct{}
	claims  bool
	// draining is set once a deleted XRD is woken as its instances go.
	draining bool
}

// start is runControllers for a deleted XRD. Its spec may never have been served, so the CRDs say what runs.
func (r *reconciler) start(ctx context.Context, xrd *v1.CompositeResourceDefinition) error {
	s, err := r.readServing(ctx, xrd)
	if err != nil {
		return err
	}
	return r.runControllers(ctx, s)
}

// runControllers runs the controllers of the kinds that are served, and restarts them if their spec changed.
func (r *reconciler) runControllers(ctx context.Context, s serving) error {
	xrd, composites, claims := s.xrd, s.composites, s.claims
	c := r.controllersOf(xrd.Name)
	if c != nil && (!composites || (c.claims && !claims) || !equality.Semantic.DeepEqual(c.spec, xrd.Spec)) {
		r.stop(xrd.Name)
		c = nil
	}
	if !composites {
		return nil
	}
	if c == nil {
		c = &controllers{spec: *xrd.Spec.DeepCopy()}
		c.ctx, c.cancel = context.WithCancel(ctx)
		r.h.Store.Exempt(c.ctx, xrd.CompositeGVK().GroupKind(), r.hubOnlyOf(compositeCRD(xrd)))
		var err error
		if c.stopped, err = r.composites.Start(c.ctx, xrd.DeepCopy()); err != nil {
			c.cancel()
			return fmt.Errorf("start the %s controller: %w", xrd.Spec.Names.Kind, err)
		}
		r.mu.Lock()
		r.running[xrd.Name] = c
		r.mu.Unlock()
	}
	if claims && !c.claims {
		r.h.Store.Exempt(c.ctx, xrd.ClaimGVK().GroupKind(), r.hubOnlyOf(claimCRD(xrd)))
		if err := claim.Start(c.ctx, r.h, xrd.DeepCopy()); err != nil {
			r.stop(xrd.Name)
			return fmt.Errorf("start the %s controller: %w", xrd.Spec.ClaimNames.Kind, err)
		}
		c.claims = true
	}
	return nil
}

func (r *reconciler) stop(name string) {
	r.mu.Lock()
	c := r.running[name]
	delete(r.running, name)
	r.mu.Unlock()
	if c != nil {
		c.cancel()
		<-c.stopped
	}
}

// status names the kinds that are reconciled. c may be nil.
func (c *controllers) status() (s v1.ControllerStatus) {
	if c == nil {
		return s
	}
	xrd := v1.CompositeResourceDefinition{Spec: c.spec}
	s.CompositeResourceTypeRef = typeOf(xrd.CompositeGVK())
	if c.claims {
		s.CompositeResourceClaimTypeRef = typeOf(xrd.ClaimGVK())
	}
	return s
}

func typeOf(gvk schema.GroupVersionKind) v1.TypeReference {
	return v1.TypeReference{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind}
}

func (r *reconciler) controllersOf(name string) *controllers {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.running[name]
}
