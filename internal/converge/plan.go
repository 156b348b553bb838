package converge

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/mark"
	"github.com/axle-hub/axle/internal/converge/restart"
)

// This file decides whether to apply the manifest, and what to send. It makes no request and has no clock.

// OnlyCreate is a resource version that nothing has. An apply with it creates a resource that is absent,
// and conflicts with one that exists. So a mark that says "made" is never put on what was there before.
const OnlyCreate = "1"

// writeNeed is whether a resource has to be written, and why.
type writeNeed int

const (
	noWrite writeNeed = iota
	// deliver gives the resource a manifest that it has not had, or finishes doing so.
	deliver
	// repair undoes someone else's change. It waits if that someone keeps changing it back.
	repair
)

// writeProgress is what the earlier writes of this reconcile have done and found.
type writeProgress struct {
	// applied is true after the manifest has been applied, and unfinished while it has to be applied again.
	applied, unfinished bool
	// force is true once it is known that no other holder owns a field in conflict.
	force bool
	// removedObstacles is true once obstacles have been removed. A second removal waits for the next reconcile.
	removedObstacles bool
	// createRefused is true once the server has refused to create the resource, as it does if that exists.
	createRefused bool
}

// decideWrite says whether to write the resource, which is nil if absent. Patched is writeMemory.patched.
func decideWrite(s *spec, live *unstructured.Unstructured, a assessment, progress writeProgress, patched bool) writeNeed {
	if live == nil {
		switch {
		case !s.Create || a.current || progress.applied, a.deleted && s.ReportOnly:
			return noWrite
		case a.deleted:
			return repair
		}
		return deliver
	}
	changed := len(a.changed) > 0
	switch {
	case !s.Update || live.GetDeletionTimestamp() != nil:
		return noWrite
	case progress.unfinished && patched && a.current && changed:
		return repair // Someone has written between the removal of an obstacle and the apply.
	case progress.unfinished:
		return deliver
	case progress.applied:
		return noWrite
	case !a.current:
		return deliver
	case s.ReportOnly && a.unmarked && !changed, !s.ReportOnly && (a.unmarked || changed || a.mutated()):
		return repair
	}
	return noWrite
}

// applyPlan is what an apply is built from, besides the spec and the resource.
type applyPlan struct {
	assessment
	// restart is the state that the apply gives a workload that restarts when its sources change.
	restart restart.State
}

// adopts reports whether the resource about to be written was there before it had any holder.
func adopts(s *spec, o observation, madeUID types.UID, createRefused bool) bool {
	if o.live != nil {
		return !wasMade(o.live, s.Name, madeUID)
	}
	return o.writeOnly && createRefused && madeUID == ""
}

// applyBody returns the manifest with our label and mark, and with the fields that others may decide left
// as they are. Yielded is true if it repeats a value of theirs.
func applyBody(s *spec, o observation, plan applyPlan, adopted bool) (body map[string]any, yielded bool) {
	body = runtime.DeepCopyJSON(s.manifest)
	for _, d := range plan.respelled {
		field.Put(body, d.Got, d.Path...)
		yielded = true
	}
	shared, ownPullSecrets := pullSecretsFor(s, o.live)
	if shared != nil {
		body[pullSecrets], yielded = shared, true
	}
	// From the back, so that removing a list item moves none that is still to come.
	for _, d := range slices.Backward(plan.yielded) {
		if d.Part {
			field.Put(body, d.Got, d.Path...)
			yielded = true
		} else {
			field.Put(body, nil, d.Path...)
		}
	}
	if plan.autoscaled {
		field.Put(body, nil, replicasPath...)
		// Leaving out a field that only we own would reset it.
		if manages(o.live, s.manager, replicasPath...) {
			field.Put(body, field.Get(o.live.Object, replicasPath...), replicasPath...)
			yielded = true
		}
	}
	field.Put(body, nil, "metadata", "namespace")
	if o.ref.Namespace != "" {
		field.Put(body, o.ref.Namespace, "metadata", "namespace")
	}
	putRestartState(body, s, o, plan.restart)
	own := mark.Mark{
		Holder: s.Name, Digest: s.digest, Guest: !s.Create, Yielded: yielded, Adopted: adopted,
		ClaimNamespace: s.ClaimNamespace, PullSecrets: ownPullSecrets,
	}
	if len(s.Hubs) > 0 {
		own.Hub = s.Hubs[0]
	}
	field.Put(body, "true", "metadata", "labels", mark.Label)
	field.Put(body, own.String(), "metadata", "annotations", mark.Key(s.Name))
	return body, yielded
}

// addPreconditions ties the body of an apply to the state that it was decided from, and says whether to
// force the apply. Live is nil for a resource that is to be created.
func addPreconditions(body map[string]any, s *spec, live *unstructured.Unstructured, current, yielded bool, progress writeProgress) (force bool) {
	if live == nil {
		if !progress.createRefused {
			field.Put(body, OnlyCreate, "metadata", "resourceVersion")
		}
		return false
	}
	// A repair is sure to conflict. With no other holder, it needs no first try to learn with whom.
	force = progress.force || current && len(mark.OtherHolders(live, s.Name)) == 0
	field.Put(body, string(live.GetUID()), "metadata", "uid")
	mayYield := len(s.ignore) > 0 || field.Get(body, replicasPath...) != nil || body[pullSecrets] != nil
	if yielded || force && mayYield {
		// Which fields to leave to others was decided from this version.
		field.Put(body, live.GetResourceVersion(), "metadata", "resourceVersion")
	}
	return force
}

// metadataPatch returns a merge patch of metadata that fails unless the resource is still as in live.
func metadataPatch(live *unstructured.Unstructured, metadata map[string]any) map[string]any {
	metadata["uid"], metadata["resourceVersion"] = string(live.GetUID()), live.GetResourceVersion()
	return map[string]any{"metadata": metadata}
}
