package packages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
)

// The reasons are Crossplane's.
const (
	reasonUnpacking = "UnpackingPackage"
	reasonInactive  = "InactivePackageRevision"
	reasonActive    = "ActivePackageRevision"
	reasonHealthy   = "HealthyPackageRevision"
	reasonUnhealthy = "UnhealthyPackageRevision"
	reasonUnknown   = "UnknownPackageRevisionHealth"
)

const maxMessage = 2000

func (p *pass) report(ctx context.Context, seen outcome) error {
	if apierrors.IsConflict(errors.Join(seen.pull, seen.wanted, seen.fallback)) {
		return nil // The pass is repeated at once, and has nothing to say yet.
	}
	routes, err := p.routes(ctx)
	if err != nil {
		return err
	}
	active, wanted := p.active(), p.wanted()
	if seen.elsewhere != "" {
		active, wanted = nil, nil
	}
	if seen.pull != nil {
		wanted = nil
	}
	if active != nil && active != wanted {
		err = p.reportRevision(ctx, active, seen.fallback)
	}
	if wanted != nil {
		err = errors.Join(err, p.reportRevision(ctx, wanted, seen.wanted))
	}
	return errors.Join(err, client.IgnoreNotFound(p.patchStatus(ctx, p.pkg, func() {
		status := p.pkg.GetStatus()
		endpoint := status.Endpoint
		*status = pkgv1.PackageStatus{Conditions: status.Conditions, BuiltIn: seen.builtIn}
		if active != nil {
			status.CurrentRevision, status.CurrentIdentifier = active.GetName(), active.GetSpec().Image
			status.ResolvedPackage = routes.resolve(status.CurrentIdentifier)
			status.Endpoint = cmp.Or(p.endpoint, endpoint) // A pass that failed early has not stopped it.
		}
		meta.RemoveStatusCondition(&status.Conditions, keys.Synced)
		p.setConditions(seen, active, wanted)
	})))
}

func (p *pass) setConditions(seen outcome, active, wanted pkgv1.Revision) {
	set := func(conditionType string, status metav1.ConditionStatus, reason, message string) {
		setCondition(&p.pkg.GetStatus().Conditions, p.pkg, conditionType, status, reason, message)
	}
	explain := func(err error) string {
		if active != nil && active != wanted && active.GetSpec().Image != p.pkg.GetSpec().Package {
			return fmt.Sprintf("%s stays in place: %v", active.GetSpec().Image, err)
		}
		return err.Error()
	}

	switch {
	case seen.pull != nil:
		set(pkgv1.Installed, metav1.ConditionFalse, reasonUnpacking, explain(seen.pull))
	case seen.awaitsActivation:
		set(pkgv1.Installed, metav1.ConditionFalse, reasonInactive, explain(seen.wanted))
	case wanted == nil && seen.wanted != nil:
		set(pkgv1.Installed, metav1.ConditionFalse, reasonUnpacking, explain(seen.wanted))
	default:
		set(pkgv1.Installed, metav1.ConditionTrue, reasonActive, seen.elsewhere)
	}

	// While nothing is known against the new version, health is that of the one in place.
	fault := cmp.Or(seen.pull, seen.wanted)
	if _, unreachable := errors.AsType[lookupError](seen.pull); unreachable || seen.awaitsActivation {
		if fault = seen.fallback; active == nil {
			set(pkgv1.Healthy, metav1.ConditionUnknown, reasonUnknown, "No revision is active.")
			return
		}
	}
	switch {
	case fault != nil:
		set(pkgv1.Healthy, metav1.ConditionFalse, reasonUnhealthy, explain(fault))
	case active != nil && active.GetSpec().Contents != nil && active.GetSpec().Contents.RequestsPermissions:
		set(pkgv1.Healthy, metav1.ConditionTrue, reasonHealthy, "Its permissionRequests are not granted. If it needs them, bind a role to its ServiceAccount.")
	default:
		set(pkgv1.Healthy, metav1.ConditionTrue, reasonHealthy, "")
	}
}

func (p *pass) reportRevision(ctx context.Context, revision pkgv1.Revision, health error) error {
	return client.IgnoreNotFound(p.patchStatus(ctx, revision, func() {
		if conditions := &revision.GetStatus().Conditions; health != nil {
			setCondition(conditions, revision, pkgv1.Healthy, metav1.ConditionFalse, reasonUnhealthy, health.Error())
		} else {
			setCondition(conditions, revision, pkgv1.Healthy, metav1.ConditionTrue, reasonHealthy, "")
		}
	}))
}

func (p *pass) reportPaused(ctx context.Context) error {
	return p.patchStatus(ctx, p.pkg, func() {
		setCondition(&p.pkg.GetStatus().Conditions, p.pkg, keys.Synced, metav1.ConditionFalse, keys.ReasonReconcilePaused, "")
	})
}

func setCondition(conditions *[]metav1.Condition, of metav1.Object, conditionType string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(conditions, metav1.Condition{
		Type: conditionType, Status: status, Reason: reason, ObservedGeneration: of.GetGeneration(),
		Message: strings.ToValidUTF8(message[:min(len(message), maxMessage)], ""),
	})
}
