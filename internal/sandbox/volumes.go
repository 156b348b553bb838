package sandbox

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// bindVolumeClaim stands in for the provisioner of a default StorageClass, since a claim that is not
// Bound is never Healthy. It writes only the status: there is no PersistentVolume, and no storage.
func bindVolumeClaim(ctx context.Context, api corev1client.CoreV1Interface, claim *corev1.PersistentVolumeClaim) error {
	if claim.Spec.StorageClassName != nil || claim.Status.Phase != corev1.ClaimPending || claim.DeletionTimestamp != nil {
		return nil
	}
	bound := claim.DeepCopy()
	bound.Status.Phase, bound.Status.AccessModes, bound.Status.Capacity = corev1.ClaimBound, claim.Spec.AccessModes, claim.Spec.Resources.Requests
	_, err := api.PersistentVolumeClaims(claim.Namespace).UpdateStatus(ctx, bound, metav1.UpdateOptions{})
	return err
}
