package definition

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/controller/composite"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/queue"
	"github.com/axle-hub/axle/hub/internal/runtime/waiters"
)

// Finalizers, conditions and reasons carry Crossplane's names.
const (
	finalizerDefined = "defined.apiextensions.crossplane.io"
	finalizerOffered = "offered.apiextensions.crossplane.io"

	established = "Established"
	offered     = "Offered"

	reasonWatchingComposite    = "WatchingCompositeResource"
	reasonWatchingClaim        = "WatchingCompositeResourceClaim"
	reasonTerminatingComposite = "TerminatingCompositeResource"
	reasonTerminatingClaim     = "TerminatingCompositeResourceClaim"
	reasonInvalid              = "InvalidDefinition"
	reasonConflict             = "CRDConflict"
	reasonUnsupportedScope     = "UnsupportedScope"
	reasonFieldInUse           = "FieldInUse"
)

// unservedRecheck is how often a deleted XRD without controllers, and so without watches, looks for its instances.
const unservedRecheck = 10 * time.Second

type reconciler struct {
	h           *host.Host
	manageRoles bool
	composites  *composite.Factory
	queue       *queue.Queue[string]
	// waiting links XRDs to the names of the CRDs and ClusterRoles that they read.
	waiting waiters.Set[string, string]

	mu          sync.Mutex
	running     map[string]*controllers
	userWatches map[string]userWatch
}

// An outcome is the state of one of an XRD's two kinds.
type outcome struct {
	// served is true if the API server serves the kind for this XRD, even from an older spec.
	served bool
	// reason and message say what is wrong, or what is awaited. Both are empty if all is well.
	reason, message string
}

func (r *reconciler) reconcile(ctx context.Context, name string) (time.Duration, error) {
	xrd := &v1.CompositeResourceDefinition{}
	if err := r.h.Client.Get(ctx, client.ObjectKey{Name: name}, xrd); apierrors.IsNotFound(err) {
		r.stop(name)
		r.watchUsers(ctx, name, nil)
		r.waiting.Forget(name)
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	step := r.establish
	if xrd.DeletionTimestamp != nil {
		step = r.withdraw
		r.watchUsers(ctx, name, nil)
	}
	composites, claims, err := step(ctx, xrd)
	if err == nil {
		err = r.untrack(ctx, name)
	}
	if apierrors.IsConflict(err) {
		return 0, err
	}
	if err != nil {
		composites.reason, composites.message = keys.ReasonReconcileError, err.Error()
		claims.reason, claims.message = composites.reason, composites.message
	}
	var again time.Duration
	if xrd.DeletionTimestamp != nil && holdsFinalizer(xrd) && r.controllersOf(name) == nil {
		again = unservedRecheck
	}
	return again, errors.Join(err, r.report(ctx, xrd, composites, claims))
}

func (r *reconciler) establish(ctx context.Context, xrd *v1.CompositeResourceDefinition) (composites, claims outcome, err error) {
	added := controllerutil.AddFinalizer(xrd, finalizerDefined)
	if (xrd.OffersClaim() && controllerutil.AddFinalizer(xrd, finalizerOffered)) || added {
		if err := r.h.Client.Update(ctx, xrd); err != nil {
			return composites, claims, fmt.Errorf("add finalizers: %w", err)
		}
	}
	if composites, claims, err = r.updateCRDs(ctx, xrd); err != nil && r.controllersOf(xrd.Name) != nil {
		return composites, claims, err
	}
	// What is served already needs its controllers, even if the edit could not be judged.
	s, readErr := r.readServing(ctx, xrd)
	if readErr != nil {
		return composites, claims, errors.Join(err, readErr)
	}
	return composites, claims, errors.Join(err, r.grant(ctx, s.xrd, s.composites, s.claims), r.runControllers(ctx, s))
}

// updateCRDs makes the CRDs match the XRD. An edit that is refused leaves them serving as before.
func (r *reconciler) updateCRDs(ctx context.Context, xrd *v1.CompositeResourceDefinition) (composites, claims outcome, err error) {
	p, err := r.plan(ctx, xrd)
	if err != nil {
		return composites, claims, err
	}
	var awaited []*crdChange
	if p.refusal.reason == reasonFieldInUse {
		awaited = p.changes()
	}
	if r.watchUsers(ctx, xrd.Name, awaited); p.refusal.reason != "" {
		return p.refusal, p.refusal, nil
	}
	if composites, err = r.serve(ctx, p.composite); err != nil {
		return composites, claims, err
	}
	switch {
	case composites.reason == reasonConflict:
		claims = composites // Claims of a kind that is somebody else's could never be bound.
	case p.claim == nil:
		claims = p.claimConflict
	default:
		claims, err = r.serve(ctx, p.claim)
	}
	if !composites.served && claims.reason == "" {
		claims = composites
	}
	return composites, claims, err
}

func (r *reconciler) report(ctx context.Context, xrd *v1.CompositeResourceDefinition, composites, claims outcome) error {
	if xrd.DeletionTimestamp != nil && !holdsFinalizer(xrd) {
		return nil
	}
	before := xrd.Status.DeepCopy()
	xrd.Status.Controllers = r.controllersOf(xrd.Name).status()
	meta.SetStatusCondition(&xrd.Status.Conditions, composites.condition(established, reasonWatchingComposite, xrd.Generation))
	if xrd.OffersClaim() {
		meta.SetStatusCondition(&xrd.Status.Conditions, claims.condition(offered, reasonWatchingClaim, xrd.Generation))
	} else {
		meta.RemoveStatusCondition(&xrd.Status.Conditions, offered)
	}
	if equality.Semantic.DeepEqual(before, &xrd.Status) {
		return nil
	}
	if err := r.h.Client.Status().Update(ctx, xrd); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("write status: %w", err)
	}
	return nil
}

func (o outcome) condition(kind, success string, generation int64) metav1.Condition {
	if o.reason == "" {
		return metav1.Condition{Type: kind, Status: metav1.ConditionTrue, Reason: success, ObservedGeneration: generation}
	}
	return metav1.Condition{Type: kind, Status: metav1.ConditionFalse, Reason: o.reason, Message: fmt.Sprintf("%.4096s", o.message), ObservedGeneration: generation}
}

func holdsFinalizer(xrd *v1.CompositeResourceDefinition) bool {
	return controllerutil.ContainsFinalizer(xrd, finalizerDefined) || controllerutil.ContainsFinalizer(xrd, finalizerOffered)
}
