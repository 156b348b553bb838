package fate

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/cli/hubclient"
)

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
