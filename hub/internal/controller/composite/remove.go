package composite

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/inuse"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/internal/converge/contents"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// A remover gives the children that a composite lets go the fates that package deletion decides.
type remover struct {
	h         *host.Host
	write     writer
	usages    *inuse.Guard
	composite composite
	kinds     definedKinds
}

func (r *reconciler) remover(c composite, kinds definedKinds) remover {
	return remover{h: r.h, write: r.write, usages: r.usages, composite: c, kinds: kinds}
}

// remove takes the facts that all of the children share.
func (r remover) remove(ctx context.Context, resources []*unstructured.Unstructured, facts deletion.Facts) (worst error) {
	if deletion.Decide(facts) == deletion.Deferred {
		return nil
	}
	inUse := func(u *unstructured.Unstructured) bool { return r.checkUsages(ctx, u) != nil }
	for _, u := range removalOrder(resources, facts.Cause, inUse) {
		worst = mostSevere(worst, r.removeChild(ctx, u, facts))
	}
	return worst
}

// removalOrder returns the children to remove now. Usages go last, so that each finds the resource that
// it waits for already in deletion. A Namespace or a CRD that nobody named for deletion waits for the
// rest, since it counts as empty only once its spoke knows that the contents are going too.
func removalOrder(resources []*unstructured.Unstructured, cause deletion.Cause, inUse func(*unstructured.Unstructured) bool) []*unstructured.Unstructured {
	contentsPending := !cause.Asked() && slices.ContainsFunc(resources, func(u *unstructured.Unstructured) bool {
		synced := conditionOf(u, keys.Synced)
		stuck := u.GetDeletionTimestamp() != nil && synced.Status == metav1.ConditionFalse && synced.ObservedGeneration == u.GetGeneration()
		return !isContainer(u) && !stuck && !isUsage(u) && !inUse(u)
	})
	var others, usages []*unstructured.Unstructured
	for _, u := range resources {
		switch {
		case u.GetDeletionTimestamp() != nil, contentsPending && isContainer(u):
		case isUsage(u):
			usages = append(usages, u)
		default:
			others = append(others, u)
		}
	}
	return append(others, usages...)
}

func isUsage(u *unstructured.Unstructured) bool { return u.GroupVersionKind().GroupKind() == usageKind }

// isContainer reports whether a child is a Namespace or a CRD, or delivers one.
func isContainer(u *unstructured.Unstructured) bool {
	if manifest := manifestOf(u); manifest != nil {
		u = &unstructured.Unstructured{Object: manifest}
	}
	return deletion.IsContainer(u.GroupVersionKind().GroupKind())
}

func (r remover) checkUsages(ctx context.Context, u *unstructured.Unstructured) error {
	return r.usages.Check(ctx, r.composite.ref.ID(), u.GroupVersionKind().GroupKind(), u)
}

func (r remover) removeChild(ctx context.Context, u *unstructured.Unstructured, facts deletion.Facts) error {
	if err := r.checkUsages(ctx, u); err != nil {
		return err
	}
	source, err := removal.SourceOf(ctx, r.h.Client, u)
	if err != nil {
		return err
	}
	facts.Wanted, facts.Origin, facts.Owned = source != "", removal.OriginOf(u), removal.OwnsAdopted(r.composite.object, u)
	var ancestry removal.Ancestry
	var data string
	if !facts.Cause.Asked() && deletion.Decide(facts) == deletion.Deleted {
		if ancestry, err = r.h.Causes.AncestryOf(ctx, r.composite.item); err == nil {
			data, err = r.dataIn(ctx, u)
		}
		if err != nil {
			return fmt.Errorf("look for data in %s: %w", refTo(u), err)
		}
		facts.HoldsData, facts.DeleteData = data != "", ancestry.DeleteData()
	}
	switch deletion.Decide(facts) {
	case deletion.Deleted:
		return r.write.deleteChild(ctx, u)
	case deletion.HandedOver:
		_, err := r.write.patchMetadata(ctx, u, removal.UncomposePatch(u))
		return err
	case deletion.Retained:
		return r.retain(ctx, u, ancestry.Record(r.composite.ref, facts.Cause, data))
	}
	if _, err = r.write.patchMetadata(ctx, u, removal.UnmarkPatch(u)); err == nil {
		r.h.Events.Eventf(r.composite.object, nil, corev1.EventTypeNormal, "Left", "Remove", "%s was there before this composite, and is left as it is", refTo(u))
	}
	return err
}

// retain records a child as retained, and then frees it from the garbage collector.
func (r remover) retain(ctx context.Context, u *unstructured.Unstructured, spec fleetv1.RetainedResourceSpec) error {
	spec.Resource = removal.NameOf(refTo(u))
	record, err := r.h.Retained.Retain(ctx, spec)
	if err == nil {
		_, err = r.write.patchMetadata(ctx, u, map[string]any{
			"ownerReferences": lineage.WithoutController(u), "annotations": map[string]any{removal.AnnotationRetained: record},
		})
	}
	return err
}

// dataIn says what deleting a child would lose. An Object or a claim decides for what is below it.
func (r remover) dataIn(ctx context.Context, u *unstructured.Unstructured) (string, error) {
	if !r.kinds.reportsHealth(u.GroupVersionKind()) {
		return contents.Data(ctx, r.h.Cluster, u, "", func(*unstructured.Unstructured) bool { return false })
	}
	if isObject(u.GroupVersionKind()) {
		return "", nil
	}
	if own := deletion.DataIn(u, ""); !own.Unknown {
		return own.What, nil
	}
	below, err := r.h.Causes.DataBelow(ctx, u)
	if err != nil {
		return "", err
	}
	for _, resource := range below {
		if removal.DataOf(resource).What == "" {
			continue // Only its spoke can judge it, and retains it there should it hold data.
		}
		record, onSpoke := target.Wanted(resource)
		if !onSpoke {
			return "it composes " + refTo(resource).String(), nil
		}
		wants, err := r.h.Targets.WhoWants(ctx, record, target.HolderOf(resource))
		if err != nil || wants.NextHolder == "" {
			return "it composes " + record.String() + " on spoke " + record.Spoke, err
		}
	}
	return "", nil
}
