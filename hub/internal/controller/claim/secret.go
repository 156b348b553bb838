package claim

import (
	"bytes"
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/orphan"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
)

// publish copies the primary's connection secret to the claim's namespace.
func (p *pass) publish(ctx context.Context) error {
	key, primary := p.secretKey(), p.primaryCopy()
	if key.Name == "" || primary == nil {
		return nil
	}
	source, err := p.connectionSecret(ctx, primary)
	if source == nil {
		return err
	}

	secret := &corev1.Secret{}
	err = p.h.Client.Get(ctx, key, secret)
	missing := apierrors.IsNotFound(err)
	owner := metav1.GetControllerOfNoCopy(secret)
	switch {
	case missing:
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}, Type: fence.ConnectionSecretType}
	case err != nil:
		return fmt.Errorf("get Secret %s: %w", key, err)
	case !controlledBy(secret, p.kind.Claim, p.key.Name) && (owner != nil || secret.Type != fence.ConnectionSecretType):
		p.recheckIn(foreignRecheck)
		return waitf("spec.writeConnectionSecretToRef names Secret %s, which exists and is not this claim's", key)
	case owner != nil && owner.UID == p.claim.GetUID() && maps.EqualFunc(secret.Data, source.Data, bytes.Equal):
		return nil
	}

	if err := orphan.MayAdopt(ctx, p.h.Reader, p.kind.Claim, p.claim, secret); err != nil {
		return err
	}
	secret.Data = source.Data
	secret.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: p.claim.GetAPIVersion(), Kind: p.claim.GetKind(), Name: p.key.Name, UID: p.claim.GetUID(), Controller: new(true),
	}}
	if missing {
		err = p.h.Client.Create(ctx, secret)
	} else {
		err = p.h.Client.Update(ctx, secret)
	}
	if err != nil {
		return fmt.Errorf("write Secret %s: %w", key, err)
	}
	p.memo.published = p.now
	return nil
}

// connectionSecret returns the Secret that the composite wrote, or nil. One that the composite only
// names could be anybody's.
func (p *pass) connectionSecret(ctx context.Context, r *replica) (*corev1.Secret, error) {
	composite := r.item.Unstructured()
	key := types.NamespacedName{
		Namespace: text(composite, "spec", "writeConnectionSecretToRef", "namespace"),
		Name:      text(composite, "spec", "writeConnectionSecretToRef", "name"),
	}
	if key.Name == "" {
		return nil, nil
	}
	secret := &corev1.Secret{}
	err := p.h.Client.Get(ctx, key, secret)
	// The claim must not turn Ready ahead of its secret only because the cache is behind.
	if apierrors.IsNotFound(err) && r.is(keys.Ready) && !meta.IsStatusConditionTrue(status.Conditions(p.claim), keys.Ready) {
		err = p.h.Reader.Get(ctx, key, secret)
	}
	if client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("get Secret %s: %w", key, err)
	}
	if err != nil || !controlledBy(secret, p.kind.Composite, r.name) {
		return nil, nil
	}
	return secret, nil
}

// unpublish deletes the claim's secret, without waiting for the garbage collector to learn the kind.
// It reads live, because the cache may not have the secret yet and no pass follows this one.
func (p *pass) unpublish(ctx context.Context) error {
	key, secret := p.secretKey(), &corev1.Secret{}
	if key.Name == "" || orphan.Asked(p.claim) {
		return nil
	}
	err := p.h.Reader.Get(ctx, key, secret)
	if err == nil && controlledBy(secret, p.kind.Claim, p.key.Name) {
		err = p.h.Client.Delete(ctx, secret, client.Preconditions{UID: &secret.UID})
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete Secret %s: %w", key, err)
	}
	return nil
}

func (p *pass) secretKey() types.NamespacedName {
	return types.NamespacedName{Namespace: p.key.Namespace, Name: text(p.claim, "spec", "writeConnectionSecretToRef", "name")}
}

func controlledBy(o metav1.Object, kind schema.GroupVersionKind, name string) bool {
	return name != "" && controllerName(o, kind) == name
}

// controllerName returns the name of the object's controller if that is of the kind. UIDs are not
// compared, since a restore changes them.
func controllerName(o metav1.Object, kind schema.GroupVersionKind) string {
	owner := metav1.GetControllerOfNoCopy(o)
	if owner == nil || schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind() != kind.GroupKind() {
		return ""
	}
	return owner.Name
}
