package converge

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/compare"
	"github.com/axle-hub/axle/internal/converge/deletion"
	"github.com/axle-hub/axle/internal/converge/mark"
)

// This file decides what to do with a retired resource, and builds the writes. It makes no request.

// removalAction is the write that carries out a retired resource's fate.
type removalAction string

const (
	// leaveAlone writes nothing.
	leaveAlone     removalAction = "leave alone"
	deleteResource removalAction = "delete"
	// markRetained and markHandedOver change only the state in the holder's mark.
	markRetained   removalAction = "mark as retained"
	markHandedOver removalAction = "mark as handed over"
	// releaseResource takes off the holder's manager and mark, and leaves the values.
	releaseResource removalAction = "release"
	// withdrawFields also removes the values that no other manager owns.
	withdrawFields removalAction = "withdraw"
)

// removalPlan is what the resource and the hub say about a retired resource's fate.
type removalPlan struct {
	// holder is the one that gives the resource up: the spec's, or one that has retained it or handed it over.
	holder string
	// facts lacks HoldsData until the remover has looked for data, which may take many requests.
	facts deletion.Facts
	// shared is true if another holder owns the resource too.
	shared bool
	// canHandOver is true if the holder has written the resource, and so has something to hand over.
	canHandOver bool
}

// planRemoval returns false for a resource that is not this holder's to touch. MadeUID is history.madeUID.
func planRemoval(s *spec, retired Retired, live *unstructured.Unstructured, madeUID types.UID) (_ removalPlan, ok bool) {
	holder := s.Name
	if retired.Retained {
		holder = mark.HolderInState(live, mark.Retained)
	}
	if belongsToOtherNamespace(s, live) || retired.Retained && holder == "" {
		return removalPlan{}, false
	}
	f := deletion.Facts{
		Cause: deletion.LeftRender, Origin: originOf(s, live, madeUID), Owned: retired.Own || retired.Retained,
		OrphanPolicy: retired.Removal != Delete && retired.Removal != Prune,
	}
	if retired.Removal == Delete {
		f.Cause = deletion.ByName
	}
	if f.Origin != deletion.OtherHub && !hasWritten(live, holder) && !retired.Observed {
		// The holder never managed to write the resource. If another handed it over, nobody else is left to
		// remove it, but whoever deleted this holder did not name the other's data.
		if giver := mark.HolderInState(live, mark.HandedOver); giver != "" {
			holder, f.Cause = giver, deletion.LeftRender
		} else {
			f.Origin, f.Owned = deletion.Adopted, false
		}
	}
	shared := hasOtherOwner(live, holder, s.Replaces)
	f.Wanted = retired.Wanted || shared
	return removalPlan{holder: holder, facts: f, shared: shared, canHandOver: !retired.Retained && hasWritten(live, holder)}, true
}

func (p removalPlan) action() removalAction {
	switch fate := deletion.Decide(p.facts); {
	case p.facts.Origin == deletion.OtherHub:
		return leaveAlone
	case fate == deletion.Deleted:
		return deleteResource
	case fate == deletion.Retained:
		return markRetained
	case fate != deletion.HandedOver, p.shared && p.facts.OrphanPolicy:
		return releaseResource
	case p.shared:
		return withdrawFields
	case p.canHandOver:
		return markHandedOver
	}
	return leaveAlone
}

// hasWritten reports whether a holder has ever written the resource, itself or as provider-kubernetes.
func hasWritten(live *unstructured.Unstructured, holder string) bool {
	return manages(live, mark.Manager(holder)) || mark.On(live, holder).Holder != "" ||
		manages(live, providerApplyPrefix+holder) || slices.ContainsFunc(compare.Managers(live.Object), isProviderClientSide)
}

// hasOtherOwner reports whether deleting a resource would take it from another holder than those replaced.
// A guest only adds to what is someone else's, and does not keep its owner from deleting it.
func hasOtherOwner(live *unstructured.Unstructured, holder string, replaced []string) bool {
	isOwner := manages(live, mark.Manager(holder))
	return slices.ContainsFunc(mark.OtherHolders(live, holder), func(other string) bool {
		return !slices.Contains(replaced, other) && (!isOwner || !mark.On(live, other).Guest)
	})
}

// canDeleteWithoutReading reports whether a deletion by name needs no more of a resource than its UID and
// version. A CRD has to be read, since its spec says where to look for its resources.
func canDeleteWithoutReading(s *spec, live *unstructured.Unstructured, madeUID types.UID) bool {
	return live.GetDeletionTimestamp() == nil && slices.Equal(mark.Holders(live), []string{s.Name}) &&
		originOf(s, live, madeUID) == deletion.Made && live.GroupVersionKind().GroupKind() != deletion.CRDKind
}

// statePatch returns the patch that sets the state in a holder's mark, so that the next holder can take the
// resource over. It returns nil if the mark has that state. Adopted goes into a mark that has to be made.
func statePatch(s *spec, live *unstructured.Unstructured, holder string, state mark.State, adopted bool) map[string]any {
	m := mark.On(live, holder)
	if m.State == state {
		return nil
	}
	if m.Holder == "" {
		m = mark.Mark{Holder: holder, Digest: noDelivery, Adopted: adopted, ClaimNamespace: s.ClaimNamespace}
	}
	if m.State = state; len(s.Hubs) > 0 {
		m.Hub = s.Hubs[0]
	}
	return metadataPatch(live, map[string]any{
		"labels": map[string]any{mark.Label: "true"}, "annotations": map[string]any{mark.Key(holder): m.String()},
	})
}

// releasePatch returns the patch that takes a holder's manager and mark off a resource, and the label too
// if no other holder is left. It returns nil if the resource has neither.
func releasePatch(live *unstructured.Unstructured, holder string) map[string]any {
	manager := mark.Manager(holder)
	if !manages(live, manager) && mark.On(live, holder).Holder == "" {
		return nil
	}
	entries := slices.DeleteFunc(slices.Clone(field.List(live.Object, "metadata", "managedFields")), func(entry any) bool {
		return field.Text(entry, "manager") == manager
	})
	if len(entries) == 0 {
		entries = []any{map[string]any{}} // The server takes an empty list for "no change".
	}
	metadata := map[string]any{"managedFields": entries, "annotations": map[string]any{mark.Key(holder): nil}}
	if len(mark.OtherHolders(live, holder)) == 0 {
		metadata["labels"] = map[string]any{mark.Label: nil}
	}
	return metadataPatch(live, metadata)
}

// emptyBody returns the body of an apply that sets no field. It has the resource's version, so that of two
// holders that withdraw at once the second sees that it is the last.
func emptyBody(live *unstructured.Unstructured) map[string]any {
	body := &unstructured.Unstructured{}
	body.SetGroupVersionKind(live.GroupVersionKind())
	body.SetNamespace(live.GetNamespace())
	body.SetName(live.GetName())
	body.SetUID(live.GetUID())
	body.SetResourceVersion(live.GetResourceVersion())
	return body.Object
}
