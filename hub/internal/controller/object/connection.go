package object

import (
	"context"
	"encoding/base64"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/orphan"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/trust/redact"
)

var secretKind = corev1.SchemeGroupVersion.WithKind("Secret")

// publish writes the connection secret. A key stays once written, so that a spoke which cannot be
// read for a while takes no password away.
func (t *turn) publish(ctx context.Context, r *converge.Report) error {
	to := t.object.Spec.WriteConnectionSecretToRef
	if to == nil {
		return nil
	}
	if err := t.pass.WriteSecret(ctx, to.Namespace, to.Name); err != nil {
		return err
	}
	self, ref := lineage.To(objectv1.ObjectKind, t.item), lineage.Ref{GroupVersionKind: secretKind, Namespace: to.Namespace, Name: to.Name}
	item, err := t.read(ctx, ref)
	if err != nil || (item == nil && !r.Current) {
		return err
	}
	secret := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Secret", "type": string(fence.ConnectionSecretType),
		"metadata": map[string]any{"namespace": to.Namespace, "name": to.Name},
	}}
	write := t.h.Store.Create
	if item != nil {
		secret, write = item.Unstructured(), t.h.Store.Update
		if holder, held := lineage.Parent(item); held && holder.ID() != self.ID() || !held && secret.Object["type"] != string(fence.ConnectionSecretType) {
			return invalidf("%s exists already, and is not this Object's connection secret", ref)
		}
	}
	if err := orphan.MayAdopt(ctx, t.h.Reader, objectv1.ObjectKind, t.item, secret); err != nil {
		return err
	}
	before := secret.DeepCopy()
	if !metav1.IsControlledBy(secret, t.item) {
		secret.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(t.item, objectv1.ObjectKind)})
	}
	// The maps on the way to these fields are the API server's or our own.
	_ = unstructured.SetNestedField(secret.Object, self.Mark(), "metadata", "annotations", lineage.AnnotationParent)
	for key, value := range r.Details {
		_ = unstructured.SetNestedField(secret.Object, base64.StdEncoding.EncodeToString(value), "data", key)
	}
	if reflect.DeepEqual(before, secret) {
		return nil
	}
	if _, err := write(ctx, secret, fieldManager); err != nil {
		return fmt.Errorf("write %s: %w", ref, redact.Refusal("Secret", err))
	}
	return nil
}

// unpublish deletes the connection secret without waiting for the garbage collector.
func (t *turn) unpublish(ctx context.Context) error {
	to := t.object.Spec.WriteConnectionSecretToRef
	if to == nil || orphan.Asked(t.item) {
		return nil
	}
	item, err := t.read(ctx, lineage.Ref{GroupVersionKind: secretKind, Namespace: to.Namespace, Name: to.Name})
	if err != nil || item == nil || !metav1.IsControlledBy(item, t.item) {
		return err
	}
	return client.IgnoreNotFound(t.h.Store.DeleteUnchanged(ctx, item))
}
