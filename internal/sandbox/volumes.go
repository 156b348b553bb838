package sandbox

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// bindVolumeClaim stands in for the provisioner of a default StorageClass, since a claim that is not
// Bound is never Healthy. It writes only the status: there is no PersistentVolume, and no storage.
func (k *kubelet) bindVolumeClaim(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	if claim.Spec.StorageClassName != nil || claim.Status.Phase != corev1.ClaimPending || claim.DeletionTimestamp != nil {
		return nil
	}
	bound := claim.DeepCopy()
	bound.Status.Phase, bound.Status.AccessModes, bound.Status.Capacity = corev1.ClaimBound, claim.Spec.AccessModes, claim.Spec.Resources.Requests
	_, err := k.api.PersistentVolumeClaims(claim.Namespace).UpdateStatus(ctx, bound, metav1.UpdateOptions{})
	return err
}
