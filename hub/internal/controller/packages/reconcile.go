package packages

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/Masterminds/semver/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/axle-hub/axle/apis/keys"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/hub/internal/ownership/orphan"
	"github.com/axle-hub/axle/internal/content/xpkg"
)

const (
	// finalizerPackage makes the deletion of a package, and never its absence, the order to remove its objects.
	finalizerPackage = "pkg.axle.dev/objects"
	// finalizerRevision keeps the list of those objects until then. The name is Crossplane's.
	finalizerRevision = "revision.pkg.crossplane.io"

	passTimeout = 15 * time.Minute
)

// compatibleWith is the version of Crossplane against which a package's constraint is checked.
var compatibleWith = semver.MustParse("v1.20.11")

// A pass is one reconciliation of one package.
type pass struct {
	*reconciler
	*entry
	all inventory
	// pulled spares a second download within the pass. It is keyed by digest.
	pulled map[string]*xpkg.Package
	// rehearsed is the revision whose objects the API server has accepted in a dry run.
	rehearsed pkgv1.Revision
	// endpoint is where the active revision of a Function serves.
	endpoint string
	// running names the Deployments that should exist.
	running []string
	// recheckIn is when a wait that no watch ends is over.
	recheckIn time.Duration
}

// waiting is a state that a watch will end. It is reported, and not retried.
type waiting string

func (w waiting) Error() string { return string(w) }

func waitingf(format string, args ...any) error { return waiting(fmt.Sprintf(format, args...)) }

// retry drops the errors that need no retry.
func retry(errs ...error) (real error) {
	for _, err := range errs {
		if _, isWaiting := errors.AsType[waiting](err); !isWaiting {
			real = errors.Join(real, err)
		}
	}
	return real
}

// Reconcile implements reconcile.TypedReconciler.
func (r *reconciler) Reconcile(ctx context.Context, k key) (ctrl.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	all, err := readInventory(ctx, r.client)
	if err != nil || all.get(k) == nil {
		r.lookedUp.Delete(k)
		return ctrl.Result{}, err
	}
	p := &pass{reconciler: r, entry: all.get(k), all: all, pulled: map[string]*xpkg.Package{}}
	switch {
	case p.pkg == nil:
		return ctrl.Result{}, p.releaseDeletedRevisions(ctx)
	case p.pkg.GetAnnotations()[keys.AnnotationPaused] == "true":
		return ctrl.Result{}, p.reportPaused(ctx)
	case !p.present():
		return p.remove(ctx)
	}
	seen := p.converge(ctx)
	if err := retry(p.report(ctx, seen), seen.pull, seen.wanted, seen.fallback); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: p.recheckIn}, nil
}

// An outcome is what a pass found. Each error is nil if that part is well.
type outcome struct {
	// elsewhere says why the hub need not install the package.
	elsewhere string
	builtIn   string
	// pull is the failure to get a revision for the spec.
	pull error
	// wanted is the state of that revision, and fallback that of an older one that is still active.
	wanted, fallback error
	awaitsActivation bool
}

func (p *pass) converge(ctx context.Context) (seen outcome) {
	if seen.wanted = errors.Join(p.disownObjects(ctx), p.releaseDeletedRevisions(ctx)); seen.wanted != nil {
		return seen
	}
	if p.Kind == pkgv1.KindFunction && p.pkg.GetAnnotations()[pkgv1.AnnotationEndpoint] != "" {
		return outcome{elsewhere: "It runs elsewhere, at the endpoint in its annotation."}
	}
	if name := builtIn(p.Kind, p.pkg.GetSpec().Package); name != "" {
		return outcome{builtIn: name, elsewhere: "It is built into the hub, and nothing is pulled."}
	}
	if seen.wanted = p.adopt(ctx); seen.wanted != nil {
		return seen
	}

	wanted, err := p.wantedRevision(ctx)
	seen.pull = err
	active := p.active()
	if active != nil && active != wanted {
		seen.fallback = p.keep(ctx, active)
	}
	if wanted != nil {
		manual := p.pkg.GetSpec().RevisionActivationPolicy == pkgv1.ActivateManual
		seen.awaitsActivation = manual && wanted != active
		seen.wanted = p.advance(ctx, wanted, seen.awaitsActivation)
	}
	// An error says nothing about which Deployments should exist.
	if retry(seen.wanted, seen.fallback) == nil && !p.switching() {
		if err := p.stopOthers(ctx); err != nil {
			seen.wanted = err
		}
	}
	return seen
}

// advance takes the wanted revision as far as it can go. Until it is activated, nothing that the
// active one relies on is changed.
func (p *pass) advance(ctx context.Context, wanted pkgv1.Revision, awaitsActivation bool) error {
	if wanted != p.active() {
		if err := p.checkCrossplaneVersion(wanted); err != nil {
			return err
		}
		if awaitsActivation {
			return waitingf("set spec.desiredState of %sRevision %s to Active", p.Kind, wanted.GetName())
		}
	}
	unmet := p.meetDependencies(ctx)
	if wanted != p.active() {
		if unmet != nil {
			return unmet
		}
		if err := p.try(ctx, wanted); err != nil {
			return err
		}
		if err := p.patch(ctx, wanted, func() { wanted.GetSpec().DesiredState = pkgv1.RevisionActive }); err != nil {
			return err
		}
	}
	health := p.keep(ctx, wanted)
	if err := retry(health); err != nil {
		return err
	}
	if err := p.retireOthers(ctx, wanted); err != nil {
		return err
	}
	if unmet != nil {
		return unmet
	}
	return health
}

// keep holds the active revision's objects and Deployment in place.
func (p *pass) keep(ctx context.Context, revision pkgv1.Revision) error {
	if p.pkg.GetRuntime() == nil {
		return p.install(ctx, revision, nil)
	}
	site, err := p.prepareSite(ctx, revision)
	if err != nil {
		return err
	}
	installErr := p.install(ctx, revision, site)
	if installErr != nil && p.switching() {
		return installErr // The old revision goes on serving.
	}
	// A registry that is down must not stop the upkeep of what runs.
	health := p.run(ctx, revision, site)
	if installErr != nil {
		return installErr
	}
	return health
}

// try finds out whether a revision would work, without changing what is in place.
func (p *pass) try(ctx context.Context, revision pkgv1.Revision) error {
	if p.pkg.GetRuntime() == nil {
		return p.rehearse(ctx, revision, nil)
	}
	site, err := p.prepareSite(ctx, revision)
	if err != nil {
		return err
	}
	if p.active() == nil {
		return p.rehearse(ctx, revision, site)
	}
	return p.runTrial(ctx, revision, site)
}

func (p *pass) checkCrossplaneVersion(revision pkgv1.Revision) error {
	wants := revision.GetSpec().Contents.Crossplane
	if wants == "" || p.pkg.GetSpec().IgnoreCrossplaneConstraints {
		return nil
	}
	if constraint, err := semver.NewConstraint(wants); err != nil || !constraint.Check(compatibleWith) {
		return waitingf("the package needs Crossplane %s, and Axle stands in for v%s; spec.ignoreCrossplaneConstraints installs it all the same",
			wants, compatibleWith)
	}
	return nil
}

// adopt ties the package and its revisions together, whoever made or restored them.
func (p *pass) adopt(ctx context.Context) error {
	for _, revision := range p.revisions {
		if namespace := p.runsElsewhere[revision.GetName()]; namespace != "" {
			return waitingf("its Deployment is in the namespace %[1]s and is left alone: start the hub with --package-namespace=%[1]s", namespace)
		}
	}
	if err := p.patch(ctx, p.pkg, func() {
		if controllerutil.AddFinalizer(p.pkg, finalizerPackage) {
			setAnnotation(p.pkg, keys.AnnotationFirstUID, string(p.pkg.GetUID()))
		}
	}); err != nil {
		return err
	}
	for _, revision := range p.revisions {
		if revision.GetDeletionTimestamp() != nil {
			continue
		}
		if err := p.mayAdopt(ctx, revision); err != nil {
			return err
		}
		if err := p.patch(ctx, revision, func() { p.claimRevision(revision) }); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) mayAdopt(ctx context.Context, dependent metav1.Object) error {
	return orphan.MayAdopt(ctx, p.live, pkgv1.GroupVersion.WithKind(string(p.Kind)), p.pkg, dependent)
}
