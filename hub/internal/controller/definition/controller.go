// Package definition reconciles XRDs: it serves each one's kinds through CRDs, and runs the controllers
// of its composites and claims for as long as it exists.
//
// Start at Reconcile in controller.go. plan.go changes the CRDs, fieldsinuse.go holds back an
// edit that would lose data, engine.go runs the controllers, and delete.go ends it all.
package definition

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"
	rbacv1 "k8s.io/api/rbac/v1"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/controller/composite"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/fair"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/hub/internal/runtime/waiters"
)

// The finalizers carry Crossplane's names.
const (
	finalizerDefined = "defined.apiextensions.crossplane.io"
	finalizerOffered = "offered.apiextensions.crossplane.io"
)

// annotationDefinition names the XRD that a CRD or a ClusterRole was made for. It stands in for an
// owner reference, through which garbage collection would take every claim.
const annotationDefinition = keys.StatePrefix + "definition"

const workers = 4

var (
	crdKind  = extv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")
	roleKind = rbacv1.SchemeGroupVersion.WithKind("ClusterRole")
)

// Options configure XRDs and their composites.
type Options struct {
	// ManageRoles keeps ClusterRoles for each XRD's kinds.
	ManageRoles bool
	Composite   composite.Options
}

// AddFlags binds the options to flags.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&o.ManageRoles, "manage-xrd-roles", false,
		"Keep aggregated ClusterRoles for each XRD: view and edit for its claims, and the hub's own rights. Needs the right to escalate ClusterRoles.")
	o.Composite.AddFlags(flags)
}

// A reconciler's keys are the names of XRDs, which are always cluster-scoped.
type reconciler struct {
	h           *host.Host
	manageRoles bool
	queue       *fair.Controller[string]
	crds        crdClient
	engine      *engine
	instances   *instanceWatches
	// dependencies links XRDs to the CRDs and ClusterRoles that they read.
	dependencies *waiters.Set[string, lineage.ID]
}

// Setup adds the XRD controller to the hub.
func Setup(_ context.Context, h *host.Host, o Options) error {
	known := h.Manager.GetScheme()
	if err := errors.Join(v1.AddToScheme(known), extv1.AddToScheme(known), rbacv1.AddToScheme(known)); err != nil {
		return err
	}
	composites, err := composite.NewFactory(h, o.Composite)
	if err != nil {
		return err
	}
	// ctx lasts as long as this replica leads, and so does all that an XRD starts.
	return h.Manager.Add(manager.RunnableFunc(func(ctx context.Context) error {
		r := &reconciler{h: h, manageRoles: o.ManageRoles, dependencies: &waiters.Set[string, lineage.ID]{}}
		r.queue = fair.NewController(fair.Options[string]{Kind: v1.CompositeResourceDefinitionKind, Workers: workers, Watch: r.watch, Reconciler: r})
		r.crds = crdClient{client: h.Client, live: h.Reader, dependencies: r.dependencies}
		r.engine = &engine{ctx: ctx, h: h, composites: composites, crds: r.crds, wake: r.queue.Add, byXRD: map[string]*controllers{}}
		r.instances = &instanceWatches{ctx: ctx, store: h.Store, wake: r.queue.Resync, byXRD: map[string]instanceWatch{}}
		defer composites.Close()
		defer r.engine.stopAll()
		return r.queue.Start(ctx)
	}))
}

func (r *reconciler) watch(ctx context.Context) error {
	cache := r.h.Manager.GetCache()
	follow := func(kind schema.GroupVersionKind) error {
		return changes.Follow(ctx, cache, changes.Metadata(kind), func(before, after *metav1.PartialObjectMetadata) {
			r.dependencies.Wake(lineage.To(kind, cmp.Or(after, before)).ID(), r.queue.Add)
		})
	}
	err := errors.Join(follow(crdKind), changes.Follow(ctx, cache, &v1.CompositeResourceDefinition{}, func(before, after *v1.CompositeResourceDefinition) {
		r.queue.Add(cmp.Or(after, before).Name)
	}))
	if r.manageRoles {
		err = errors.Join(err, follow(roleKind))
	}
	var all v1.CompositeResourceDefinitionList
	err = errors.Join(err, r.h.Client.List(ctx, &all, client.UnsafeDisableDeepCopy))
	for i := range all.Items {
		r.queue.Resync(all.Items[i].Name)
	}
	return err
}

// Reconcile implements reconcile.TypedReconciler.
func (r *reconciler) Reconcile(ctx context.Context, name string) (result reconcile.Result, _ error) {
	xrd := &v1.CompositeResourceDefinition{}
	if err := r.h.Client.Get(ctx, client.ObjectKey{Name: name}, xrd); apierrors.IsNotFound(err) {
		r.engine.stop(name)
		r.instances.set(name, nil)
		r.dependencies.Forget(name)
		return result, nil
	} else if err != nil {
		return result, err
	}
	step := r.reconcileNormal
	if xrd.DeletionTimestamp != nil {
		step = r.reconcileDelete
	}
	out, err := step(ctx, xrd)
	if err == nil {
		err = r.crds.untrack(ctx, name)
	}
	switch {
	case apierrors.IsConflict(err), xrd.DeletionTimestamp != nil && !holdsFinalizer(xrd):
		return result, err
	case err != nil:
		out = bothKinds(problem{keys.ReasonReconcileError, err.Error()})
	}
	running := r.engine.running(name)
	if xrd.DeletionTimestamp != nil && running == nil {
		result.RequeueAfter = unwatchedRecheck
	}
	return result, errors.Join(err, r.writeStatus(ctx, xrd, statusFor(xrd, out, running.status())))
}

func (r *reconciler) reconcileNormal(ctx context.Context, xrd *v1.CompositeResourceDefinition) (outcome, error) {
	added := controllerutil.AddFinalizer(xrd, finalizerDefined)
	if (xrd.OffersClaim() && controllerutil.AddFinalizer(xrd, finalizerOffered)) || added {
		if err := r.h.Client.Update(ctx, xrd); err != nil {
			return outcome{}, fmt.Errorf("add finalizers: %w", err)
		}
	}
	out, err := r.updateCRDs(ctx, xrd)
	if err != nil && r.engine.running(xrd.Name) != nil {
		return out, err
	}
	// What is served already needs its controllers, even if the edit could not be judged.
	kinds, readErr := r.crds.served(ctx, xrd)
	if readErr != nil {
		return out, errors.Join(err, readErr)
	}
	return out, errors.Join(err, r.updateRoles(ctx, kinds), r.engine.ensure(kinds))
}

// updateCRDs makes the CRDs match the XRD. An edit that is refused leaves them serving as before.
func (r *reconciler) updateCRDs(ctx context.Context, xrd *v1.CompositeResourceDefinition) (outcome, error) {
	p, err := r.crds.plan(ctx, xrd)
	if err != nil {
		return outcome{}, err
	}
	if r.instances.set(xrd.Name, p.awaitedKinds()); p.refusal.reason != "" {
		return bothKinds(p.refusal), nil
	}
	return r.crds.apply(ctx, p)
}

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
