package converge

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/compare"
	"github.com/axle-hub/axle/internal/converge/deletion"
	"github.com/axle-hub/axle/internal/converge/mark"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// This file decides, from a resource's marks and managed fields, who made it and who may write it.

// manages reports whether a field manager owns the field at path or, without a path, any field.
func manages(live *unstructured.Unstructured, manager string, path ...string) bool {
	return slices.ContainsFunc(compare.Managers(live.Object), func(m compare.Manager) bool { return m.Name == manager && m.Holds(path...) })
}

// OriginOf reads from a holder's mark whether its resource was made or adopted.
func OriginOf(live *unstructured.Unstructured, holder string) deletion.Origin {
	if mark.On(live, holder).Made() {
		return deletion.Made
	}
	return deletion.Adopted
}

// wasMade reports whether any holder created the resource, or provider-kubernetes did before them.
// MadeUID is history.madeUID, which still tells after a replace has dropped the marks.
func wasMade(live *unstructured.Unstructured, holder string, madeUID types.UID) bool {
	own := mark.On(live, holder)
	if live.GetUID() == madeUID || own.Made() {
		return true
	}
	for key, text := range live.GetAnnotations() {
		// Only a mark that a holder wrote counts: controllers copy annotations to what they make.
		if strings.HasPrefix(key, mark.Prefix) && mark.Parse(text).Made() && slices.ContainsFunc(compare.Managers(live.Object), func(m compare.Manager) bool {
			return strings.HasPrefix(m.Name, mark.Prefix) && m.Holds("metadata", "annotations", key)
		}) {
			return true
		}
	}
	return own.Holder == "" && writtenByProvider(live)
}

// originOf says who created a resource.
func originOf(s *spec, live *unstructured.Unstructured, madeUID types.UID) deletion.Origin {
	switch {
	case otherHub(s, live) != "":
		return deletion.OtherHub
	case wasMade(live, s.Name, madeUID):
		return deletion.Made
	}
	return deletion.Adopted
}

func isFromOtherHub(s *spec, m mark.Mark) bool {
	return m.Hub != "" && len(s.Hubs) > 0 && !slices.Contains(s.Hubs, m.Hub)
}

// otherHub returns the ID of another hub that holds the resource, or "".
func otherHub(s *spec, live *unstructured.Unstructured) string {
	for _, holder := range mark.Holders(live) {
		if m := mark.On(live, holder); isFromOtherHub(s, m) {
			return m.Hub
		}
	}
	return ""
}

// belongsToOtherNamespace reports whether a resource is that of a claim in another namespace of the hub,
// which may have retained it or be handing it over. A holder that shares it already goes on doing so.
func belongsToOtherNamespace(s *spec, live *unstructured.Unstructured) bool {
	if s.ClaimNamespace == "" {
		return false
	}
	foreign := func(m mark.Mark) bool { return m.ClaimNamespace != "" && m.ClaimNamespace != s.ClaimNamespace }
	holders := mark.Holders(live)
	// A guest that may now create the resource counts as new to it.
	if own := mark.On(live, s.Name); slices.Contains(holders, s.Name) && own.State == mark.Held && !foreign(own) && own.Guest != s.Create {
		return false
	}
	return slices.ContainsFunc(holders, func(holder string) bool {
		m := mark.On(live, holder)
		return foreign(m) && !m.Guest
	})
}

// checkForeignOwner reports whether the resource must not be written, because it is another hub's or
// another namespace's.
//
// The latter is no problem if the resource is as the manifest asks, as when each claim states the Namespace
// that all use. A manifest with secret values never counts as met: that would tell whether a guess was right.
func checkForeignOwner(s *spec, o observation) (problem *Problem, foreign bool) {
	if o.live == nil {
		return nil, false
	}
	if s.Update && !s.Reclaim {
		if id := otherHub(s, o.live); id != "" {
			return &Problem{HeldByAnotherHub, fmt.Sprintf("%s is delivered by another hub, with the ID %s: if this hub replaces that one, run `axle spoke reclaim`", o.ref, id)}, true
		}
	}
	if !s.writes() || !belongsToOtherNamespace(s, o.live) {
		return nil, false
	}
	wanted := comparedPart(s.manifest, o.ref.Kind.HasStatus)
	if len(s.secret) == 0 && len(compare.Comparison{}.Differences(wanted, o.live.Object)) == 0 {
		return nil, true
	}
	return &Problem{HeldByAnotherNamespace, o.ref.String() + " belongs to a claim in another namespace of the hub, and is not changed"}, true
}

// replacesHolder reports whether the spec's holder takes another's place on a resource.
func replacesHolder(s *spec, live *unstructured.Unstructured, other string) bool {
	m := mark.On(live, other)
	return m.State != mark.Held || slices.Contains(s.Replaces, other) || s.Reclaim && isFromOtherHub(s, m)
}

// checkConflicts returns a refusal if another holder owns one of the fields in conflict. Fields of any
// other manager are taken by force.
func checkConflicts(s *spec, o observation, conflicts []cluster.Conflict, others peers) error {
	if o.live == nil {
		return nil
	}
	var holders, fields []string
	for _, c := range conflicts {
		holder, ok := mark.HolderOf(o.live, c.Manager)
		if !ok || c.Manager == s.manager || replacesHolder(s, o.live, holder) || hasSameManifest(s, others, holder) {
			continue
		}
		if s.Withheld {
			c.Field = redact.FieldPath(c.Field)
		}
		holders, fields = append(holders, holder), append(fields, c.Field)
	}
	if len(holders) == 0 {
		return nil
	}
	return refusal{reason: FieldHeld, message: fmt.Sprintf("%s holds %s of %s", listHolders(holders), listSome(fields), o.ref)}
}

// hasSameManifest reports whether another holder asks for the same as the spec. Two that share a resource
// and change in step would otherwise each wait for the other.
func hasSameManifest(s *spec, others peers, holder string) bool {
	d, known := others(holder)
	other, err := parseSpec(d)
	return known && err == nil && other.digest == s.digest && other.secretSum == s.secretSum
}

// ownershipState is what a refused write to an existing resource depends on: its identity, its generation
// and what its holders own. It leaves out the status, which changes all the time.
func ownershipState(live *unstructured.Unstructured) []any {
	state := []any{live.GetUID(), live.GetGeneration()}
	for _, m := range compare.Managers(live.Object) {
		if holder, ok := mark.HolderOf(live, m.Name); ok {
			state = append(state, m.Name, m.Fields, mark.On(live, holder).String())
		}
	}
	return state
}
