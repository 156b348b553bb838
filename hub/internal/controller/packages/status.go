package packages

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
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

// An outcome is what a reconcile found. Each error is nil if that part is well.
type outcome struct {
	// notNeeded says why the hub need not install the package, and builtIn names what stands in for it.
	notNeeded, builtIn string
	// pull is the failure to get a revision for the spec.
	pull error
	// wanted is the health of that revision, and previous that of an older one that is still active.
	wanted, previous error
	awaitsActivation bool
	// endpoint is where the active revision of a Function serves.
	endpoint string
}

// revisionsOf returns the revisions that an outcome is about. Either may be nil, and they may be the same.
func (o outcome) revisionsOf(p *packageState) (active, wanted pkgv1.Revision) {
	switch {
	case o.notNeeded != "":
		return nil, nil
	case o.pull != nil:
		return p.active(), nil
	}
	return p.active(), p.wanted()
}

// writeStatus writes the status of the package and of the revisions that the outcome is about.
func writeStatus(ctx context.Context, hub writer, p *packageState, resolver imageResolver, o outcome) (err error) {
	if apierrors.IsConflict(errors.Join(o.pull, o.wanted, o.previous)) {
		return nil // The retry comes at once, so there is nothing to report yet.
	}
	writeHealth := func(revision pkgv1.Revision, health error) error {
		return client.IgnoreNotFound(hub.patchStatus(ctx, revision, func() {
			setCondition(&revision.GetStatus().Conditions, revision, revisionCondition(health))
		}))
	}
	active, wanted := o.revisionsOf(p)
	if active != nil && active != wanted {
		err = writeHealth(active, o.previous)
	}
	if wanted != nil {
		err = errors.Join(err, writeHealth(wanted, o.wanted))
	}
	return errors.Join(err, client.IgnoreNotFound(hub.patchStatus(ctx, p.pkg, func() { *p.pkg.GetStatus() = statusOf(p, resolver, o) })))
}

// statusOf returns the package's status for an outcome.
func statusOf(p *packageState, resolver imageResolver, o outcome) pkgv1.PackageStatus {
	was := p.pkg.GetStatus()
	next := pkgv1.PackageStatus{Conditions: slices.Clone(was.Conditions), BuiltIn: o.builtIn}
	active, wanted := o.revisionsOf(p)
	if active != nil {
		next.CurrentRevision, next.CurrentIdentifier = active.GetName(), active.GetSpec().Image
		next.ResolvedPackage = resolver.resolve(next.CurrentIdentifier)
		next.Endpoint = cmp.Or(o.endpoint, was.Endpoint) // A reconcile that failed early has not stopped the Function.
	}
	meta.RemoveStatusCondition(&next.Conditions, keys.Synced)
	for _, c := range []metav1.Condition{installedCondition(o, wanted), healthyCondition(o, active)} {
		if c.Status == metav1.ConditionFalse && active != nil && active != wanted && active.GetSpec().Image != p.pkg.GetSpec().Package {
			c.Message = active.GetSpec().Image + " stays in place: " + c.Message
		}
		setCondition(&next.Conditions, p.pkg, c)
	}
	return next
}

func installedCondition(o outcome, wanted pkgv1.Revision) metav1.Condition {
	switch {
	case o.pull != nil:
		return status.New(pkgv1.Installed, metav1.ConditionFalse, reasonUnpacking, o.pull.Error())
	case o.awaitsActivation:
		return status.New(pkgv1.Installed, metav1.ConditionFalse, reasonInactive, o.wanted.Error())
	case wanted == nil && o.wanted != nil:
		return status.New(pkgv1.Installed, metav1.ConditionFalse, reasonUnpacking, o.wanted.Error())
	}
	return status.New(pkgv1.Installed, metav1.ConditionTrue, reasonActive, o.notNeeded)
}

func healthyCondition(o outcome, active pkgv1.Revision) metav1.Condition {
	health := cmp.Or(o.pull, o.wanted)
	// While nothing is known against the new version, health is that of the one in place.
	if isLookupError(o.pull) || o.awaitsActivation {
		if health = o.previous; active == nil {
			return status.New(pkgv1.Healthy, metav1.ConditionUnknown, reasonUnknown, "No revision is active.")
		}
	}
	c := revisionCondition(health)
	if health == nil && active != nil && active.GetSpec().Contents != nil && active.GetSpec().Contents.RequestsPermissions {
		c.Message = "Its permissionRequests are not granted. If it needs them, bind a role to its ServiceAccount."
	}
	return c
}

func revisionCondition(health error) metav1.Condition {
	if health != nil {
		return status.New(pkgv1.Healthy, metav1.ConditionFalse, reasonUnhealthy, health.Error())
	}
	return status.New(pkgv1.Healthy, metav1.ConditionTrue, reasonHealthy, "")
}

// writeFalseCondition sets one condition of a package to False, and leaves the rest of its status.
func writeFalseCondition(ctx context.Context, hub writer, pkg pkgv1.Package, conditionType, reason, message string) error {
	return hub.patchStatus(ctx, pkg, func() {
		setCondition(&pkg.GetStatus().Conditions, pkg, status.New(conditionType, metav1.ConditionFalse, reason, message))
	})
}

func setCondition(conditions *[]metav1.Condition, of metav1.Object, c metav1.Condition) {
	c.ObservedGeneration, c.Message = of.GetGeneration(), strings.ToValidUTF8(c.Message[:min(len(c.Message), maxMessage)], "")
	meta.SetStatusCondition(conditions, c)
}
