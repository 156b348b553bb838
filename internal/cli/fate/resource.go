package fate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/field"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/cli/hubclient"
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

// An Object is an Object on a hub, with its resource and without its manifest.
type Object struct {
	types.NamespacedName
	Labels map[string]string
	Resource
}

// Objects holds a hub's Objects by their resource.
type Objects map[Key][]Object

// ReadObjects lists a hub's Objects. It leaves out those that are being deleted, since they want nothing.
func ReadObjects(ctx context.Context, h hubclient.Client) (Objects, error) {
	objects := Objects{}
	return objects, h.ForEach(ctx, objectv1.ObjectKind, func(u *unstructured.Unstructured) error {
		resource, err := ResourceOf(u)
		if err == nil && u.GetDeletionTimestamp() == nil {
			objects[resource.Key()] = append(objects[resource.Key()], Object{client.ObjectKeyFromObject(u), u.GetLabels(), resource})
		}
		return err
	})
}

// OtherHolders returns the Objects that want the resource, except those for which skip is true.
func (all Objects) OtherHolders(resource Key, skip func(Object) bool) []Object {
	return slices.DeleteFunc(slices.Clone(all[resource]), func(o Object) bool { return !o.CanTakeOver || skip(o) })
}

func (o Object) String() string { return "Object " + o.Name }

// ClaimNamespace is empty for an administrator's Object.
func (o Object) ClaimNamespace() string { return o.Labels[keys.LabelClaimNamespace] }
