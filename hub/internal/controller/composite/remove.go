package composite

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/converge/contents"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// remove gives each child its fate. replacing is true while what replaces them is not ready.
func (t *turn) remove(ctx context.Context, children []*unstructured.Unstructured, cause deletion.Cause, replacing bool) error {
	facts := deletion.Facts{Cause: cause, Replacing: replacing}
	if deletion.Decide(facts) == deletion.Deferred {
		return nil
	}
	var worst error
	// A Namespace or a CRD counts as empty only once its spoke knows that the contents are going too.
	contentsPending := !cause.Asked() && slices.ContainsFunc(children, func(u *unstructured.Unstructured) bool {
		synced := conditionOf(u, keys.Synced)
		stuck := u.GetDeletionTimestamp() != nil && synced.Status == metav1.ConditionFalse && synced.ObservedGeneration == u.GetGeneration()
		return !isContainer(u) && !stuck && u.GroupVersionKind().GroupKind() != usageKind &&
			t.usages.Check(ctx, t.ref.ID(), u.GroupVersionKind().GroupKind(), u) == nil
	})
	// Usages go last, so that each finds the resource that it waits for already in deletion.
	for _, usages := range []bool{false, true} {
		for _, u := range children {
			if u.GetDeletionTimestamp() == nil && (u.GroupVersionKind().GroupKind() == usageKind) == usages && (!contentsPending || !isContainer(u)) {
				worst = first(worst, t.removeChild(ctx, u, facts))
			}
		}
	}
	return worst
}

// isContainer reports whether a child is a Namespace or a CRD, or delivers one.
func isContainer(u *unstructured.Unstructured) bool {
	if manifest, ok := dig(u.Object, "spec", "forProvider", "manifest").(map[string]any); ok && isObject(u.GroupVersionKind()) {
		u = &unstructured.Unstructured{Object: manifest}
	}
	return deletion.IsContainer(u.GroupVersionKind().GroupKind())
}

func (t *turn) removeChild(ctx context.Context, u *unstructured.Unstructured, facts deletion.Facts) error {
	if err := t.usages.Check(ctx, t.ref.ID(), u.GroupVersionKind().GroupKind(), u); err != nil {
		return err
	}
	source, err := removal.SourceOf(ctx, t.h.Client, u)
	if err != nil {
		return err
	}
	facts.Wanted, facts.Origin, facts.Owned = source != "", removal.OriginOf(u), removal.Owns(t.stored, u)
	var ancestry removal.Ancestry
	var data string
	if !facts.Cause.Asked() && deletion.Decide(facts) == deletion.Deleted {
		if ancestry, err = t.ancestry(ctx); err == nil {
			data, err = t.dataIn(ctx, u)
		}
		if err != nil {
			return fmt.Errorf("look for data in %s: %w", refTo(u), err)
		}
		facts.HoldsData, facts.DeleteData = data != "", ancestry.DeleteData()
	}
	switch deletion.Decide(facts) {
	case deletion.Deleted:
		return t.deleteChild(ctx, u)
	case deletion.HandedOver:
		_, err := t.patchMetadata(ctx, u, removal.Uncomposed(u))
		return err
	case deletion.Retained:
		spec := ancestry.Record(t.ref, facts.Cause, data)
		spec.Resource = removal.NameOf(refTo(u))
		record, err := t.h.Retained.Retain(ctx, spec)
		if err == nil {
			_, err = t.patchMetadata(ctx, u, map[string]any{
				"ownerReferences": lineage.WithoutController(u), "annotations": map[string]any{removal.AnnotationRetained: record},
			})
		}
		return err
	}
	_, err = t.patchMetadata(ctx, u, removal.Unmarked(u))
	if err == nil {
		t.h.Events.Eventf(t.stored, nil, corev1.EventTypeNormal, "Left", "Remove", "%s was there before this composite, and is left as it is", refTo(u))
	}
	return err
}

// dataIn says what deleting a child would lose. An Object or a claim decides for what is below it.
func (t *turn) dataIn(ctx context.Context, u *unstructured.Unstructured) (string, error) {
	if !t.defined.reportsHealth(u.GroupVersionKind()) {
		return contents.Data(ctx, t.h.Cluster, u, "", func(*unstructured.Unstructured) bool { return false })
	}
	if isObject(u.GroupVersionKind()) {
		return "", nil
	}
	if own := deletion.DataIn(u, ""); !own.Unknown {
		return own.What, nil
	}
	below, err := t.h.Causes.Below(ctx, u)
	if err != nil {
		return "", err
	}
	// What only a spoke can judge is retained there, should it hold data.
	for _, resource := range slices.DeleteFunc(below, func(r *unstructured.Unstructured) bool { return removal.DataOf(r).What == "" }) {
		record, onSpoke := target.Wanted(resource)
		if !onSpoke {
			return "it composes " + refTo(resource).String(), nil
		}
		wants, err := t.h.Targets.Wanting(ctx, record, target.HolderOf(resource))
		if err != nil || wants.Heir == "" {
			return "it composes " + record.String() + " on spoke " + record.Spoke, err
		}
	}
	return "", nil
}

func (t *turn) deleteChild(ctx context.Context, u *unstructured.Unstructured) error {
	item := &store.Item{}
	item.SetGroupVersionKind(u.GroupVersionKind())
	item.Namespace, item.Name, item.UID, item.ResourceVersion = u.GetNamespace(), u.GetName(), u.GetUID(), u.GetResourceVersion()
	item.Labels = u.GetLabels()
	if err := t.h.Store.DeleteUnchanged(ctx, item); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete %s: %w", refTo(u), err)
	}
	return nil
}
