package backup

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/field"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
)

var (
	crdKind            = extv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")
	namespaceKind      = corev1.SchemeGroupVersion.WithKind("Namespace")
	secretKind         = corev1.SchemeGroupVersion.WithKind("Secret")
	configMapKind      = corev1.SchemeGroupVersion.WithKind("ConfigMap")
	environmentKind    = fleetv1.GroupVersion.WithKind("Environment")
	sourceKind         = fleetv1.GroupVersion.WithKind("Source")
	retainedKind       = fleetv1.GroupVersion.WithKind("RetainedResource")
	providerConfigKind = spokev1.GroupVersion.WithKind("ProviderConfig")
	xrdKind            = xpv1.GroupVersion.WithKind(xpv1.CompositeResourceDefinitionKind)
)

// A resourceID names a resource in any version.
type resourceID struct {
	schema.GroupKind
	client.ObjectKey
}

func idOf(u *unstructured.Unstructured) resourceID {
	return resourceID{u.GroupVersionKind().GroupKind(), client.ObjectKeyFromObject(u)}
}

func (i resourceID) String() string { return i.Kind + " " + path.Join(i.Namespace, i.Name) }

func stub(kind schema.GroupVersionKind, namespace, name string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(kind)
	u.SetNamespace(namespace)
	u.SetName(name)
	return u
}

// makePortable drops what is valid only in the cluster that a resource was read from. Owner references
// are the dangerous part: for a UID that is gone, the garbage collector would delete the resource.
func makePortable(u *unstructured.Unstructured) {
	delete(u.Object, "status")
	for _, name := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "deletionGracePeriodSeconds", "ownerReferences"} {
		unstructured.RemoveNestedField(u.Object, "metadata", name)
	}
	u.SetManagedFields(slices.DeleteFunc(u.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Subresource == "status" }))
	if u.GetDeletionTimestamp() != nil {
		u.SetFinalizers(slices.DeleteFunc(u.GetFinalizers(), func(name string) bool {
			return name == metav1.FinalizerDeleteDependents || name == metav1.FinalizerOrphanDependents || name == extv1.CustomResourceCleanupFinalizer
		}))
	}

	switch spec, _ := u.Object["spec"].(map[string]any); u.GroupVersionKind().GroupKind().String() {
	case retainedKind.GroupKind().String():
		delete(spec, "action") // The decision was about the data as it was before the backup.
	case "Service":
		if spec["clusterIP"] != corev1.ClusterIPNone {
			delete(spec, "clusterIP")
			delete(spec, "clusterIPs")
		}
	case "Job.batch":
		if spec["manualSelector"] != true {
			delete(spec, "selector")
			for _, label := range []string{batchv1.ControllerUidLabel, "controller-uid"} {
				unstructured.RemoveNestedField(spec, "template", "metadata", "labels", label)
				unstructured.RemoveNestedField(u.Object, "metadata", "labels", label)
			}
		}
	}
}

// references returns stubs of what else on the hub a resource needs: its namespace, the resources
// that it composes, reads or retains, and the Secrets that it names.
func references(u *unstructured.Unstructured) (refs []*unstructured.Unstructured) {
	add := func(kind schema.GroupVersionKind, namespace, name string) {
		if name != "" && kind.Kind != "" && kind.Version != "" {
			refs = append(refs, stub(kind, namespace, name))
		}
	}
	addTyped := func(ref any) {
		add(schema.FromAPIVersionAndKind(field.Text(ref, "apiVersion"), field.Text(ref, "kind")), field.Text(ref, "namespace"), field.Text(ref, "name"))
	}

	add(namespaceKind, "", u.GetNamespace())
	spec := u.Object["spec"]
	switch idOf(u).GroupKind {
	case crdKind.GroupKind(), xrdKind.GroupKind():
		return refs
	case retainedKind.GroupKind():
		if field.Text(spec, "spoke") == "" {
			addTyped(field.Get(spec, "resource")) // It has no owner that would list it.
		}
	case environmentKind.GroupKind():
		namespaces := field.List(spec, "namespaces")
		if len(namespaces) == 0 {
			namespaces = []any{u.GetName()}
		}
		for _, item := range namespaces {
			name, _ := item.(string)
			add(namespaceKind, "", name)
		}
	case objectv1.ObjectKind.GroupKind():
		for _, ref := range field.List(spec, "references") {
			// Another kind that an Object reads is in the backup already, or belongs to other software.
			if from := field.Get(ref, "patchesFrom"); field.Text(from, "apiVersion") == "v1" && slices.Contains([]string{secretKind.Kind, configMapKind.Kind}, field.Text(from, "kind")) {
				addTyped(from)
			}
		}
		spec = map[string]any{"writeConnectionSecretToRef": field.Get(spec, "writeConnectionSecretToRef")} // The rest is about the spoke.
	}
	for _, ref := range field.List(spec, "resourceRefs") {
		addTyped(ref)
	}
	eachSecretRef("", spec, func(ref any) {
		if namespace := cmp.Or(field.Text(ref, "namespace"), u.GetNamespace()); namespace != "" {
			add(secretKind, namespace, field.Text(ref, "name"))
		}
	})
	return refs
}

// eachSecretRef finds references to Secrets by the suffix of the field's name, on which Axle, Crossplane
// and providers agree.
func eachSecretRef(name string, value any, found func(ref any)) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			eachSecretRef(name, item, found)
		}
	case map[string]any:
		if slices.ContainsFunc([]string{"secretref", "secretrefs", "secrettoref", "secretkeyref"}, func(end string) bool {
			return strings.HasSuffix(strings.ToLower(name), end)
		}) {
			found(value)
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			eachSecretRef(key, value[key], found)
		}
	}
}
