package v1alpha2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/axle-hub/axle/apis/names"
)

// An Object puts a reference finalizer on each resource that it refers to, so that the Object is deleted first.
const (
	referenceDomain = "kubernetes.crossplane.io/"
	referenceName   = "referred-by-"
	// ReferenceFinalizerPrefix starts each such finalizer.
	ReferenceFinalizerPrefix = referenceDomain + referenceName
)

// ReferenceFinalizer has the Object's name and not its UID, so that it can be removed after a restore.
func ReferenceFinalizer(o metav1.Object) string {
	return referenceDomain + names.Hashed(referenceName+o.GetName(), o.GetName())
}

// ProviderKubernetesFinalizer is the reference finalizer that provider-kubernetes sets.
func ProviderKubernetesFinalizer(o metav1.Object) string {
	return ReferenceFinalizerPrefix + "object-" + string(o.GetUID())
}
