package converge

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/contents"
)

// occupants returns a resource that an Object holds and one that is retained, if deleting a Namespace or
// a CRD would take such along. It asks the cluster, since an engine that has just started has not been
// told of every Object yet.
func (p *pass) occupants(ref cluster.Ref, home *unstructured.Unstructured) (held, kept *cluster.Ref, err error) {
	anyRetained := false
	held, err = contents.Find(p.ctx, p.engine.client, home, managedSelector, func(u *unstructured.Unstructured) bool {
		anyRetained = anyRetained || isRetained(u)
		return len(holders(u)) > 0 && !isRetained(u)
	})
	if held == nil && err == nil && anyRetained {
		kept, err = contents.Find(p.ctx, p.engine.client, home, managedSelector, isRetained)
	}
	return held, kept, failed("look into", ref, err)
}

func isRetained(live *unstructured.Unstructured) bool {
	return vacatedBy(live, retained) != "" && len(otherHolders(live, "")) == 0 && live.GetDeletionTimestamp() == nil
}

// going reports whether every Object that holds a resource is known to have turned from it.
func (p *pass) going(live *unstructured.Unstructured) bool {
	objects := otherHolders(live, "")
	return len(objects) > 0 && !slices.ContainsFunc(objects, func(object string) bool {
		d, known := p.engine.desired(object)
		other := plan{Desired: d}
		return !known || other.read() != nil || other.target.is(live.GroupVersionKind().GroupKind()) &&
			other.target.Name == live.GetName() && (other.target.Namespace == "" || other.target.Namespace == live.GetNamespace())
	})
}

// awaitOccupant returns a problem for as long as the occupant last found stands in the way.
func (r *remover) awaitOccupant() (*Problem, error) {
	occupant, watched, err := r.await(*r.occupied)
	if err != nil {
		return nil, err
	}
	// A retained occupant makes its home retained too, unless a person has asked for that to go.
	if occupant == nil || len(holders(occupant)) == 0 || isRetained(occupant) && !r.retired.Retained {
		r.occupied = nil
		return nil, nil
	}
	if !watched {
		r.at(time.Now().Add(blindRetry))
	}
	whose := "of Object " + some(holders(occupant))
	if isRetained(occupant) {
		whose = "which is retained"
	}
	return &Problem{RemovalWaiting, fmt.Sprintf("%s is not deleted while %s, %s, lives in it", r.old, r.occupied, whose)}, nil
}
