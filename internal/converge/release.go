package converge

import (
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/field"
)

// othersOwn reports whether deleting a resource would take it from another Object. A guest only adds to
// what is someone else's, and does not keep its owner from deleting it.
func (r *remover) othersOwn(live *unstructured.Unstructured) bool {
	owner := holds(live, managerOf(r.holder))
	return slices.ContainsFunc(otherHolders(live, r.holder), func(other string) bool {
		return !slices.Contains(r.plan.Replaces, other) && (!owner || !markOn(live, other).guest)
	})
}

// vacate leaves a resource as it is, with a mark that lets the next Object take it over.
func (r *remover) vacate(old *unstructured.Unstructured, v vacancy) error {
	m := markOn(old, r.holder)
	if m.vacancy == v {
		return nil
	}
	if m.object == "" {
		m = mark{object: r.holder, digest: noDelivery, adopted: !r.made(old) && !r.retired.Own, claimNamespace: r.plan.ClaimNamespace}
	}
	if m.vacancy = v; len(r.plan.Hubs) > 0 {
		m.hub = r.plan.Hubs[0]
	}
	patch := map[string]any{"metadata": map[string]any{
		"uid": old.GetUID(), "resourceVersion": old.GetResourceVersion(),
		"labels": map[string]any{managedLabel: "true"}, "annotations": map[string]any{markKey(r.holder): m.String()},
	}}
	if _, err := r.engine.client.Merge(r.ctx, r.old, patch, managerOf(r.holder)); err != nil {
		return r.refused("mark", err)
	}
	return nil
}

// withdraw takes off a shared resource the fields that only this Object holds.
func (r *remover) withdraw(old *unstructured.Unstructured) error {
	manager := managerOf(r.holder)
	if !holds(old, manager) {
		return nil
	}
	nothing := &unstructured.Unstructured{}
	nothing.SetGroupVersionKind(old.GroupVersionKind())
	nothing.SetNamespace(old.GetNamespace())
	nothing.SetName(old.GetName())
	nothing.SetUID(old.GetUID())
	// Of two Objects that go at once, the second must see that it is the last.
	nothing.SetResourceVersion(old.GetResourceVersion())
	after, err := r.engine.client.Apply(r.ctx, r.old, nothing.Object, manager, false)
	switch {
	case apierrors.IsInvalid(err) && !outdated(err):
		return r.release(old) // The resource cannot do without them.
	case err != nil:
		return r.refused("withdraw from", err)
	}
	return r.release(after)
}

// release takes our manager, mark and label off a resource, and leaves its content.
func (r *remover) release(old *unstructured.Unstructured) error {
	manager := managerOf(r.holder)
	if !holds(old, manager) && markOn(old, r.holder).object == "" {
		return nil
	}
	entries := slices.DeleteFunc(slices.Clone(field.List(old.Object, "metadata", "managedFields")), func(entry any) bool {
		return field.Text(entry, "manager") == manager
	})
	if len(entries) == 0 {
		entries = []any{map[string]any{}} // The server takes an empty list for "no change".
	}
	metadata := map[string]any{
		"uid": old.GetUID(), "resourceVersion": old.GetResourceVersion(), "managedFields": entries,
		"annotations": map[string]any{markKey(r.holder): nil},
	}
	if len(otherHolders(old, r.holder)) == 0 {
		metadata["labels"] = map[string]any{managedLabel: nil}
	}
	if _, err := r.engine.client.Merge(r.ctx, r.old, map[string]any{"metadata": metadata}, manager); err != nil {
		return r.refused("release", err)
	}
	return nil
}
