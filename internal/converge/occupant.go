package converge

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/field"
)

// occupant returns an Object's resource that deleting a Namespace or a CRD would take along. It asks
// the cluster, since an engine that has just started has not been told of every Object yet.
func (p *pass) occupant(ref cluster.Ref, home *unstructured.Unstructured) (*cluster.Ref, error) {
	kinds, namespace, err := p.kindsIn(home)
	if err != nil {
		return nil, failed("look into", ref, err)
	}
	for _, kind := range kinds {
		var found *cluster.Ref
		scope := cluster.Scope{Resource: kind.GroupVersionResource, Namespace: namespace, Labels: managedSelector}
		_, err := p.engine.client.Each(p.ctx, scope, func(u *unstructured.Unstructured) bool {
			if len(holders(u)) > 0 {
				found = new(kind.Ref(u.GetNamespace(), u.GetName()))
			}
			return found == nil
		})
		if found != nil || err != nil && !cluster.Denied(err) {
			return found, failed("look into", ref, err)
		}
	}
	return nil, nil
}

// kindsIn says where to look for what lives in a resource.
func (p *pass) kindsIn(home *unstructured.Unstructured) (kinds []cluster.Kind, namespace string, err error) {
	switch home.GroupVersionKind().GroupKind() {
	case namespaceKind:
		kinds, err = p.engine.client.Namespaced(p.ctx)
		return kinds, home.GetName(), err
	case crdKind:
		spec := home.Object["spec"]
		for _, version := range field.List(spec, "versions") {
			if field.Get(version, "served") == true {
				gv := schema.GroupVersion{Group: field.Text(spec, "group"), Version: field.Text(version, "name")}
				return []cluster.Kind{{
					GroupVersionResource: gv.WithResource(field.Text(spec, "names", "plural")),
					Name:                 field.Text(spec, "names", "kind"), Namespaced: field.Text(spec, "scope") == "Namespaced",
				}}, "", nil
			}
		}
	}
	return nil, "", nil
}

// awaitOccupant returns a problem for as long as the occupant last found is an Object's.
func (r *remover) awaitOccupant() (*Problem, error) {
	occupant, watched, err := r.await(*r.occupied)
	if err != nil {
		return nil, err
	}
	if occupant == nil || len(holders(occupant)) == 0 {
		r.occupied = nil
		return nil, nil
	}
	if !watched {
		r.at(time.Now().Add(blindRetry))
	}
	return &Problem{RemovalWaiting, fmt.Sprintf("%s is not deleted while %s, of Object %s, lives in it",
		r.old, r.occupied, some(holders(occupant)))}, nil
}
