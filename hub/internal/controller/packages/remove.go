package packages

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/internal/content/xpkg"
	"github.com/axle-hub/axle/internal/converge/deletion"
	"github.com/axle-hub/axle/internal/converge/storageversion"
)

const (
	// recheckRemoval paces the one wait that has no watch: for the last instances of a provider's kinds.
	recheckRemoval = 30 * time.Second
	namesInMessage = 5
)

// remove deletes the package's unused objects and lets it go. Garbage collection takes its revisions,
// and with them whatever runs. An orphaning deletion leaves all of that, and so does that of the
// package's own CRD.
func (p *pass) remove(ctx context.Context) (ctrl.Result, error) {
	// Read live, since an orphaning deletion may show only as revisions that have just lost their owner.
	all, err := readInventory(ctx, p.live)
	if err != nil || all.get(p.key) == nil || all.get(p.key).pkg == nil || all.get(p.key).present() {
		return ctrl.Result{}, err
	}
	p.entry = all.get(p.key)
	if err := p.disownObjects(ctx); err != nil {
		return ctrl.Result{}, err
	}
	cause, err := p.deletionCause(ctx)
	if err != nil {
		return ctrl.Result{}, err
	}
	if deletion.Decide(deletion.Facts{Cause: cause}) == deletion.Left {
		return ctrl.Result{}, p.abandon(ctx)
	}
	var refs []pkgv1.ObjectReference
	for _, revision := range p.revisions {
		refs = append(refs, objectsOf(revision)...)
	}
	plan, err := p.planRemoval(ctx, refs, cause)
	if err != nil {
		return ctrl.Result{}, err
	}
	if len(plan.converted) > 0 {
		return ctrl.Result{RequeueAfter: recheckRemoval}, p.patchStatus(ctx, p.pkg, func() {
			setCondition(&p.pkg.GetStatus().Conditions, p.pkg, pkgv1.Installed, metav1.ConditionFalse, keys.ReasonDeleting,
				"The provider stays until these kinds have no instances, which could not be read without its conversion webhook: "+some(plan.converted))
		})
	}
	if err := p.carryOut(ctx, plan); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, p.letGo(ctx)
}

// deletionCause takes one revision without an owner as sign enough of an orphaning deletion, since
// revisions list the same objects.
func (p *pass) deletionCause(ctx context.Context) (deletion.Cause, error) {
	_, seen := p.orphaning.Load(p.pkg.GetUID())
	if seen || slices.ContainsFunc(p.revisions, func(revision pkgv1.Revision) bool { return !metav1.IsControlledBy(revision, p.pkg) }) {
		return deletion.Orphaned, nil
	}
	return p.causes.Of(ctx, pkgv1.GroupVersion.WithKind(string(p.Kind)), p.pkg, true)
}

// abandon frees the revisions from the garbage collector, and removes nothing.
func (p *pass) abandon(ctx context.Context) error {
	for _, revision := range p.revisions {
		if err := p.patch(ctx, revision, func() { revision.SetOwnerReferences(withOwners(revision)) }); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return p.letGo(ctx)
}

// letGo removes the hub's finalizers, the package's last.
func (p *pass) letGo(ctx context.Context) error {
	for _, revision := range p.revisions {
		if err := p.release(ctx, revision, finalizerRevision); err != nil {
			return err
		}
	}
	return p.release(ctx, p.pkg, finalizerPackage)
}

// A removalPlan sorts the objects that a package no longer holds.
type removalPlan struct {
	cause  deletion.Cause
	unused []*unstructured.Unstructured
	kept   []string
	// converted names the kept CRDs that rely on the package's conversion webhook.
	converted []string
}

// deletes reports whether an object goes. One that is in use is still wanted, by what uses it.
func (r removalPlan) deletes(used bool) bool {
	return deletion.Decide(deletion.Facts{Cause: r.cause, Wanted: used}) == deletion.Deleted
}

// planRemoval passes over any object that this package did not install.
func (p *pass) planRemoval(ctx context.Context, refs []pkgv1.ObjectReference, cause deletion.Cause) (plan removalPlan, _ error) {
	plan.cause = cause
	seen := map[string]bool{}
	for _, ref := range refs {
		id := ref.Kind + " " + ref.Name
		if seen[id] || !xpkg.Holds(p.Kind, ref) {
			continue
		}
		seen[id] = true
		live := &unstructured.Unstructured{}
		live.SetGroupVersionKind(metadataOf(ref).GroupVersionKind())
		if err := p.live.Get(ctx, client.ObjectKey{Name: ref.Name}, live); client.IgnoreNotFound(err) != nil {
			return plan, fmt.Errorf("read %s: %w", id, err)
		}
		if live.GetAnnotations()[annotationPackage] != p.String() {
			continue
		}
		switch used, err := p.inUse(ctx, live); {
		case !plan.deletes(used || apierrors.IsForbidden(err)):
			plan.kept = append(plan.kept, id)
			if used && xpkg.KindOf(ref) == xpkg.CRD && hasConversionWebhook(live) {
				plan.converted = append(plan.converted, ref.Name)
			}
		case err != nil:
			return plan, fmt.Errorf("find out whether %s is in use: %w", id, err)
		default:
			plan.unused = append(plan.unused, live)
		}
	}
	return plan, nil
}

func (p *pass) carryOut(ctx context.Context, plan removalPlan) error {
	for _, object := range plan.unused {
		// Asked again, since the plan for a large provider takes a while.
		used, err := p.inUse(ctx, object)
		if err == nil && plan.deletes(used) {
			err = p.client.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())})
		}
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	if len(plan.kept) > 0 {
		p.events.Eventf(p.pkg, nil, corev1.EventTypeWarning, "ObjectsKept", "Remove", "Still in use, and so left in place: %s", some(plan.kept))
	}
	return nil
}

func some(names []string) string {
	if len(names) > namesInMessage {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:namesInMessage], ", "), len(names)-namesInMessage)
	}
	return strings.Join(names, ", ")
}

func (p *pass) inUse(ctx context.Context, object *unstructured.Unstructured) (bool, error) {
	field := func(path ...string) string {
		value, _, _ := unstructured.NestedString(object.Object, append([]string{"spec"}, path...)...)
		return value
	}
	switch object.GroupVersionKind().GroupKind() {
	case xpkg.CRD:
		return p.hasInstances(ctx, object.GetName())
	case xpkg.XRD:
		if used, err := p.hasInstances(ctx, object.GetName()); used || err != nil || field("claimNames", "plural") == "" {
			return used, err
		}
		return p.hasInstances(ctx, field("claimNames", "plural")+"."+field("group"))
	case xpkg.Composition:
		kind := schema.FromAPIVersionAndKind(field("compositeTypeRef", "apiVersion"), field("compositeTypeRef", "kind"))
		return p.isComposedWith(ctx, kind, object.GetName())
	}
	return false, nil
}

func (p *pass) hasInstances(ctx context.Context, name string) (bool, error) {
	var crd extv1.CustomResourceDefinition
	if err := p.live.Get(ctx, client.ObjectKey{Name: name}, &crd); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	kind, served := storageversion.Kind(&crd)
	if !served {
		return true, nil // There is no way to look.
	}
	if !apihelpers.IsCRDConditionTrue(&crd, extv1.Established) {
		return false, nil
	}
	resource := kind.GroupVersion().WithResource(crd.Spec.Names.Plural)
	list, err := p.metadata.Resource(resource).List(ctx, metav1.ListOptions{Limit: 1})
	return err == nil && len(list.Items) > 0, err
}

func (p *pass) isComposedWith(ctx context.Context, kind schema.GroupVersionKind, composition string) (bool, error) {
	// The version that the Composition names may have left with the upgrade.
	mapping, err := p.client.RESTMapper().RESTMapping(kind.GroupKind())
	if meta.IsNoMatchError(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	composites, err := storageversion.List(ctx, p.live, mapping.GroupVersionKind)
	// A kind that is gone has no composites. One that only moved to another version may have.
	if apierrors.IsNotFound(err) {
		return p.hasInstances(ctx, mapping.Resource.GroupResource().String())
	}
	return slices.ContainsFunc(composites, func(composite *unstructured.Unstructured) bool {
		name, _, _ := unstructured.NestedString(composite.Object, "spec", "compositionRef", "name")
		return name == composition
	}), err
}
