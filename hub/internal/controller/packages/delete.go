package packages

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/internal/content/xpkg"
	"github.com/axle-hub/axle/internal/converge/deletion"
	"github.com/axle-hub/axle/internal/converge/storageversion"
)

const (
	// recheckConversion paces the one wait that has no watch: for the last instances of a provider's kinds.
	recheckConversion = 30 * time.Second
	namesInMessage    = 5
)

// A remover deletes the objects that a package no longer has, because of an upgrade or its own deletion.
type remover struct {
	hub       writer
	live      client.Reader
	installed *installedCache
	metadata  metadata.Interface
	events    events.EventRecorder
	causes    *removal.Causes
	// orphaned holds the UIDs of packages that were seen being deleted with --cascade=orphan.
	orphaned sync.Map
}

// reconcileDelete deletes a deleted package's unused objects, and removes its finalizer. The garbage
// collector then takes its revisions, and with them whatever runs. All of that is left after a deletion
// with --cascade=orphan, or of the package's own CRD.
func (r *remover) reconcileDelete(ctx context.Context, k key) (reconcile.Result, error) {
	// The cache will not do, since an orphaning deletion may show only as revisions that have just lost their owner.
	all, err := readInventory(ctx, r.live)
	p := all.get(k)
	if p == nil || p.pkg == nil || p.present() {
		return reconcile.Result{}, err
	}
	if err := r.removeOwners(ctx, p); err != nil {
		return reconcile.Result{}, err
	}
	cause, err := r.causeOf(ctx, p)
	if err != nil {
		return reconcile.Result{}, err
	}
	if deletion.Decide(deletion.Facts{Cause: cause}) == deletion.Left {
		return reconcile.Result{}, r.orphanRevisions(ctx, p)
	}
	var refs []pkgv1.ObjectReference
	for _, revision := range p.revisions {
		refs = append(refs, objectsOf(revision)...)
	}
	plan, err := r.plan(ctx, k, refs, cause)
	if err != nil {
		return reconcile.Result{}, err
	}
	if len(plan.needConversion) > 0 {
		return reconcile.Result{RequeueAfter: recheckConversion}, writeFalseCondition(ctx, r.hub, p.pkg, pkgv1.Installed, keys.ReasonDeleting,
			"The provider stays until these kinds have no instances, which could not be read without its conversion webhook: "+summarize(plan.needConversion))
	}
	if err := r.remove(ctx, p.pkg, plan); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, r.removeFinalizers(ctx, p)
}

// removeOwners removes the owner references through which Crossplane's packages held their objects.
func (r *remover) removeOwners(ctx context.Context, p *packageState) error {
	for _, revision := range p.revisions {
		for _, ref := range objectsOf(revision) {
			if !xpkg.Holds(p.Kind, ref) {
				continue
			}
			cached, err := r.installed.getObject(ctx, ref)
			if apierrors.IsNotFound(err) {
				continue
			} else if err != nil {
				return err
			}
			if err := r.installed.patch(ctx, cached, func() { cached.SetOwnerReferences(withOwners(cached)) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// causeOf returns why a package is being deleted. One revision without an owner is sign enough of an
// orphaning deletion, since revisions list the same objects.
func (r *remover) causeOf(ctx context.Context, p *packageState) (deletion.Cause, error) {
	_, seen := r.orphaned.Load(p.pkg.GetUID())
	if seen || slices.ContainsFunc(p.revisions, func(revision pkgv1.Revision) bool { return !metav1.IsControlledBy(revision, p.pkg) }) {
		return deletion.Orphaned, nil
	}
	return r.causes.Of(ctx, pkgv1.GroupVersion.WithKind(string(p.Kind)), p.pkg, true)
}

// orphanRevisions lets the package go, and keeps the garbage collector from its revisions.
func (r *remover) orphanRevisions(ctx context.Context, p *packageState) error {
	for _, revision := range p.revisions {
		if err := r.hub.patch(ctx, revision, func() { revision.SetOwnerReferences(withOwners(revision)) }); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return r.removeFinalizers(ctx, p)
}

// removeFinalizers removes the hub's finalizers, the package's last.
func (r *remover) removeFinalizers(ctx context.Context, p *packageState) error {
	for _, revision := range p.revisions {
		if err := r.hub.removeFinalizer(ctx, revision, finalizerRevision); err != nil {
			return err
		}
	}
	return r.hub.removeFinalizer(ctx, p.pkg, finalizerPackage)
}

// A removalPlan sorts the objects that a package no longer has.
type removalPlan struct {
	cause  deletion.Cause
	unused []*unstructured.Unstructured
	kept   []string
	// needConversion names the kept CRDs that rely on the package's conversion webhook.
	needConversion []string
}

// deletes reports whether an object goes. One that is in use is still wanted, by what uses it.
func (plan *removalPlan) deletes(used bool) bool {
	return deletion.Decide(deletion.Facts{Cause: plan.cause, Wanted: used}) == deletion.Deleted
}

// add sorts an object by the answer to whether it is in use. One whose use the hub may not check is kept.
func (plan *removalPlan) add(object *unstructured.Unstructured, used bool, checkErr error) error {
	id := object.GetKind() + " " + object.GetName()
	switch {
	case !plan.deletes(used || apierrors.IsForbidden(checkErr)):
		plan.kept = append(plan.kept, id)
		if used && object.GroupVersionKind().GroupKind() == xpkg.CRD && hasConversionWebhook(object) {
			plan.needConversion = append(plan.needConversion, object.GetName())
		}
	case checkErr != nil:
		return fmt.Errorf("find out whether %s is in use: %w", id, checkErr)
	default:
		plan.unused = append(plan.unused, object)
	}
	return nil
}

// plan reads the objects, and sorts those that this package installed.
func (r *remover) plan(ctx context.Context, k key, refs []pkgv1.ObjectReference, cause deletion.Cause) (*removalPlan, error) {
	plan, seen := &removalPlan{cause: cause}, sets.New[lineage.ID]()
	for _, ref := range refs {
		id := lineage.ID{GroupKind: xpkg.KindOf(ref), Name: ref.Name}
		if seen.Has(id) || !xpkg.Holds(k.Kind, ref) {
			continue
		}
		seen.Insert(id)
		live := &unstructured.Unstructured{}
		live.SetGroupVersionKind(metadataOf(ref).GroupVersionKind())
		if err := r.live.Get(ctx, client.ObjectKey{Name: ref.Name}, live); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("read %s: %w", id, err)
		}
		if live.GetAnnotations()[annotationPackage] != k.String() {
			continue
		}
		used, err := r.inUse(ctx, live)
		if err := plan.add(live, used, err); err != nil {
			return nil, err
		}
	}
	return plan, nil
}

// remove deletes a plan's unused objects, and names the kept ones in an Event.
func (r *remover) remove(ctx context.Context, pkg pkgv1.Package, plan *removalPlan) error {
	for _, object := range plan.unused {
		// Each is checked again, since planning takes a while for a large provider.
		used, err := r.inUse(ctx, object)
		if err == nil && plan.deletes(used) {
			err = r.hub.client.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())})
		}
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	if len(plan.kept) > 0 {
		r.events.Eventf(pkg, nil, corev1.EventTypeWarning, "ObjectsKept", "Remove", "Still in use, and so left in place: %s", summarize(plan.kept))
	}
	return nil
}

func summarize(names []string) string {
	if len(names) > namesInMessage {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:namesInMessage], ", "), len(names)-namesInMessage)
	}
	return strings.Join(names, ", ")
}

// inUse reports whether a CRD or an XRD has instances, or a composite refers to a Composition.
func (r *remover) inUse(ctx context.Context, object *unstructured.Unstructured) (bool, error) {
	spec := field.Map(object.Object, "spec")
	switch object.GroupVersionKind().GroupKind() {
	case xpkg.CRD:
		return r.hasInstances(ctx, object.GetName())
	case xpkg.XRD:
		claims := field.Text(spec, "claimNames", "plural")
		if used, err := r.hasInstances(ctx, object.GetName()); used || err != nil || claims == "" {
			return used, err
		}
		return r.hasInstances(ctx, claims+"."+field.Text(spec, "group"))
	case xpkg.Composition:
		kind := schema.FromAPIVersionAndKind(field.Text(spec, "compositeTypeRef", "apiVersion"), field.Text(spec, "compositeTypeRef", "kind"))
		return r.isComposedWith(ctx, kind, object.GetName())
	}
	return false, nil
}

func (r *remover) hasInstances(ctx context.Context, name string) (bool, error) {
	var crd extv1.CustomResourceDefinition
	if err := r.live.Get(ctx, client.ObjectKey{Name: name}, &crd); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	kind, served := storageversion.Kind(&crd)
	if !served {
		return true, nil // Instances cannot be listed, so there may be some.
	}
	if !apihelpers.IsCRDConditionTrue(&crd, extv1.Established) {
		return false, nil
	}
	resource := kind.GroupVersion().WithResource(crd.Spec.Names.Plural)
	list, err := r.metadata.Resource(resource).List(ctx, metav1.ListOptions{Limit: 1})
	return err == nil && len(list.Items) > 0, err
}

func (r *remover) isComposedWith(ctx context.Context, kind schema.GroupVersionKind, composition string) (bool, error) {
	// The version is not given, because an upgrade may have dropped the one that the Composition names.
	mapping, err := r.hub.client.RESTMapper().RESTMapping(kind.GroupKind())
	if meta.IsNoMatchError(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	composites, err := storageversion.List(ctx, r.live, mapping.GroupVersionKind)
	// A kind that is gone has no composites. One that only moved to another version may have.
	if apierrors.IsNotFound(err) {
		return r.hasInstances(ctx, mapping.Resource.GroupResource().String())
	}
	return slices.ContainsFunc(composites, func(composite *unstructured.Unstructured) bool {
		return field.Text(composite.Object, "spec", "compositionRef", "name") == composition
	}), err
}
