package converge

import (
	"bytes"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/compare"
	"github.com/axle-hub/axle/internal/converge/mark"
)

// This file builds the patches of managedFields that let an apply remove a field which another manager set.

// provider-kubernetes applies as providerApplyPrefix and the Object's name. Before it used server-side
// apply, it wrote every Object's resource as providerClientSide.
const (
	providerApplyPrefix = "provider-kubernetes/"
	providerClientSide  = "crossplane-kubernetes-provider"
)

// isProviderClientSide tells the provider's write of a whole resource from that of a finalizer, which has
// the same manager.
func isProviderClientSide(m compare.Manager) bool {
	return m.Name == providerClientSide && m.Holds("metadata", "annotations", compare.LastApplied)
}

// writtenByProvider reports whether provider-kubernetes wrote the whole resource.
func writtenByProvider(live *unstructured.Unstructured) bool {
	return slices.ContainsFunc(compare.Managers(live.Object), func(m compare.Manager) bool {
		return strings.HasPrefix(m.Name, providerApplyPrefix) || isProviderClientSide(m)
	})
}

// isPredecessor reports whether a manager's fields are this holder's to keep or drop, though its apply
// did not set them.
func isPredecessor(s *spec, live *unstructured.Unstructured, m compare.Manager) bool {
	if m.Subresource != "" {
		return false
	}
	if m.Name == s.manager {
		return !m.Applies // We created the resource while the policies allowed no update.
	}
	if holder, ok := mark.HolderOf(live, m.Name); ok {
		return replacesHolder(s, live, holder)
	}
	// The client-side manager stands for the whole resource, which is not a guest's to take.
	return m.Name == providerApplyPrefix+s.Name || s.Create && isProviderClientSide(m)
}

// takeoverPatch returns the patch that gives our predecessors' fields to our manager, so that the next
// apply removes those that the manifest no longer has. It returns nil if there are none.
func takeoverPatch(s *spec, live *unstructured.Unstructured) map[string]any {
	precedes := func(m compare.Manager) bool { return isPredecessor(s, live, m) }
	if !s.Update || !slices.ContainsFunc(compare.Managers(live.Object), precedes) {
		return nil
	}
	entries := mergeManagers(live, s.manager, func(m compare.Manager) bool { return precedes(m) || m.Name == s.manager })
	if entries == nil {
		return nil
	}
	return metadataPatch(live, map[string]any{"managedFields": entries})
}

// HandBackPatch returns the merge patch that gives a holder's fields to provider-kubernetes's manager for the Object of
// the same name, and takes the holder's mark off. It returns nil if the resource has neither.
func HandBackPatch(live *unstructured.Unstructured, holder string) map[string]any {
	patch, theirs := releasePatch(live, holder), providerApplyPrefix+holder
	if patch == nil {
		return nil
	}
	entries := mergeManagers(live, theirs, func(m compare.Manager) bool {
		return m.Subresource == "" && (m.Name == theirs || m.Name == mark.Manager(holder))
	})
	if entries != nil {
		field.Map(patch, "metadata")["managedFields"] = entries
	}
	return patch
}

// mergeManagers returns the managedFields in which one apply by the manager into has the fields of all that match.
// It returns nil if none does.
func mergeManagers(live *unstructured.Unstructured, into string, matches func(compare.Manager) bool) (kept []any) {
	entries := field.List(live.Object, "metadata", "managedFields")
	var taken []map[string]any
	var version string
	for i, m := range compare.Managers(live.Object) {
		if matches(m) {
			taken, version = append(taken, m.Fields), field.Text(entries[i], "apiVersion")
		} else {
			kept = append(kept, entries[i])
		}
	}
	fields, err := unionWithoutFinalizers(taken)
	if err != nil || len(taken) == 0 {
		return nil // The server ignores a set that it cannot parse, too.
	}
	return append(kept, map[string]any{"manager": into, "operation": "Apply", "apiVersion": version, "fieldsType": "FieldsV1", "fieldsV1": fields})
}

// canPostponeTakeover reports whether the holder's first apply to a resource of provider-kubernetes would change
// and remove none of its fields. That apply is then the only write, and the takeover comes with the next change.
func canPostponeTakeover(s *spec, live *unstructured.Unstructured, a assessment) bool {
	if len(a.changed) > 0 || len(mark.Holders(live)) > 0 {
		return false
	}
	return !slices.ContainsFunc(compare.Managers(live.Object), func(m compare.Manager) bool {
		return isPredecessor(s, live, m) && !m.StatedOnly(s.manifest, live.Object)
	})
}

// unionWithoutFinalizers joins sets in the FieldsV1 format. A finalizer is its controller's to remove.
func unionWithoutFinalizers(sets []map[string]any) (fields map[string]any, err error) {
	all := fieldpath.NewSet()
	for _, raw := range sets {
		set := fieldpath.NewSet()
		if err := set.FromJSON(bytes.NewReader(encode(raw))); err != nil {
			return nil, err
		}
		all = all.Union(set)
	}
	data, err := all.RecursiveDifference(fieldpath.NewSet(fieldpath.MakePathOrDie("metadata", "finalizers"))).ToJSON()
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(data, &fields)
	return fields, err
}

// disownPatch returns the patch that takes the fields which body drops from the tools that have owned them
// since before our apply, so that the server removes them. It returns nil if there are none, and for a
// guest, which drops only its own share in someone else's resource.
func disownPatch(s *spec, live *unstructured.Unstructured, body map[string]any) map[string]any {
	if !s.Create {
		return nil
	}
	repeatsOperator := s.target.mayBeCustom() && mark.On(live, s.Name).Yielded
	entries, changed := compare.Disown(live.Object, body, s.manager, s.ignore, func(m compare.Manager) bool {
		return m.Deploys() || repeatsOperator && isController(m) && m.Subresource == ""
	})
	if !changed {
		return nil
	}
	return metadataPatch(live, map[string]any{"managedFields": entries})
}
