package composite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// A turn is one reconciliation of one composite.
type turn struct {
	*controller
	family
	ref     lineage.Ref
	defined definedKinds
	// item is the composite as the turn found it.
	item *store.Item
	// stored is the composite as the API server has it, and next as it is about to be saved.
	stored, next *unstructured.Unstructured
	// listed are the stored resourceRefs.
	listed []lineage.Ref

	// found has an entry for each listed reference, and then for each child that is not listed.
	found []child
	pass  *fence.Pass
	// pins is nil unless a rollout governs the composite.
	pins *pinning
	// result and plan are nil unless rendering succeeded.
	result *render.Result
	plan   *render.Plan
	parts  []part
	// incomplete is the error of a render whose resources are sound nonetheless.
	incomplete error
	// status is the stored status with the author's fields as rendered. It is nil unless plan is set.
	status map[string]any
	// composition is the revision that was rendered. It is nil unless plan is set.
	composition *v1.CompositionSpec
	// gate is what the turn has found out about pruning, and recheck when time alone may change that.
	gate    removal.Gate
	recheck time.Duration

	// secrets are the values from Secrets that this turn has seen.
	secrets *redact.Secrets
	// readsMirror is set if the render may read an Object's mirror, and mirrors are the withheld ones that it was given.
	readsMirror bool
	mirrors     mirrors

	// mayRecover is set if the render depended on something that can mend with no change to wake us.
	mayRecover bool
	// rewrote is set if the turn changed something that will wake the composite with the same input.
	rewrote bool
}

func (c *controller) reconcile(ctx context.Context, id lineage.ID) (time.Duration, error) {
	ref := lineage.Ref{GroupVersionKind: c.kind, Namespace: id.Namespace, Name: id.Name}
	item, err := c.resources.Get(ctx, ref)
	if err != nil {
		return 0, err
	}
	if item == nil {
		c.waiting.Forget(id)
		c.fence.Forget(id)
		c.usages.Forget(id)
		c.pauses.Forget(id)
		c.families.forget(id)
		c.h.Gates.Forget(id)
		return 0, nil
	}
	t := &turn{controller: c, ref: ref, item: item, stored: item.Unstructured(), secrets: redact.New(nil)}
	if t.defined, err = c.kinds.current(ctx, c.h); err != nil {
		return 0, err
	}
	t.listed = resourceRefs(t.stored)
	t.family = c.families.recall(id, item.GetUID(), t.listed)

	paused, err := t.pauseStep(ctx)
	step := t.converge
	switch {
	case err != nil:
		return 0, err
	case paused != nil:
		step = paused
	case item.GetDeletionTimestamp() != nil:
		step = t.withdraw
	case t.memory.loop.Tokens() < 1 && t.memory.generation == item.GetGeneration():
		return time.Duration(float64(time.Second) / float64(loopRate)), nil
	}
	if t.gate, err = t.closedGate(ctx); err != nil {
		return 0, err
	}
	outcome := step(ctx)
	c.h.Gates.Set(id, t.gate)
	again, err := t.report(ctx, outcome)
	if t.rewrote {
		t.memory.loop.Allow()
	}
	t.memory.generation = t.stored.GetGeneration()
	return sooner(again, t.recheck), err
}

// errReleased ends the turn of a composite that has no status left to write.
var errReleased = errors.New("the composite is released")

func (t *turn) converge(ctx context.Context) error {
	if err := t.observe(ctx); err != nil {
		return err
	}
	if err := t.resumeChildren(ctx); err != nil {
		return err
	}
	if err := t.reclaim(ctx); err != nil {
		return err
	}
	t.prepare()
	renderErr := t.compose(ctx)
	// The references are stored before their resources exist, so that a crash loses none.
	if err := t.save(ctx); err != nil {
		return err
	}
	if renderErr != nil {
		return renderErr
	}
	t.memory.composed = true
	t.noteLeaving()
	held := t.recovering()
	if err := first(t.apply(ctx, held != nil), t.publish(ctx), t.incomplete, held); err != nil {
		return err
	}
	return t.prune(ctx)
}

// prepare gives the composite what it has from its first turn on.
func (t *turn) prepare() {
	t.next = t.stored.DeepCopy()
	if finalizers := t.next.GetFinalizers(); !slices.Contains(finalizers, keys.FinalizerComposite) {
		t.next.SetFinalizers(append(finalizers, keys.FinalizerComposite))
	}
	if text(t.next.Object, "metadata", "labels", keys.LabelComposite) == "" {
		nested(t.next.Object, "metadata", "labels")[keys.LabelComposite] = t.ref.Name
	}
}

func (t *turn) save(ctx context.Context) error {
	if sameJSON(t.stored.Object, t.next.Object) {
		return nil
	}
	if t.plan != nil {
		ctx = validating(ctx, "spec", t.plan.Spec, t.stored.Object["spec"], t.next.Object["spec"])
	}
	item, err := t.h.Store.Update(ctx, t.next, ownManager)
	if err != nil {
		t.plan = nil
		return fmt.Errorf("update %s: %w", t.ref, err)
	}
	t.stored = item.Unstructured()
	return nil
}

func resourceRefs(composite *unstructured.Unstructured) []lineage.Ref {
	entries, _ := dig(composite.Object, "spec", "resourceRefs").([]any)
	refs := make([]lineage.Ref, len(entries))
	for i, e := range entries {
		refs[i] = lineage.Reference{APIVersion: text(e, "apiVersion"), Kind: text(e, "kind"), Namespace: text(e, "namespace"), Name: text(e, "name")}.Ref()
	}
	return refs
}

func setResourceRefs(composite *unstructured.Unstructured, refs []lineage.Ref) {
	entries := make([]any, len(refs))
	for i, r := range refs {
		entry := map[string]any{"apiVersion": r.GroupVersion().String(), "kind": r.Kind, "name": r.Name}
		if r.Namespace != "" {
			entry["namespace"] = r.Namespace
		}
		entries[i] = entry
	}
	nested(composite.Object, "spec")["resourceRefs"] = entries
}

// first returns the error that matters most: a failure before a stall, and a stall before a wait.
func first(errs ...error) error {
	var worst error
	for _, err := range errs {
		if classify(err) > classify(worst) {
			worst = err
		}
	}
	return worst
}
