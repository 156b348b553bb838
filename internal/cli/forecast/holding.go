package forecast

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/deletion"
	"github.com/axle-hub/axle/internal/converge/management"
)

// A Key identifies a resource in any API version. The spoke is empty for the hub.
type Key struct {
	Spoke           string
	Kind            schema.GroupKind
	Namespace, Name string
}

// KeyOf returns a resource's key. Only a spoke knows whether a kind has namespaces, so there a missing
// namespace counts as the default one.
func KeyOf(spoke string, r fleetv1.ResourceName) Key {
	if spoke != "" {
		r.Namespace = cmp.Or(r.Namespace, metav1.NamespaceDefault)
	}
	return Key{spoke, schema.FromAPIVersionAndKind(r.APIVersion, r.Kind).GroupKind(), r.Namespace, r.Name}
}

// A Resource is a resource, with what it and its Object say about its deletion.
type Resource struct {
	Spoke    string
	Ref fleetv1.ResourceName
	// CanTakeOver is false if the Object may not create the resource, and so cannot take it over.
	CanTakeOver bool
	// Composite is the outermost nested composite that is let go with it, if there is one.
	Composite *Resource
	// Facts lacks what depends on the change.
	Facts
}

// Key identifies the resource.
func (h Resource) Key() Key { return KeyOf(h.Spoke, h.Ref) }

// AddHolder notes another holder that wants the resource. One that is Apart cannot take it over, and keeps
// its data from being deleted.
func (h *Resource) AddHolder(holder string, apart bool) {
	if !apart {
		h.WantedBy = cmp.Or(h.WantedBy, holder)
		return
	}
	if h.Cause.Asked() || h.DeleteData {
		h.Composite = nil // The composites above it still go.
	}
	h.Cause, h.DeleteData = deletion.WantedElsewhere, false
}

// Fenced reports whether the fence keeps the claims of two namespaces apart. An administrator's holder has none.
func Fenced(environments fleetv1.Environments, a, b string) bool {
	return len(environments) > 0 && a != "" && b != "" && a != b
}

// ResourceOf reads an Object, or any other resource on the hub, whether live or only rendered.
func ResourceOf(u *unstructured.Unstructured) (Resource, error) {
	h := Resource{CanTakeOver: true}
	h.Owned = u.GetAnnotations()[keys.AnnotationOwn] == "true"
	if u.GroupVersionKind().GroupKind() != objectv1.ObjectKind.GroupKind() {
		if u.GetAnnotations()[keys.AnnotationAdopted] != "" {
			h.Origin = deletion.Adopted
		}
		h.setManifest(u, "")
		return h, nil
	}

	var object objectv1.Object
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, &object); err != nil {
		return h, fmt.Errorf("read Object %s: %w", u.GetName(), err)
	}
	may := management.PolicyOf(&object)
	h.Spoke, h.CanTakeOver, h.Owned = object.Spec.Spoke(), may.Create, h.Owned || may.Delete && !may.Create
	if !may.Delete {
		h.KeptBy = "its Object's policy does not allow deletion"
	}
	// References may have changed the name that is in the manifest, so the observed resource comes first.
	resource := manifestAt(u, "status", "atProvider", "manifest")
	if resource.GetName() != "" {
		h.Origin = converge.OriginOf(resource, u.GetName())
	} else {
		resource = manifestAt(u, "spec", "forProvider", "manifest")
	}
	if xr.Condition(u, keys.Synced).Reason == keys.ReasonHeldByAnotherHub {
		h.Origin = deletion.OtherHub
	}
	h.setManifest(resource, u.GetAnnotations()[keys.AnnotationHoldsData])
	h.Ref.Name = cmp.Or(h.Ref.Name, u.GetName())
	return h, nil
}

func (h *Resource) setManifest(resource *unstructured.Unstructured, holdsData string) {
	h.Ref = fleetv1.ResourceName{APIVersion: resource.GetAPIVersion(), Kind: resource.GetKind(), Namespace: resource.GetNamespace(), Name: resource.GetName()}
	h.Kind, h.Data = resource.GroupVersionKind().GroupKind(), deletion.DataIn(resource, holdsData)
}

func manifestAt(object *unstructured.Unstructured, path ...string) *unstructured.Unstructured {
	field, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	manifest, _ := field.(map[string]any)
	return &unstructured.Unstructured{Object: manifest}
}
