package packages

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/apis/names"
	"github.com/axle-hub/axle/internal/converge/compare"
)

const (
	// appliedPrefix starts the annotation with the hash of what a package last applied. Each package has
	// its own, and its own field manager, because several may share a ServiceAccount.
	appliedPrefix = keys.StatePrefix + "applied-"
	// inheritedPrefix starts that annotation's value on a Deployment that is still as Crossplane made it.
	inheritedPrefix = "inherited-"
)

// crossplaneManagers are the field managers under which Crossplane and its RBAC manager wrote what runs a package.
var crossplaneManagers = sets.New("crossplane")

func (k key) appliedAnnotation() string { return appliedPrefix + names.Hash(k.String()) }

func hashOf(object client.Object) (string, error) {
	data, err := json.Marshal(object)
	return names.Hash(string(data)), err
}

// ensure applies one of the objects that run a package: its Deployment, Service, ServiceAccount or a role.
// It makes no request if the cache shows that this would change nothing.
func (r *runner) ensure(ctx context.Context, desired client.Object) error {
	kind, err := r.installed.client.GroupVersionKindFor(desired)
	if err == nil {
		desired.GetObjectKind().SetGroupVersionKind(kind)
		err = r.apply(ctx, desired)
	}
	if err != nil {
		return fmt.Errorf("apply %s %s: %w", kind.Kind, desired.GetName(), err)
	}
	return nil
}

func (r *runner) apply(ctx context.Context, desired client.Object) error {
	hash, err := hashOf(desired)
	if err != nil {
		return err
	}
	setAnnotation(desired, r.appliedAnnotation(), hash)
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(desired)
	if err != nil {
		return err
	}
	delete(fields, "status")
	applied := &unstructured.Unstructured{Object: fields}

	manager := "axle-package-" + names.Hash(r.String())
	live := emptyLike(desired)
	switch err := r.installed.getWorkload(ctx, live); {
	case err == nil:
		if current, err := isCurrent(r.packageState, applied, live); current || err != nil {
			return err
		}
		if err := r.takeOver(ctx, live, desired.GetOwnerReferences(), manager); err != nil {
			return err
		}
	case client.IgnoreNotFound(err) != nil:
		return err
	}
	if err := r.installed.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(applied), client.FieldOwner(manager), client.ForceOwnership); err != nil {
		return err
	}
	live.SetResourceVersion(applied.GetResourceVersion())
	return r.installed.awaitCache(ctx, live)
}

// isCurrent reports whether live needs no write. It fails if live is someone else's.
func isCurrent(p *packageState, desired *unstructured.Unstructured, live client.Object) (bool, error) {
	applied := live.GetAnnotations()[p.appliedAnnotation()]
	if _, shared := live.(*corev1.ServiceAccount); shared {
		// Only the hash counts, or packages that disagree about a shared account would overwrite each other without end.
		return applied == desired.GetAnnotations()[p.appliedAnnotation()], nil
	}
	if applied == "" && !p.ownsThroughRevision(live) && live.GetNamespace() != "" {
		return false, fmt.Errorf("it exists, and does not belong to %s %s", p.Kind, p.Name)
	}
	live.GetObjectKind().SetGroupVersionKind(desired.GroupVersionKind())
	found, err := runtime.DefaultUnstructuredConverter.ToUnstructured(live)
	// live may have more fields, such as the API server's defaults, and more items in a list, such as a sidecar.
	return compare.Subset{UnorderedLists: true}.Holds(desired.Object, found), err
}

// takeOver replaces owners that Crossplane or a restore left, and makes Crossplane's fields the
// manager's, so that the next apply removes those that are no longer wanted.
func (r *runner) takeOver(ctx context.Context, live client.Object, owners []metav1.OwnerReference, manager string) error {
	upgraded := live.DeepCopyObject().(client.Object)
	// A ServiceAccount's fields stay: they include the pull secrets and cloud role that others added.
	if _, shared := live.(*corev1.ServiceAccount); !shared {
		if err := csaupgrade.UpgradeManagedFields(upgraded, crossplaneManagers, manager); err != nil {
			return err
		}
	}
	return r.installed.patch(ctx, live, func() {
		live.SetManagedFields(upgraded.GetManagedFields())
		live.SetOwnerReferences(withOwners(live, owners...))
	})
}

// keepInherited reports whether a Deployment that Crossplane made stays as it is. That spares its pods a
// restart until the desired Deployment changes, so the first call records the hash of what is desired now.
func (r *runner) keepInherited(ctx context.Context, desired, live *appsv1.Deployment, rt *packageRuntime) (bool, error) {
	applied, owner := live.Annotations[r.appliedAnnotation()], metav1.GetControllerOf(live)
	if !rt.issuedByCrossplane || owner == nil || owner.UID != rt.Owner.UID || applied != "" && !strings.HasPrefix(applied, inheritedPrefix) {
		return false, nil
	}
	hash, err := hashOf(desired)
	if err != nil || applied != "" {
		return applied == inheritedPrefix+hash, err
	}
	return true, r.installed.patch(ctx, live, func() { setAnnotation(live, r.appliedAnnotation(), inheritedPrefix+hash) })
}
