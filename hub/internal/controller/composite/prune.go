package composite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/internal/converge/deletion"
	"github.com/axle-hub/axle/placement"
)

func (t *turn) waiter() removal.Waiter { return removal.Waiter{ID: t.ref.ID(), Wake: t.queue.Add} }

// claimRef returns the claim of a top composite, in the version that is watched already.
func claimRef(top *unstructured.Unstructured) (lineage.Ref, bool) {
	spec := dig(top.Object, "spec", "claimRef")
	ref := lineage.Ref{GroupVersionKind: top.GroupVersionKind(), Namespace: text(spec, "namespace"), Name: text(spec, "name")}
	ref.Kind = text(spec, "kind")
	return ref, ref.Name != "" && !xr.Nested(top)
}

// closedGate places the composite's gate below its parent's, or below that of its claim's Source.
func (t *turn) closedGate(ctx context.Context) (gate removal.Gate, err error) {
	gate = removal.Gate{As: t.ref.ID(), Leaving: t.memory.leaving, Retained: annotation(t.stored, removal.AnnotationRetained) != ""}
	var holder client.Object = t.stored
	if ref, claimed := claimRef(t.stored); claimed {
		claim, err := t.resources.Get(ctx, ref)
		if err = ignoreNotServed(err); err != nil {
			return gate, err
		} else if claim != nil {
			holder, gate.As = claim, ref.ID()
		}
		environment := &fleetv1.Environment{}
		name := annotation(t.stored, xr.AnnotationEnvironment)
		if name != "" && t.h.Client.Get(ctx, client.ObjectKey{Name: name}, environment, client.UnsafeDisableDeepCopy) == nil {
			gate.Deadline = placement.Deadline(environment.Spec.Rollout)
		}
	}
	gate.Parent, err = removal.GateAbove(ctx, t.h.Client, holder)
	return gate, err
}

// noteLeaving says which children have left the render, so that others may take their resources over.
func (t *turn) noteLeaving() {
	var leaving sets.Set[lineage.ID]
	if len(t.plan.Prune) > 0 {
		leaving = sets.New[lineage.ID]()
	}
	for _, u := range t.plan.Prune {
		leaving.Insert(refTo(u).ID())
	}
	if !t.memory.leaving.IsSuperset(leaving) {
		t.memory.patience.Restart()
	}
	t.memory.leaving, t.gate.Leaving = leaving, leaving
}

// prune removes the children that left the render. They go last: once the rest is Healthy or overdue,
// and no undo can want them back. It also opens the gate for the holders below.
func (t *turn) prune(ctx context.Context) error {
	if why := t.unsettled(); why != "" && len(t.plan.Prune) > 0 {
		return waitf("waiting for %s before removing %s", why, refTo(t.plan.Prune[0]))
	} else if why != "" {
		return nil
	}
	record, err := xr.ReadRecord(t.stored)
	if err != nil {
		return stall{err}
	}
	// A trial ends by its own deadline, with the change complete or undone.
	if record != nil && record.OnTrial() {
		t.memory.patience.Restart()
		return nil
	}
	healthy := !slices.ContainsFunc(t.facts(nil).verdicts, func(v verdict) bool { return v.gravity() > 0 })
	left := t.memory.patience.Left(cmp.Or(t.gate.Deadline, t.h.Gates.Deadline(t.gate.Parent)), time.Now())
	t.gate.Open, t.gate.Overdue = healthy || left == 0, left == 0
	t.h.Gates.Set(t.ref.ID(), t.gate)
	if len(t.plan.Prune) == 0 {
		if !healthy {
			t.recheck = left
		}
		return nil
	}
	t.recheck = left
	return t.remove(ctx, t.plan.Prune, deletion.LeftRender, !t.h.Gates.Open(t.ref.ID(), t.waiter()))
}

// unsettled names what the render has yet to see. A template may drop a resource only because another
// has not reported yet.
func (t *turn) unsettled() string {
	for _, p := range t.parts {
		if p.created || (t.defined.reportsHealth(p.Existing.GroupVersionKind()) && dig(p.Existing.Object, "status", "conditions") == nil) {
			return refTo(p.Existing).String() + " to report"
		}
	}
	if !t.steady() {
		return "the composite's status to settle"
	}
	if t.restored() && !t.memory.recovered {
		if unobserved := t.unobserved(); len(unobserved) > 0 {
			return unobserved[0].String() + " to be observed again"
		}
	}
	return ""
}

var errEmptyRender = errors.New("the Composition now renders nothing")

// holdEmptyRender stops a render that would remove every child, until a person confirms it. A misspelt
// field is the usual cause, and nothing that is left could show that by being unhealthy.
func (t *turn) holdEmptyRender(ctx context.Context) error {
	doomed := slices.DeleteFunc(slices.Clone(t.plan.Prune), func(u *unstructured.Unstructured) bool { return u.GetDeletionTimestamp() != nil })
	if len(t.plan.Resources)+len(t.plan.Keep)+len(t.result.Skipped) > 0 || len(doomed) == 0 || t.incomplete != nil {
		return nil
	}
	top, err := t.top(ctx)
	if err != nil {
		return err
	}
	confirmers, id := []lineage.Ref{refTo(top)}, xr.EmptyRenderID(t.next)
	command := "axle rollout confirm " + top.GetName()
	if claim, claimed := claimRef(top); claimed {
		confirmers, command = append(confirmers, claim), "axle rollout confirm "+claim.Name+" -n "+claim.Namespace
	}
	for _, ref := range confirmers {
		u, err := t.read(ctx, ref)
		if err = ignoreNotServed(err); err != nil || u != nil && xr.ConfirmsEmpty(u, id) {
			return err
		}
	}
	t.memory.leaving, t.gate.Leaving = nil, nil
	return stall{fmt.Errorf("%w, so its %d resources are held: mend it, or run `%s`", errEmptyRender, len(doomed), command)}
}

// top returns the outermost composite.
func (t *turn) top(ctx context.Context) (*unstructured.Unstructured, error) {
	ancestry, err := t.ancestry(ctx)
	if err != nil {
		return nil, err
	}
	return ancestry.Top.Unstructured(), nil
}

func (t *turn) ancestry(ctx context.Context) (removal.Ancestry, error) {
	return t.h.Causes.AncestryOf(ctx, t.item)
}
