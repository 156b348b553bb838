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
)

const (
	lastApplied = compare.LastApplied

	// provider-kubernetes applies under the first with the Object's name. Before it used server-side
	// apply, it wrote every Object's resource under the second.
	providerApplyPrefix = "provider-kubernetes/"
	providerClientSide  = "crossplane-kubernetes-provider"
)

// precedes reports whether a manager's fields are this Object's to keep or drop, though our apply did not set them.
func precedes(m compare.Manager, pl *plan, live *unstructured.Unstructured) bool {
	if object, ok := objectBehind(m.Name, live); ok && m.Name != managerOf(pl.Name) {
		return m.Subresource == "" && pl.succeeds(object, live)
	}
	switch {
	case m.Subresource != "":
		return false
	case m.Name == providerClientSide:
		// The provider also adds finalizers under this name, and a guest did not set the whole resource.
		return pl.Create && m.Holds("metadata", "annotations", lastApplied)
	case m.Name == managerOf(pl.Name):
		return !m.Applies // We created it while the policies allowed no update.
	}
	return m.Name == providerApplyPrefix+pl.Name
}

// succeeds reports whether the plan's Object takes another's place on a resource.
func (pl *plan) succeeds(object string, live *unstructured.Unstructured) bool {
	m := markOn(live, object)
	return m.vacancy != "" || slices.Contains(pl.Replaces, object) || pl.Reclaim && pl.foreign(m)
}

// fromProvider reports whether provider-kubernetes wrote the whole resource.
func fromProvider(live *unstructured.Unstructured) bool {
	return slices.ContainsFunc(compare.Managers(live.Object), func(m compare.Manager) bool {
		return strings.HasPrefix(m.Name, providerApplyPrefix) || m.Name == providerClientSide && m.Holds("metadata", "annotations", lastApplied)
	})
}

// handover returns the patch that gives our predecessors' fields to our manager, so that the next
// apply removes those that the manifest no longer has.
func handover(pl *plan, live *unstructured.Unstructured) (patch map[string]any, due bool) {
	manager, entries := managerOf(pl.Name), field.List(live.Object, "metadata", "managedFields")
	var kept []any
	var taken []map[string]any
	var version string
	for i, m := range compare.Managers(live.Object) {
		if !precedes(m, pl, live) && m.Name != manager {
			kept = append(kept, entries[i])
			continue
		}
		due, taken, version = due || precedes(m, pl, live), append(taken, m.Fields), field.Text(entries[i], "apiVersion")
	}
	if !due || !pl.Update {
		return nil, false
	}
	fields, err := union(taken)
	if err != nil {
		return nil, false // The server makes nothing of such a set either.
	}
	ours := map[string]any{"manager": manager, "operation": "Apply", "apiVersion": version, "fieldsType": "FieldsV1", "fieldsV1": fields}
	return map[string]any{"metadata": map[string]any{
		"uid": live.GetUID(), "resourceVersion": live.GetResourceVersion(), "managedFields": append(kept, ours),
	}}, true
}

func union(sets []map[string]any) (fields map[string]any, err error) {
	all := fieldpath.NewSet()
	for _, raw := range sets {
		set := fieldpath.NewSet()
		if err := set.FromJSON(bytes.NewReader(encode(raw))); err != nil {
			return nil, err
		}
		all = all.Union(set)
	}
	// A finalizer is a controller's to remove.
	data, err := all.RecursiveDifference(fieldpath.NewSet(fieldpath.MakePathOrDie("metadata", "finalizers"))).ToJSON()
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(data, &fields)
	return fields, err
}

// disown takes the fields that body drops from those who have held them since before our apply, so
// that the server removes them. A guest drops only its own share in what is someone else's.
func (w *writer) disown(body map[string]any) error {
	if w.live == nil || w.verdict.current || !w.plan.Create {
		return nil
	}
	repeatsOperator := w.plan.target.mayBeCustom() && markOn(w.live, w.plan.Name).yielded
	entries, changed := compare.Disown(w.live.Object, body, managerOf(w.plan.Name), w.plan.ignore, func(m compare.Manager) bool {
		return m.Deploys() || repeatsOperator && isController(m) && m.Subresource == ""
	})
	if !changed {
		return nil
	}
	patch := map[string]any{"metadata": map[string]any{"uid": w.live.GetUID(), "resourceVersion": w.live.GetResourceVersion(), "managedFields": entries}}
	after, err := w.engine.client.Merge(w.ctx, w.ref, patch, managerOf(w.plan.Name))
	if err != nil {
		return w.failed(err)
	}
	w.receive(after)
	return nil
}

func (w *writer) takeOver(patch map[string]any) error {
	unheld := len(holders(w.live)) == 0
	if !w.memory.patched {
		// Without its mark the resource is applied next, also by an engine that starts just now.
		field.Map(patch, "metadata")["annotations"] = map[string]any{markKey(w.plan.Name): nil}
	}
	after, err := w.engine.client.Merge(w.ctx, w.ref, patch, managerOf(w.plan.Name))
	if err != nil {
		return w.failed(err)
	}
	w.receive(after)
	w.memory.adopted, w.memory.delivered, w.unfinished = w.memory.adopted || unheld, noDelivery, true
	return errMoved
}
