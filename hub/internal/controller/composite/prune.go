package composite

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/internal/composition/xr"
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
