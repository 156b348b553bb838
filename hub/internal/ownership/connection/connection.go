// Package connection publishes the connection secrets of claims, composites and Objects.
// Start at Publisher.
package connection

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/orphan"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// SecretType is the type of every connection secret.
const SecretType corev1.SecretType = "connection.crossplane.io/v1alpha1"

// SecretKind is the kind of a Secret.
var SecretKind = corev1.SchemeGroupVersion.WithKind("Secret")

// ErrTaken says that a Secret of that name exists, and is not the owner's to write.
var ErrTaken = errors.New("exists already")

// A Secret is the connection secret that an owner asks for.
type Secret struct {
	Key       client.ObjectKey
	OwnerKind schema.GroupVersionKind
	Owner     metav1.Object
	// Copy is set for a claim's secret, which has exactly the keys of its composite's and names no
	// parent. In any other a key stays once written, as in Crossplane, so that a resource which cannot
	// be read for a while takes no password away.
	Copy bool
}

// KeyOf returns the Secret that a resource's spec.writeConnectionSecretToRef names.
func KeyOf(u *unstructured.Unstructured) (key client.ObjectKey, ok bool) {
	ref := field.Map(u.Object, "spec", "writeConnectionSecretToRef")
	key = client.ObjectKey{Namespace: cmp.Or(field.Text(ref, "namespace"), u.GetNamespace()), Name: field.Text(ref, "name")}
	return key, key.Namespace != "" && key.Name != ""
}

// CheckOwner returns an error that wraps ErrTaken unless the owner may write a live Secret of that type.
func (s Secret) CheckOwner(live metav1.Object, secretType corev1.SecretType) error {
	parent, has, own := s.ownerOf(live)
	switch {
	case has && !own:
		return fmt.Errorf("the connection secret %s %w, and %s controls it", s.Key, ErrTaken, parent)
	case !has && secretType != SecretType:
		return fmt.Errorf("the connection secret %s %w, and is not of type %s", s.Key, ErrTaken, SecretType)
	}
	return nil
}

// ownerOf returns whose a live Secret is, and whether that is the owner. It goes by name, since a restore
// changes UIDs. A claim's copy goes by its controller alone: it may have been a composite's
// secret before, and still name that as its parent.
func (s Secret) ownerOf(live metav1.Object) (_ lineage.Ref, has, own bool) {
	if s.Copy {
		live = &metav1.ObjectMeta{Namespace: live.GetNamespace(), OwnerReferences: live.GetOwnerReferences()}
	}
	parent, has := lineage.Parent(live)
	return parent, has, lineage.IsChild(live, lineage.To(s.OwnerKind, s.Owner).ID())
}

// desired returns the Secret to write, or nil if live has the details already. live may be nil.
func (s Secret) desired(live *unstructured.Unstructured, details map[string][]byte) (*unstructured.Unstructured, error) {
	next := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Secret", "type": string(SecretType),
		"metadata": map[string]any{"namespace": s.Key.Namespace, "name": s.Key.Name},
	}}
	if live != nil {
		if err := s.CheckOwner(live, corev1.SecretType(field.Text(live.Object, "type"))); err != nil {
			return nil, err
		}
		next = live.DeepCopy()
	}
	if s.Copy {
		delete(next.Object, "data")
	} else {
		field.Put(next.Object, lineage.To(s.OwnerKind, s.Owner).Mark(), "metadata", "annotations", lineage.AnnotationParent)
	}
	for key, value := range details {
		field.Put(next.Object, base64.StdEncoding.EncodeToString(value), "data", key)
	}
	controlled := metav1.IsControlledBy(next, s.Owner)
	if controlled && reflect.DeepEqual(live, next) {
		return nil, nil
	}
	if !controlled || s.Copy {
		owner := metav1.NewControllerRef(s.Owner, s.OwnerKind)
		if s.Copy {
			owner.BlockOwnerDeletion = nil
		}
		next.SetOwnerReferences([]metav1.OwnerReference{*owner})
	}
	return next, nil
}

// A Publisher writes and deletes connection secrets. The caller asks the fence first. It must watch the
// Secret through the Store: the manager's cache may report a change before the Store shows it.
type Publisher struct {
	Store *store.Store
	// Live reads from the API server.
	Live         client.Reader
	FieldManager string
}

// Publish makes the Secret hold the details, and reports whether that took a write.
func (p Publisher) Publish(ctx context.Context, s Secret, details map[string][]byte) (wrote bool, err error) {
	item, err := p.Store.Get(ctx, SecretKind, s.Key)
	if client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("read the connection secret %s: %w", s.Key, err)
	}
	var live *unstructured.Unstructured
	write := p.Store.Create
	if item != nil {
		live, write = item.Unstructured(), p.Store.Update
	}
	next, err := s.desired(live, details)
	if next == nil {
		return false, err
	}
	if live != nil {
		if err := orphan.CheckAdoption(ctx, p.Live, s.OwnerKind, s.Owner, live); err != nil {
			return false, err
		}
	}
	if _, err := write(ctx, next, p.FieldManager); err != nil {
		return false, fmt.Errorf("write the connection secret %s: %w", s.Key, redact.Refusal("Secret", err))
	}
	return true, nil
}

// Unpublish deletes the Secret if the owner controls it, and is not being deleted with --cascade=orphan.
// The garbage collector would too, but only once it has learnt of the owner's kind.
func (p Publisher) Unpublish(ctx context.Context, s Secret) error {
	if orphan.Requested(s.Owner) {
		return nil
	}
	item, err := p.Store.Get(ctx, SecretKind, s.Key)
	if err == nil && s.controls(item) {
		err = p.Store.DeleteUnchanged(ctx, item)
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete the connection secret %s: %w", s.Key, err)
	}
	return nil
}

// controls goes by name for a claim's copy, which a restore leaves with the UID of the former claim.
func (s Secret) controls(live metav1.Object) bool {
	_, _, own := s.ownerOf(live)
	return metav1.IsControlledBy(live, s.Owner) || s.Copy && own
}
