package deletion

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
)

// Kinds that hold data, or may.
var (
	VolumeClaimKind = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	VolumeKind      = schema.GroupKind{Kind: "PersistentVolume"}
	NamespaceKind   = schema.GroupKind{Kind: "Namespace"}
	StatefulSetKind = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	CRDKind         = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// Data says what deleting a resource would lose.
type Data struct {
	// What describes the data, as in "it is a volume claim". It is empty if none is known.
	What string
	// Unknown is true if only the cluster can tell: by a Namespace's or a CRD's contents, or by the
	// volume claims that a custom resource owns.
	Unknown bool
}

// Possible reports whether the resource holds data, or may.
func (d Data) Possible() bool { return d.What != "" || d.Unknown }

// DataIn judges a resource or its manifest. override is the holder's annotation
// keys.AnnotationHoldsData, and counts if the resource has none of its own.
func DataIn(u *unstructured.Unstructured, override string) Data {
	// A misspelt value keeps the resource.
	switch cmp.Or(field.Text(u.Object, "metadata", "annotations", keys.AnnotationHoldsData), override) {
	case "":
	case "false":
		return Data{}
	default:
		return Data{What: "the annotation " + keys.AnnotationHoldsData + " says that it holds data"}
	}
	switch kind := u.GroupVersionKind().GroupKind(); {
	case kind == VolumeClaimKind:
		return Data{What: "it is a volume claim"}
	case kind == VolumeKind:
		return Data{What: "it is a volume"}
	case kind == StatefulSetKind && field.Text(u.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete":
		return Data{What: "it deletes its volume claims"}
	case field.Get(u.Object, "spec", "forProvider") != nil:
		return managedResourceData(u)
	default:
		return Data{Unknown: IsContainer(kind) || isCustom(kind)}
	}
}

// IsContainer reports whether deleting a resource of the kind deletes the resources in it.
func IsContainer(kind schema.GroupKind) bool { return kind == NamespaceKind || kind == CRDKind }

func isCustom(kind schema.GroupKind) bool {
	return strings.Contains(kind.Group, ".") && !strings.HasSuffix(kind.Group, ".k8s.io")
}

// managedResourceData judges a managed resource of a Crossplane provider.
func managedResourceData(u *unstructured.Unstructured) Data {
	policies, listed := field.Get(u.Object, "spec", "managementPolicies").([]any)
	deletes := field.Text(u.Object, "spec", "deletionPolicy") != "Orphan" &&
		(!listed || slices.ContainsFunc(policies, func(p any) bool { return p == "*" || p == "Delete" }))
	// These only grant or join, and one that is kept would go on granting.
	joins := slices.ContainsFunc([]string{"Attachment", "Rule", "Binding"}, func(suffix string) bool { return strings.HasSuffix(u.GetKind(), suffix) })
	if !deletes || joins {
		return Data{}
	}
	return Data{What: "it is a provider's resource"}
}

// Incidental reports whether a resource in a Namespace is none of its contents: Kubernetes makes it
// by itself, it is being deleted, or it goes with an owner, which is judged in its place.
func Incidental(u *unstructured.Unstructured) bool {
	kind := u.GroupVersionKind().GroupKind()
	switch {
	case u.GetDeletionTimestamp() != nil:
		return true
	case kind == VolumeClaimKind:
		return false
	case len(u.GetOwnerReferences()) > 0:
		return true
	}
	switch kind.String() {
	case "Event", "Event.events.k8s.io", "Endpoints", "Lease.coordination.k8s.io":
		return true
	case "ServiceAccount":
		return u.GetName() == "default"
	case "ConfigMap":
		return slices.Contains([]string{"kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert"}, u.GetName())
	}
	return false
}
