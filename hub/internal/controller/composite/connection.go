package composite

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/orphan"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// connectionSecret returns the Secret that a resource's writeConnectionSecretToRef names.
func connectionSecret(u *unstructured.Unstructured) (key client.ObjectKey, ok bool) {
	ref := dig(u.Object, "spec", "writeConnectionSecretToRef")
	key = client.ObjectKey{Namespace: cmp.Or(text(ref, "namespace"), u.GetNamespace()), Name: text(ref, "name")}
	return key, key.Namespace != "" && key.Name != ""
}

// secret returns a Secret or nil, and wakes the composite when it changes.
func (t *turn) secret(ctx context.Context, key client.ObjectKey) (*corev1.Secret, error) {
	t.waiting.Add(t.ref.ID(), lineage.ID{GroupKind: secretKind.GroupKind(), Namespace: key.Namespace, Name: key.Name})
	secret := &corev1.Secret{}
	if err := t.h.Client.Get(ctx, key, secret); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read Secret %s: %w", key, err)
	}
	t.secrets.LearnData(secret.Data)
	return secret, nil
}

// detailsOf returns a child's connection details.
func (t *turn) detailsOf(ctx context.Context, u *unstructured.Unstructured) (map[string][]byte, error) {
	key, ok := connectionSecret(u)
	if !ok {
		return nil, nil
	}
	secret, err := t.secret(ctx, key)
	if err != nil || secret == nil {
		return nil, err
	}
	// A refused Secret reads as empty, so that a render can still move the child to another.
	err = t.pass.Read(ctx, lineage.To(secretKind, secret))
	if fence.IsRefused(err) {
		return nil, nil
	}
	return secret.Data, err
}

// ownDetails returns what the composite has published.
func (t *turn) ownDetails(ctx context.Context) (map[string][]byte, error) {
	key, ok := connectionSecret(t.next)
	if !ok {
		return nil, nil
	}
	if err := t.pass.WriteSecret(ctx, key.Namespace, key.Name); err != nil {
		return nil, err
	}
	secret, err := t.secret(ctx, key)
	if err != nil || secret == nil || t.mayWrite(secret) != nil {
		return nil, err
	}
	return secret.Data, nil
}

func (t *turn) mayWrite(secret *corev1.Secret) error {
	holder, held := lineage.Parent(secret)
	switch {
	case held && holder.ID() != t.ref.ID():
		return stallf("the connection secret %s/%s exists already, and %s controls it", secret.Namespace, secret.Name, holder)
	case !held && secret.Type != fence.ConnectionSecretType:
		return stallf("the connection secret %s/%s exists already, and is not of type %s", secret.Namespace, secret.Name, fence.ConnectionSecretType)
	}
	return nil
}

// publish writes the composite's connection secret. As in Crossplane, a key stays once written, so a
// child that is being observed again takes no password away.
func (t *turn) publish(ctx context.Context) error {
	key, ok := connectionSecret(t.stored)
	if !ok {
		return nil
	}
	if err := t.pass.WriteSecret(ctx, key.Namespace, key.Name); err != nil {
		return err
	}
	live, err := t.secret(ctx, key)
	if err != nil {
		return err
	}
	next := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}, Type: fence.ConnectionSecretType}
	if live != nil {
		if err := t.mayWrite(live); err != nil {
			return err
		}
		if err := orphan.MayAdopt(ctx, t.h.Reader, t.kind, t.stored, live); err != nil {
			return err
		}
		next = live.DeepCopy()
	}
	t.fillSecret(next)
	switch {
	case live == nil:
		err = t.h.Client.Create(ctx, next)
	case !equality.Semantic.DeepEqual(live.ObjectMeta, next.ObjectMeta) || !maps.EqualFunc(live.Data, next.Data, bytes.Equal):
		err, t.rewrote = t.h.Client.Update(ctx, next), true
	default:
		return nil
	}
	if apierrors.IsAlreadyExists(err) {
		return errStale
	} else if err != nil {
		return fmt.Errorf("write the connection secret %s: %w", key, redact.Refusal("Secret", err))
	}
	t.memory.published = now()
	return nil
}

func (t *turn) fillSecret(secret *corev1.Secret) {
	if !metav1.IsControlledBy(secret, t.stored) {
		secret.OwnerReferences = []metav1.OwnerReference{t.ownerReference()}
	}
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, lineage.AnnotationParent, t.ref.Mark())
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	for name, value := range t.result.ConnectionDetails {
		if allowed := t.xrd.Spec.ConnectionSecretKeys; len(allowed) == 0 || slices.Contains(allowed, name) {
			secret.Data[name] = value
		}
	}
}

// unpublish deletes the connection secret without waiting for the garbage collector to learn of the kind.
// It reads live, because the cache may not have the secret yet and no turn follows this one.
func (t *turn) unpublish(ctx context.Context) error {
	key, ok := connectionSecret(t.stored)
	if !ok {
		return nil
	}
	secret := &corev1.Secret{}
	err := t.h.Reader.Get(ctx, key, secret)
	if err == nil && metav1.IsControlledBy(secret, t.stored) {
		err = t.h.Client.Delete(ctx, secret, client.Preconditions{UID: &secret.UID})
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete the connection secret %s: %w", key, err)
	}
	return nil
}
