package forecast

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/cli/lookup"
)

// An Object is one on a hub, without its manifest.
type Object struct {
	Name   string
	Labels map[string]string
	Resource
}

// Objects holds a hub's Objects by their resource.
type Objects map[Key][]Object

// ReadObjects leaves out those that are being deleted, since they want nothing.
func ReadObjects(ctx context.Context, h lookup.Client) (Objects, error) {
	objects := Objects{}
	return objects, h.ForEach(ctx, objectv1.ObjectKind, func(u *unstructured.Unstructured) error {
		holding, err := ResourceOf(u)
		if err == nil && u.GetDeletionTimestamp() == nil {
			objects[holding.Key()] = append(objects[holding.Key()], Object{u.GetName(), u.GetLabels(), holding})
		}
		return err
	})
}

// OtherHolders returns the Objects that want the resource, and are not among those that go.
func (all Objects) OtherHolders(resource Key, goes func(Object) bool) []Object {
	return slices.DeleteFunc(slices.Clone(all[resource]), func(o Object) bool { return !o.CanTakeOver || goes(o) })
}

func (o Object) String() string { return "Object " + o.Name }

// ClaimNamespace is empty for an administrator's Object.
func (o Object) ClaimNamespace() string { return o.Labels[keys.LabelClaimNamespace] }
