package definition

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
)

// Conditions and most reasons carry Crossplane's names.
const (
	conditionEstablished = "Established"
	conditionOffered     = "Offered"

	reasonWatchingComposite    = "WatchingCompositeResource"
	reasonWatchingClaim        = "WatchingCompositeResourceClaim"
	reasonTerminatingComposite = "TerminatingCompositeResource"
	reasonTerminatingClaim     = "TerminatingCompositeResourceClaim"
	reasonInvalid              = "InvalidDefinition"
	reasonConflict             = "CRDConflict"
	reasonUnsupportedScope     = "UnsupportedScope"
	reasonFieldInUse           = "FieldInUse"
)

// A problem says what is wrong with one of an XRD's two kinds, or what it waits for. The zero value is none.
type problem struct{ reason, message string }

// An outcome is the state of an XRD's two kinds after a reconcile.
type outcome struct{ composite, claim problem }

func bothKinds(p problem) outcome { return outcome{p, p} }

func (p problem) condition(conditionType, success string, generation int64) metav1.Condition {
	return metav1.Condition{
		Type: conditionType, Status: status.Of(p.reason == ""), Reason: cmp.Or(p.reason, success),
		Message: fmt.Sprintf("%.4096s", p.message), ObservedGeneration: generation,
	}
}

func statusFor(xrd *v1.CompositeResourceDefinition, out outcome, running v1.ControllerStatus) *v1.CompositeResourceDefinitionStatus {
	next := xrd.Status.DeepCopy()
	next.Controllers = running
	meta.SetStatusCondition(&next.Conditions, out.composite.condition(conditionEstablished, reasonWatchingComposite, xrd.Generation))
	if xrd.OffersClaim() {
		meta.SetStatusCondition(&next.Conditions, out.claim.condition(conditionOffered, reasonWatchingClaim, xrd.Generation))
	} else {
		meta.RemoveStatusCondition(&next.Conditions, conditionOffered)
	}
	return next
}

func (r *reconciler) writeStatus(ctx context.Context, xrd *v1.CompositeResourceDefinition, next *v1.CompositeResourceDefinitionStatus) error {
	if equality.Semantic.DeepEqual(next, &xrd.Status) {
		return nil
	}
	xrd.Status = *next
	if err := r.h.Client.Status().Update(ctx, xrd); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("write status: %w", err)
	}
	return nil
}
