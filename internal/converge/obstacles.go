package converge

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/compare"
	"github.com/axle-hub/axle/internal/converge/mark"
	"github.com/axle-hub/axle/internal/converge/obstacle"
)

// obstacleSearch is the result of a search. Its dry runs are not repeated while its inputs are the same.
type obstacleSearch struct {
	inputs string
	obstacle.Result
}

// removeObstacles follows an apply that validation has refused. If that was for fields that the manifest
// does not set, one patch removes them and sets the manifest's values: apart, neither change may be valid.
func (w *writer) removeObstacles(ctx context.Context, plan applyPlan, refused error) error {
	res, s := w.resource, w.spec
	body, _ := w.body(plan)
	live := withoutVolatileFields(res.live.Object, res.ref.Kind.HasStatus)
	merged, extras := mergeForApply(s, res.observation, body, plan.autoscaled)
	patchWithout := func(removed []field.Path) map[string]any {
		patch := compare.Patch(live, compare.Without(merged, removed))
		field.Put(patch, string(res.live.GetUID()), "metadata", "uid")
		return patch
	}

	search := &w.memory.search
	if inputs := mark.Hash(encode([]any{merged, extras, refused.Error()})); search.inputs != inputs {
		result, err := obstacle.Find(extras, func(removed []field.Path) error {
			return w.client.DryRunMerge(ctx, res.ref, patchWithout(removed), s.manager)
		})
		if err != nil {
			return w.handleError(ctx, err)
		}
		// The dry runs have no precondition, since the status may change more often than a search can end.
		// So check afterwards that they were about the resource as it was seen.
		seen := res.live
		if err := res.fetch(ctx); err != nil {
			return readError{err}
		}
		if !sameContent(seen, res.live, res.ref.Kind.HasStatus) {
			return errChanged
		}
		*search = obstacleSearch{inputs, result}
	}
	if lasting := search.Refusal; lasting != nil {
		if obstacle.Faults(lasting) == nil {
			*search = obstacleSearch{} // An admission policy objects, and may cease to.
			return w.handleError(ctx, lasting)
		}
		return w.recreateIfImmutable(ctx, plan, compare.Without(merged, search.Obstacles), lasting, refused)
	}

	patch := patchWithout(search.Obstacles)
	field.Put(patch, res.live.GetResourceVersion(), "metadata", "resourceVersion")
	after, err := w.client.Merge(ctx, res.ref, patch, s.manager)
	if err != nil {
		if !cluster.Outdated(err) {
			*search = obstacleSearch{}
		}
		return w.handleError(ctx, err)
	}
	if paths := textsOf(search.Obstacles, field.Path.String); len(paths) > 0 && !s.Withheld {
		w.log.Info("Removed fields that stood in the way of the manifest", "object", s.Name, "fields", res.secrets.Text(strings.Join(paths, ", ")))
	}
	w.recordWrite(plan.assessment, after)
	// The server counts a patch as an update, so the fields that it set have yet to become those of our apply.
	w.progress.removedObstacles, w.progress.unfinished, w.memory.patched = true, true, true
	return errChanged
}

// mergeForApply returns what an apply of body would make of the resource, and the fields beyond body that
// may be removed. Those of other holders, of restarts and of an autoscaler may not, nor ignored ones.
func mergeForApply(s *spec, o observation, body map[string]any, autoscaled bool) (map[string]any, []compare.Extra) {
	merger := compare.Merger{Manager: s.manager, Spared: s.ignore, Spares: func(m compare.Manager) bool {
		holder, ok := mark.HolderOf(o.live, m.Name)
		return ok && !replacesHolder(s, o.live, holder) || m.Name == restartManager
	}}
	if autoscaled {
		merger.Spared = append(slices.Clone(merger.Spared), replicasPath)
	}
	merged, extras := merger.Merge(withoutVolatileFields(body, o.ref.Kind.HasStatus), o.live.Object)
	return withoutVolatileFields(merged, o.ref.Kind.HasStatus), extras
}

// sameContent reports whether after, which may be nil, differs from before in volatile fields at most.
func sameContent(before, after *unstructured.Unstructured, hasStatus bool) bool {
	if after == nil || after.GetUID() != before.GetUID() {
		return false
	}
	return after.GetResourceVersion() == before.GetResourceVersion() ||
		before.GetGeneration() > 0 && after.GetGeneration() == before.GetGeneration() &&
			reflect.DeepEqual(withoutVolatileFields(after.Object, hasStatus), withoutVolatileFields(before.Object, hasStatus))
}

// withoutVolatileFields returns a resource without what the server and the resource's controller keep changing.
func withoutVolatileFields(resource map[string]any, hasStatus bool) map[string]any {
	resource = maps.Clone(resource)
	metadata := maps.Clone(field.Map(resource, "metadata"))
	dropServerMetadata(metadata)
	if resource["metadata"] = metadata; hasStatus {
		delete(resource, "status")
	}
	return resource
}
