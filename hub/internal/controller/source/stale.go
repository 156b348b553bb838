package source

import (
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/apis/crds"
	"github.com/axle-hub/axle/apis/field"
	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// A staleResource is one that the Source applied, and that its folder no longer has.
type staleResource struct {
	id   folder.ID
	live *store.Item
	// facts are those that take no request to find out, and no wait.
	facts deletion.Facts
	// takenBy names the Source whose folder has it now.
	takenBy string

	// defines is the kind of a CRD.
	defines schema.GroupKind
	// config and drained are of a spoke. They are nil if it cannot be decoded, or has no condition Drained.
	config  *spokev1.ProviderConfig
	drained *metav1.Condition
}

func newStaleResource(snap *snapshot, id folder.ID, live *store.Item, cause deletion.Cause) staleResource {
	switch {
	case cause.Orphans():
	case snap.kinds.isHolder(id.GroupKind):
		cause = deletion.ByName // Its own controller decides for what is below it.
	default:
		cause = deletion.LeftFolder
	}
	r := staleResource{id: id, live: live, facts: deletion.Facts{
		Cause:        cause,
		Wanted:       isComposed(live),
		OrphanPolicy: live.Annotations[fleet.AnnotationPrune] == "Disabled" || isInstalled(id, snap.hubNamespace),
		Origin:       removal.OriginOf(live),
		Owned:        removal.OwnsAdopted(snap.source, live),
		DeleteData:   snap.environments.Named(snap.source.Spec.Environment).DeletesData(),
	}}
	switch id.GroupKind {
	case kindCRD:
		_, r.defines.Group, _ = strings.Cut(id.Name, ".")
		r.defines.Kind = field.Text(live.Unstructured().Object, "spec", "names", "kind")
	case kindSpoke:
		r.drained = meta.FindStatusCondition(status.Conditions(live.Unstructured()), keys.Drained)
		if config := (&spokev1.ProviderConfig{}); live.Decode(config) == nil {
			r.config = config
		}
	}
	return r
}

// fate is what becomes of the resource, given what facts leaves open.
func (r staleResource) fate(replacing, holdsData bool) deletion.Fate {
	f := r.facts
	f.Wanted, f.Replacing, f.HoldsData = f.Wanted || r.takenBy != "", replacing, holdsData
	return deletion.Decide(f)
}

// mayHaveMoved reports whether another Source could still turn out to want the resource.
func (r staleResource) mayHaveMoved() bool { return r.takenBy == "" && r.live.DeletionTimestamp == nil }

// stays reports whether the resource stays on the hub, whatever it holds.
func (r staleResource) stays() bool { return r.fate(false, false) != deletion.Deleted }

// awaitsDeletion reports whether the resource is to be deleted unless it holds data, and neither that nor a drain has begun.
func (r staleResource) awaitsDeletion() bool {
	return r.mayHaveMoved() && !r.stays() && drainedBy(r.live) == ""
}

// contains reports whether deleting the resource, a Namespace or a CRD, would delete another.
func (r staleResource) contains(id folder.ID) bool {
	if r.id.GroupKind == kindCRD {
		return id.GroupKind == r.defines
	}
	return id.Namespace == r.id.Name
}

// isInstalled reports whether the hub makes a resource for itself when it starts.
func isInstalled(id folder.ID, hubNamespace string) bool {
	return id.GroupKind == kindNamespace && id.Name == hubNamespace || id.GroupKind == kindCRD && installedCRDs().Has(id.Name)
}

var installedCRDs = sync.OnceValue(func() sets.Set[string] {
	all, _ := crds.All() // The hub does not start unless they can be read.
	names := sets.New[string]()
	for _, crd := range all {
		names.Insert(crd.Name)
	}
	return names
})
