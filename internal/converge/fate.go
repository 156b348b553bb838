package converge

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/internal/converge/contents"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// step makes the one write that a retired resource's fate calls for.
func (r *remover) step(old *unstructured.Unstructured, attempt int) (*Problem, error) {
	r.data, r.holder = "", r.plan.Name
	switch {
	case r.deleted != "" && old.GetDeletionTimestamp() != nil:
		return r.awaitDeletion(old)
	case r.deleted != "":
		r.deleted = "" // The cluster has been restored.
		return nil, errMoved
	case r.plan.ofAnotherNamespace(old):
		return nil, nil
	case r.retired.Retained:
		if r.holder = vacatedBy(old, retained); r.holder == "" {
			return nil, nil
		}
	}
	facts := r.facts(old)
	if deletion.Decide(facts) == deletion.Deleted {
		if old.GetDeletionTimestamp() != nil {
			r.deleted = old.GetUID()
			return r.awaitDeletion(old)
		}
		// Only now is it worth the requests that looking for data may take.
		if problem, err := r.weighData(old, &facts); problem != nil || err != nil {
			return problem, err
		}
	}
	switch fate := deletion.Decide(facts); {
	case facts.Origin == deletion.OtherHub:
		return nil, nil
	case fate == deletion.Deleted:
		return r.delete(old, attempt)
	case fate == deletion.Retained:
		return nil, r.vacate(old, retained)
	case fate != deletion.HandedOver, r.othersOwn(old) && facts.OrphanPolicy:
		return nil, r.release(old)
	case r.othersOwn(old):
		return nil, r.withdraw(old)
	case r.retired.Retained || !r.holds(old):
		return nil, nil
	}
	return nil, r.vacate(old, handedOver)
}

// holds reports whether the holder has ever written the resource, itself or as provider-kubernetes.
func (r *remover) holds(old *unstructured.Unstructured) bool {
	return holds(old, managerOf(r.holder)) || markOn(old, r.holder).object != "" ||
		holds(old, providerApplyPrefix+r.holder) || holds(old, providerClientSide, "metadata", "annotations", lastApplied)
}

// facts are those that the resource itself shows, beside what the hub has said.
func (r *remover) facts(old *unstructured.Unstructured) deletion.Facts {
	f := deletion.Facts{
		Cause: deletion.LeftRender, Origin: r.origin(old), Owned: r.retired.Own || r.retired.Retained,
		OrphanPolicy: r.retired.Removal != Delete && r.retired.Removal != Prune,
	}
	if r.retired.Removal == Delete {
		f.Cause = deletion.ByName
	}
	if f.Origin != deletion.OtherHub && !r.holds(old) && !r.retired.Observed {
		// The Object never managed to write it. If it was handed over, nobody else is left to remove
		// it, but whoever deleted this Object did not name its data.
		if giver := vacatedBy(old, handedOver); giver != "" {
			r.holder, f.Cause = giver, deletion.LeftRender
		} else {
			f.Origin, f.Owned = deletion.Adopted, false
		}
	}
	f.Wanted = r.retired.Wanted || r.othersOwn(old)
	return f
}

// weighData adds what deleting the resource would lose. It returns a problem while that has to wait.
func (r *remover) weighData(old *unstructured.Unstructured, f *deletion.Facts) (_ *Problem, err error) {
	if !f.Cause.Asked() {
		if r.data, err = contents.Data(r.ctx, r.engine.client, old, r.retired.HoldsData, r.going); err != nil {
			return nil, failed("look into", r.old, err)
		}
		if f.HoldsData = r.data != ""; f.HoldsData {
			return nil, nil
		}
	}
	held, kept, err := r.occupants(r.old, old)
	switch {
	case err != nil:
		return nil, err
	case kept != nil && !r.retired.Retained:
		// Nobody has named that one's data.
		r.data, f.HoldsData, f.Cause = "it contains "+kept.String()+", which is retained", true, deletion.LeftRender
		return nil, nil
	}
	if r.occupied = cmp.Or(held, kept); r.occupied == nil {
		return nil, nil
	}
	if problem, err := r.awaitOccupant(); problem != nil || err != nil {
		return problem, err
	}
	return nil, errMoved
}
