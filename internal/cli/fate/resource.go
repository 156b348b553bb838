package fate

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/apis/field"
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
func KeyOf(spoke string, ref fleetv1.ResourceName) Key {
	if spoke != "" {
		ref.Namespace = cmp.Or(ref.Namespace, metav1.NamespaceDefault)
	}
	return Key{spoke, schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind(), ref.Namespace, ref.Name}
}

// A Resource is a resource on a spoke or the hub, with the facts that it and its Object give.
type Resource struct {
	Spoke string
	Ref   fleetv1.ResourceName
	// CanTakeOver is false if the Object may not create the resource, and so cannot take it over.
	CanTakeOver bool
	// Composite is the outermost nested composite that is let go with it, if there is one.
	Composite *Resource
	// Facts lacks Cause, DeleteData and WantedBy until the caller adds them, since they depend on the change.
	Facts
}

// Key identifies the resource.
func (r Resource) Key() Key { return KeyOf(r.Spoke, r.Ref) }

// AddHolder records another holder that wants the resource. A Fenced holder cannot take it over, but
// keeps its data from being deleted.
func (r *Resource) AddHolder(holder string, fenced bool) {
	if !fenced {
		r.WantedBy = cmp.Or(r.WantedBy, holder)
		return
	}
	if r.Cause.Asked() || r.DeleteData {
		r.Composite = nil // The composites above it still go.
	}
	r.Cause, r.DeleteData = deletion.WantedElsewhere, false
}

// Fenced reports whether the fence keeps the claims of two namespaces apart. An administrator's
// holder has no namespace, and is never fenced.
func Fenced(environments fleetv1.Environments, a, b string) bool {
	return len(environments) > 0 && a != "" && b != "" && a != b
}

// ResourceOf reads an Object, or any other resource on the hub, whether live or only rendered.
func ResourceOf(u *unstructured.Unstructured) (Resource, error) {
	r := Resource{CanTakeOver: true}
	r.Owned = u.GetAnnotations()[keys.AnnotationOwn] == "true"
	if u.GroupVersionKind().GroupKind() != objectv1.ObjectKind.GroupKind() {
		if u.GetAnnotations()[keys.AnnotationAdopted] != "" {
			r.Origin = deletion.Adopted
		}
		r.setManifest(u, "")
		return r, nil
	}

	var object objectv1.Object
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, &object); err != nil {
		return r, fmt.Errorf("read Object %s: %w", u.GetName(), err)
	}
	may := management.PolicyOf(&object)
	r.Spoke, r.CanTakeOver, r.Owned = object.Spec.Spoke(), may.Create, r.Owned || may.Delete && !may.Create
	if !may.Delete {
		r.KeptBy = "its Object's policy does not allow deletion"
	}
	// References may have changed the name that is in the manifest, so the observed resource comes first.
	resource := &unstructured.Unstructured{Object: field.Map(u.Object, "status", "atProvider", "manifest")}
	if resource.GetName() != "" {
		r.Origin = converge.OriginOf(resource, u.GetName())
	} else {
		resource.Object = field.Map(u.Object, "spec", "forProvider", "manifest")
	}
	if xr.Condition(u, keys.Synced).Reason == keys.ReasonHeldByAnotherHub {
		r.Origin = deletion.OtherHub
	}
	r.setManifest(resource, u.GetAnnotations()[keys.AnnotationHoldsData])
	r.Ref.Name = cmp.Or(r.Ref.Name, u.GetName())
	return r, nil
}

func (r *Resource) setManifest(resource *unstructured.Unstructured, holdsData string) {
	r.Ref = fleetv1.ResourceName{APIVersion: resource.GetAPIVersion(), Kind: resource.GetKind(), Namespace: resource.GetNamespace(), Name: resource.GetName()}
	r.Kind, r.Data = resource.GroupVersionKind().GroupKind(), deletion.DataIn(resource, holdsData)
}
