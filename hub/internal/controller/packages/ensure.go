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
	// stampPrefix starts the annotation with the hash of what a package last applied. Each package has
	// its own, and its own field manager, because several may share a ServiceAccount.
	stampPrefix = keys.StatePrefix + "applied-"
	// inheritedPrefix marks the stamp of a Deployment that is still as Crossplane made it.
	inheritedPrefix = "inherited-"
)

// crossplaneManagers wrote what runs a package. The roles come from its RBAC manager, which is the same program.
var crossplaneManagers = sets.New("crossplane")

func (k key) stamp() string { return stampPrefix + names.Hash(k.String()) }

func hashOf(object client.Object) (string, error) {
	data, err := json.Marshal(object)
	return names.Hash(string(data)), err
}

// ensure applies one of the objects that run a package, unless the cache shows that it would change nothing.
func (p *pass) ensure(ctx context.Context, desired client.Object) error {
	kind, err := p.client.GroupVersionKindFor(desired)
	if err == nil {
		desired.GetObjectKind().SetGroupVersionKind(kind)
		err = p.apply(ctx, desired)
	}
	if err != nil {
		return fmt.Errorf("apply %s %s: %w", kind.Kind, desired.GetName(), err)
	}
	return nil
}

func (p *pass) apply(ctx context.Context, desired client.Object) error {
	hash, err := hashOf(desired)
	if err != nil {
		return err
	}
	setAnnotation(desired, p.stamp(), hash)
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(desired)
	if err != nil {
		return err
	}
	delete(fields, "status")

	manager := "axle-package-" + names.Hash(p.String())
	live := emptyLike(desired)
	switch err := p.readWorkload(ctx, live); {
	case err == nil:
		if settled, err := p.settled(desired, fields, live); settled || err != nil {
			return err
		}
		if err := p.takeOver(ctx, live, desired.GetOwnerReferences(), manager); err != nil {
			return err
		}
	case client.IgnoreNotFound(err) != nil:
		return err
	}
	applied := &unstructured.Unstructured{Object: fields}
	if err := p.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(applied), client.FieldOwner(manager), client.ForceOwnership); err != nil {
		return err
	}
	live.SetResourceVersion(applied.GetResourceVersion())
	return awaitCache(ctx, p.cache, live)
}

// settled reports whether live needs no write. It fails if live is someone else's.
func (p *pass) settled(desired client.Object, fields map[string]any, live client.Object) (bool, error) {
	stamp := live.GetAnnotations()[p.stamp()]
	if _, shared := live.(*corev1.ServiceAccount); shared {
		// Packages that disagree about a shared account must not overwrite each other without end.
		return stamp == desired.GetAnnotations()[p.stamp()], nil
	}
	if stamp == "" && !p.ownsThroughRevision(live) && live.GetNamespace() != "" {
		return false, fmt.Errorf("it exists, and does not belong to %s %s", p.Kind, p.Name)
	}
	live.GetObjectKind().SetGroupVersionKind(desired.GetObjectKind().GroupVersionKind())
	found, err := runtime.DefaultUnstructuredConverter.ToUnstructured(live)
	return contains(found, fields), err
}

// takeOver replaces owners that Crossplane or a restore left, and makes Crossplane's fields the
// manager's, so that the next apply removes those that are no longer wanted.
func (p *pass) takeOver(ctx context.Context, live client.Object, owners []metav1.OwnerReference, manager string) error {
	upgraded := live.DeepCopyObject().(client.Object)
	// A ServiceAccount's fields stay: they include the pull secrets and cloud role that others added.
	if _, shared := live.(*corev1.ServiceAccount); !shared {
		if err := csaupgrade.UpgradeManagedFields(upgraded, crossplaneManagers, manager); err != nil {
			return err
		}
	}
	return patchThrough(ctx, p.client, p.cache, live, func() {
		live.SetManagedFields(upgraded.GetManagedFields())
		live.SetOwnerReferences(withOwners(live, owners...))
	})
}

// leaveInherited spares the pods that Crossplane started a restart, until there is a change to make.
func (p *pass) leaveInherited(ctx context.Context, desired, live *appsv1.Deployment, at *site) (bool, error) {
	stamp := live.Annotations[p.stamp()]
	controller := metav1.GetControllerOf(live)
	if !at.inherited || controller == nil || controller.UID != at.Owner.UID || stamp != "" && !strings.HasPrefix(stamp, inheritedPrefix) {
		return false, nil
	}
	hash, err := hashOf(desired)
	if err != nil || stamp != "" {
		return stamp == inheritedPrefix+hash, err
	}
	return true, patchThrough(ctx, p.client, p.cache, live, func() { setAnnotation(live, p.stamp(), inheritedPrefix+hash) })
}

// contains reports whether found has every field of wanted. It may have more, such as the API server's
// defaults, and more items in a list, such as a sidecar.
func contains(found, wanted any) bool {
	return compare.Subset{UnorderedLists: true}.Holds(wanted, found)
}
