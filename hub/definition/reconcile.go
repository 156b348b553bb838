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
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/composite"
	"github.com/axle-hub/axle/hub/internal/host"
	"github.com/axle-hub/axle/hub/internal/queue"
	"github.com/axle-hub/axle/hub/internal/waiters"
	"github.com/axle-hub/axle/internal/xcrd"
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
)

type reconciler struct {
	h           *host.Host
	manageRoles bool
	composites  *composite.Factory
	queue       *queue.Queue[string]
	// waiting links XRDs to the names of the CRDs and ClusterRoles that they read.
	waiting waiters.Set[string, string]

	mu      sync.Mutex
	running map[string]*controllers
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
		r.waiting.Forget(name)
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	step := r.establish
	if xrd.DeletionTimestamp != nil {
		step = r.withdraw
	}
	composites, claims, err := step(ctx, xrd)
	if apierrors.IsConflict(err) {
		return 0, err
	}
	if err != nil {
		composites.reason, composites.message = keys.ReasonReconcileError, err.Error()
		claims.reason, claims.message = composites.reason, composites.message
	}
	return 0, errors.Join(err, r.report(ctx, xrd, composites, claims))
}

func (r *reconciler) establish(ctx context.Context, xrd *v1.CompositeResourceDefinition) (composites, claims outcome, err error) {
	added := controllerutil.AddFinalizer(xrd, finalizerDefined)
	if (xrd.OffersClaim() && controllerutil.AddFinalizer(xrd, finalizerOffered)) || added {
		if err := r.h.Client.Update(ctx, xrd); err != nil {
			return composites, claims, fmt.Errorf("add finalizers: %w", err)
		}
	}
	if composites, err = r.serve(ctx, xrd, compositeCRD(xrd), xcrd.ForComposite); err != nil {
		return composites, claims, err
	}
	switch {
	case !xrd.OffersClaim():
	case composites.reason == reasonConflict:
		claims = composites // Claims of a kind that is somebody else's could never be bound.
	default:
		if claims, err = r.serve(ctx, xrd, claimCRD(xrd), xcrd.ForClaim); err != nil {
			return composites, claims, err
		}
	}
	if !composites.served && claims.reason == "" {
		claims = composites
	}
	granted := r.grant(ctx, xrd, composites.served, claims.served)
	return composites, claims, errors.Join(granted, r.start(ctx, xrd, composites.served, claims.served))
}

func (r *reconciler) report(ctx context.Context, xrd *v1.CompositeResourceDefinition, composites, claims outcome) error {
	if xrd.DeletionTimestamp != nil && !holdsFinalizer(xrd) {
		return nil
	}
	before := xrd.Status.DeepCopy()
	xrd.Status.Controllers.CompositeResourceTypeRef = typeIf(composites.served, xrd.CompositeGVK())
	xrd.Status.Controllers.CompositeResourceClaimTypeRef = typeIf(composites.served && claims.served, xrd.ClaimGVK())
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

func typeIf(served bool, gvk schema.GroupVersionKind) v1.TypeReference {
	if !served {
		return v1.TypeReference{}
	}
	return v1.TypeReference{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind}
}

func holdsFinalizer(xrd *v1.CompositeResourceDefinition) bool {
	return controllerutil.ContainsFinalizer(xrd, finalizerDefined) || controllerutil.ContainsFinalizer(xrd, finalizerOffered)
}
