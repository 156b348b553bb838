// Package composite reconciles composite resources: it renders each one's Composition, applies and
// prunes the composed resources (its children), and sums up their state in its conditions.
//
// Start at Reconcile in controller.go. A reconcile goes through these files in order:
//
//   - observe.go finds the children, through the reader of reader.go.
//   - compose.go renders, and resolve.go checks that each rendered resource may be written.
//   - plan.go decides what to save and to apply. restore.go holds that back after a restore.
//   - apply.go, connection.go and prune.go write. delete.go does so for a deleted composite.
//   - status.go writes the conditions that health.go and conditions.go derive.
package composite

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/inuse"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/pause"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/fair"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/pace"
	"github.com/axle-hub/axle/hub/internal/runtime/waiters"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
	"github.com/axle-hub/axle/internal/composition/xcrd"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// A reconciler reconciles the composites of one XRD.
type reconciler struct {
	h     *host.Host
	kind  schema.GroupVersionKind
	shape xcrd.Shape
	kinds *kindCache

	composer composer
	write    writer
	status   statusWriter

	queue     *fair.Controller[lineage.ID]
	resources *watched.Set
	usages    *inuse.Guard
	pauses    *pause.Finder
	index     index
	// dependencies links composites to what they read besides their children. An ID without a name
	// stands for a whole kind.
	dependencies waiters.Set[lineage.ID, lineage.ID]
}

// An outcome is what a reconcile did, as far as the status and the next reconcile depend on it.
type outcome struct {
	// composite is the composite as it was last stored.
	composite composite
	children  children
	// rendering is nil unless a render succeeded and its references were stored.
	rendering *rendering
	// composition is the revision that was rendered, or nil.
	composition *v1.CompositionSpec
	err         error
	// released is set once a deleted composite has lost the hub's finalizer, and so gets no more status.
	released bool
	// selfTriggered is set if a write will wake the composite again with the same input.
	selfTriggered bool
	// recheck is when the wait for health before pruning ends, or a schemaRecheck is due, or zero.
	recheck time.Duration
}

// Reconcile implements reconcile.TypedReconciler.
func (r *reconciler) Reconcile(ctx context.Context, id lineage.ID) (none reconcile.Result, _ error) {
	item, err := r.resources.Get(ctx, lineage.Ref{GroupVersionKind: r.kind, Namespace: id.Namespace, Name: id.Name})
	if err != nil {
		return none, err
	} else if item == nil {
		r.forget(id)
		return none, nil
	}
	c := composite{ref: lineage.To(r.kind, item), item: item, object: item.Unstructured()}
	read, mem, err := r.prepare(ctx, c)
	if err != nil {
		return none, err
	}
	paused, err := r.pauseMessage(ctx, c)
	if err != nil {
		return none, err
	}
	if paused == "" && !c.deleting() && mem.isLooping(item.Generation) {
		return reconcile.Result{RequeueAfter: loopInterval}, nil
	}
	gate, err := r.closedGate(ctx, c, mem.leaving)
	if err != nil {
		return none, err
	}

	var out outcome
	switch {
	case paused != "":
		out = r.reconcilePaused(ctx, c, read, mem, paused)
	case c.deleting():
		out = r.reconcileDelete(ctx, c, read, mem)
	default:
		out = r.reconcileNormal(ctx, c, read, mem, &gate)
	}
	r.h.Gates.Set(id, gate)
	return r.status.report(ctx, out, read, mem)
}

// prepare returns the reader for one reconcile of a composite, and what earlier ones left for it.
func (r *reconciler) prepare(ctx context.Context, c composite) (*reader, *memory, error) {
	kinds, err := r.kinds.get(ctx, r.h.Client, r.h.Reader)
	if err != nil {
		return nil, nil, err
	}
	indexed, mem := r.index.get(c.ref.ID(), c.item.UID, resourceRefs(c.object))
	return &reader{
		subject: c.ref.ID(), resources: r.resources, cache: r.h.Client, store: r.h.Store, dependencies: &r.dependencies,
		kinds: kinds, indexed: indexed, secrets: redact.New(nil),
	}, mem, nil
}

// forget drops all that is kept in memory for a composite that is gone.
func (r *reconciler) forget(id lineage.ID) {
	r.dependencies.Forget(id)
	r.composer.fence.Forget(id)
	r.usages.Forget(id)
	r.pauses.Forget(id)
	r.index.forget(id)
	r.h.Gates.Forget(id)
}

// reconcileNormal renders a composite, saves it, and brings its children in line with the render.
func (r *reconciler) reconcileNormal(ctx context.Context, c composite, read *reader, mem *memory, gate *removal.Gate) outcome {
	found, err := observeChildren(ctx, read, c)
	if err == nil {
		err = r.write.resumeChildren(ctx, found)
	}
	if err == nil {
		err = r.write.reclaimChildren(ctx, c, found)
	}
	if err != nil {
		return outcome{composite: c, children: found, err: err}
	}

	next := initialized(c)
	rendered, renderErr := r.composer.compose(ctx, c, next, &found, read, mem)
	out, saveCtx := outcome{composite: c, children: found}, ctx
	if renderErr == nil {
		out.composition = rendered.composition
		out.selfTriggered = planComposite(c, next, found, rendered, r.shape)
		if renderErr = trackFinishedJobs(ctx, r.h.Causes, c, next, rendered); renderErr == nil {
			renderErr = holdEmptyRender(ctx, r.h.Causes, c, next, rendered, read)
		}
		if hasReason(renderErr, keys.ReasonEmptyRender) {
			mem.leaving, gate.Leaving = nil, nil // Held resources are not for others to take over.
		}
		saveCtx = validating(ctx, "spec", rendered.plan.Spec, c.object.Object["spec"], next.Object["spec"])
	}
	// The references are stored before their resources exist, so that a crash loses none.
	if out.composite, out.err = r.write.updateComposite(saveCtx, c, next); out.err != nil {
		return out
	}
	if out.rendering, out.err = rendered, renderErr; out.err != nil {
		return out
	}
	return r.carryOut(ctx, out, read, mem, gate)
}

// carryOut applies a rendering whose references have been stored, publishes its connection details,
// and then prunes.
func (r *reconciler) carryOut(ctx context.Context, out outcome, read *reader, mem *memory, gate *removal.Gate) outcome {
	c, rendered := out.composite, out.rendering
	mem.composed = true
	gate.Leaving = mem.setLeaving(rendered.plan.Prune)
	now := time.Now()
	restore := assessRecovery(c, out.children, mem.recovered, mem.isSteady(rendered.status, c.object), now)
	mem.recovered = mem.recovered || restore.complete()

	mem.expireNormalized(rendered.resources, now)
	writes := planWrites(c, rendered, mem.normalized, restore)
	out.selfTriggered = out.selfTriggered || mem.generation == c.object.GetGeneration() && slices.ContainsFunc(writes, (*desired).exists)
	if slices.ContainsFunc(writes, (*desired).renderChanged) {
		mem.healthWait.Restart()
	}
	if len(writes) > 0 {
		r.h.Gates.Set(c.ref.ID(), *gate) // Nothing below may prune while the change is under way.
		r.write.applyAll(ctx, c, writes, rendered.composition.EffectiveMode())
		mem.noteNormalized(writes)
	}
	updated, publishErr := publish(ctx, r.write.secrets, read, c, rendered, mem)
	out.selfTriggered = out.selfTriggered || updated
	if out.err = mostSevere(rendered.resourceError(), publishErr, rendered.incomplete, restore.wait()); out.err == nil {
		out.recheck, out.err = r.prune(ctx, c, rendered, read.kinds, restore, mem, gate)
	}
	out.recheck = pace.Sooner(out.recheck, mem.schemas.schedule(slices.ContainsFunc(rendered.resources, hasUnknownFields), now))
	return out
}

// pauseMessage says what pauses a composite: itself, or a composite or claim above it. It is empty if nothing does.
func (r *reconciler) pauseMessage(ctx context.Context, c composite) (string, error) {
	const message = "reconciliation is paused by the annotation " + keys.AnnotationPaused
	if pause.Requested(c.item) {
		return message, nil
	}
	above, err := r.pauses.Above(ctx, c.ref.ID(), c.item)
	if above == nil {
		return "", err
	}
	return message + " on " + above.String(), nil
}

// reconcilePaused pauses the children that go only by their own annotation: a provider's resources,
// and claims. Objects and composites look for a pause above them.
func (r *reconciler) reconcilePaused(ctx context.Context, c composite, read *reader, mem *memory, message string) outcome {
	mem.healthWait.Restart()
	found, err := observeChildren(ctx, read, c)
	if err == nil {
		err = r.write.setPaused(ctx, found, "true", func(u *unstructured.Unstructured) bool {
			return !pause.Requested(u) && (isManagedResource(u) || read.kinds[u.GroupVersionKind().GroupKind()].isClaim)
		})
	}
	return outcome{composite: c, children: found, err: cmp.Or(err, blocked.Stalledf(keys.ReasonReconcilePaused, "%s", message))}
}
