package composite

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/inuse"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/internal/converge/contents"
	"github.com/axle-hub/axle/internal/converge/deletion"
	"github.com/axle-hub/axle/placement"
)

// closedGate returns the gate that holds back pruning in and below the composite. It hangs below the
// gate of the composite's parent, or below that of its claim's Source.
func (r *reconciler) closedGate(ctx context.Context, c composite, leaving sets.Set[lineage.ID]) (gate removal.Gate, err error) {
	gate = removal.Gate{ListedAs: c.ref.ID(), Leaving: leaving, Retained: annotation(c.object, removal.AnnotationRetained) != ""}
	var holder client.Object = c.object
	if ref, claimed := claimRef(c.object); claimed {
		if item, err := r.resources.Get(ctx, ref); ignoreNotServed(err) != nil {
			return gate, err
		} else if item != nil {
			holder, gate.ListedAs = item, ref.ID()
		}
		environment := &fleetv1.Environment{}
		name := annotation(c.object, xr.AnnotationEnvironment)
		if name != "" && r.h.Client.Get(ctx, client.ObjectKey{Name: name}, environment, client.UnsafeDisableDeepCopy) == nil {
			gate.Deadline = placement.Deadline(environment.Spec.Rollout)
		}
	}
	gate.Parent, err = removal.GateAbove(ctx, r.h.Client, holder)
	return gate, err
}

// prune removes the children that left the render. They go last: once the rest is Healthy or overdue,
// and no undo can want them back. It also opens the gate for the holders below, and returns when the
// wait for health ends.
func (r *reconciler) prune(ctx context.Context, c composite, rendered *rendering, kinds definedKinds, restore recovery, mem *memory, gate *removal.Gate) (time.Duration, error) {
	leaving := rendered.plan.Prune
	if what := awaitedBeforePruning(rendered.resources, kinds, restore); what != "" && len(leaving) > 0 {
		return 0, blocked.Waitingf("waiting for %s before removing %s", what, refTo(leaving[0]))
	} else if what != "" {
		return 0, nil
	}
	if record, err := xr.ReadRecord(c.object); err != nil {
		return 0, stalledf("%w", err)
	} else if record != nil && record.OnTrial() {
		// A rollout's trial ends by its own deadline, with the change complete or undone.
		mem.healthWait.Restart()
		return 0, nil
	}
	allHealthy := !slices.ContainsFunc(renderedHealth(c, rendered, kinds), childHealth.unhealthy)
	left := mem.healthWait.Left(cmp.Or(gate.Deadline, r.h.Gates.Deadline(gate.Parent)), time.Now())
	gate.Open, gate.Overdue = allHealthy || left == 0, left == 0
	r.h.Gates.Set(c.ref.ID(), *gate)
	switch {
	case len(leaving) > 0:
		facts := deletion.Facts{Cause: deletion.LeftRender, Replacing: !r.h.Gates.IsOpen(c.ref.ID(), removal.Waiter{ID: c.ref.ID(), Wake: r.queue.Add})}
		return left, r.remover(c, kinds).remove(ctx, leaving, facts)
	case allHealthy:
		return 0, nil
	}
	return left, nil
}

// awaitedBeforePruning names what the render has yet to see, or is empty. A template may drop a resource
// only because another has not reported yet. All of the resources must exist.
func awaitedBeforePruning(resources []*desired, kinds definedKinds, restore recovery) string {
	for _, d := range resources {
		if d.created || (kinds.reportsHealth(d.Existing.GroupVersionKind()) && !hasConditions(d.Existing)) {
			return refTo(d.Existing).String() + " to report"
		}
	}
	switch {
	case !restore.steady:
		return "the composite's status to settle"
	case len(restore.unobserved) > 0:
		return restore.unobserved[0].String() + " to be observed again"
	}
	return ""
}

// emptiedBy returns how many children a render would remove if it leaves none, and otherwise zero.
func emptiedBy(r *rendering) (removed int) {
	if len(r.plan.Resources)+len(r.plan.Keep)+len(r.result.Skipped) > 0 || r.incomplete != nil {
		return 0
	}
	for _, u := range r.plan.Prune {
		if u.GetDeletionTimestamp() == nil {
			removed++
		}
	}
	return removed
}

// holdEmptyRender stops a render that would remove every child, until a person confirms it. A misspelt
// field is the usual cause, and nothing that is left could show that by being unhealthy.
func holdEmptyRender(ctx context.Context, causes *removal.Causes, c composite, next *unstructured.Unstructured, rendered *rendering, read *reader) error {
	held := emptiedBy(rendered)
	if held == 0 {
		return nil
	}
	ancestry, err := causes.AncestryOf(ctx, c.item)
	if err != nil {
		return err
	}
	top := ancestry.Top.Unstructured()
	confirmers, command := []lineage.Ref{refTo(top)}, "axle rollout confirm "+top.GetName()
	if ref, claimed := claimRef(top); claimed {
		confirmers, command = append(confirmers, ref), "axle rollout confirm "+ref.Name+" -n "+ref.Namespace
	}
	for _, ref := range confirmers {
		u, err := read.get(ctx, ref)
		if err = ignoreNotServed(err); err != nil || u != nil && xr.ConfirmsEmpty(u, xr.EmptyRenderID(next)) {
			return err
		}
	}
	return blocked.Stalledf(keys.ReasonEmptyRender, "the Composition now renders nothing, so its %d resources are held: mend it, or run `%s`", held, command)
}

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

// remove returns the most severe error. facts are those that all of the children share.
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
		if err := r.h.Store.DeleteUnchanged(ctx, itemOf(u)); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete %s: %w", refTo(u), err)
		}
		return nil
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
