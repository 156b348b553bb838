package converge

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/compare"
	"github.com/axle-hub/axle/internal/converge/obstacle"
)

// searched is a search for obstacles, which is not made again while its resource and refusal are the same.
type searched struct {
	state string
	obstacle.Result
}

// clearWay follows an apply that validation has refused. If that was for fields that the manifest does
// not set, one patch removes them and sets the manifest's values: apart, neither change may be valid.
func (w *writer) clearWay(refused error) error {
	body, _ := w.body()
	merger := compare.Merger{Manager: managerOf(w.plan.Name), Spared: w.plan.ignore, Spares: func(m compare.Manager) bool {
		object, ok := objectBehind(m.Name, w.live)
		return ok && !w.plan.succeeds(object, w.live) || m.Name == restartManager
	}}
	if w.verdict.autoscaled {
		merger.Spared = append(slices.Clone(merger.Spared), replicasPath)
	}
	live := content(w.live.Object, w.ref.Kind.HasStatus)
	merged, extras := merger.Merge(content(body, w.ref.Kind.HasStatus), w.live.Object)
	merged = content(merged, w.ref.Kind.HasStatus)
	patch := func(removed []field.Path) map[string]any {
		patch := compare.Patch(live, compare.Without(merged, removed))
		field.Put(patch, string(w.live.GetUID()), "metadata", "uid")
		return patch
	}

	last := &w.memory.searched
	if state := hash(encode([]any{merged, extras, refused.Error()})); last.state != state {
		result, err := obstacle.Find(extras, func(removed []field.Path) error {
			return w.engine.client.TryMerge(w.ctx, w.ref, patch(removed), merger.Manager)
		})
		if err != nil {
			return w.failed(err)
		}
		if err := w.confirm(); err != nil {
			return err
		}
		*last = searched{state, result}
	}
	if refusal := last.Refusal; refusal != nil {
		if obstacle.Faults(refusal) == nil {
			*last = searched{} // A policy objects, and may cease to.
			return w.failed(refusal)
		}
		return w.recreateIfImmutable(refusal, compare.Without(merged, last.Obstacles), refused)
	}

	write := patch(last.Obstacles)
	field.Put(write, w.live.GetResourceVersion(), "metadata", "resourceVersion")
	after, err := w.engine.client.Merge(w.ctx, w.ref, write, merger.Manager)
	if err != nil {
		if !outdated(err) {
			*last = searched{}
		}
		return w.failed(err)
	}
	w.logRemoval(last.Obstacles)
	w.noteWrite(after)
	// The patch was an update. The fields that it set have yet to become those of our apply.
	w.cleared, w.unfinished, w.memory.patched = true, true, true
	return errMoved
}

// confirm returns errMoved unless the dry runs were about the resource as it was seen. They have no
// precondition, since its status may change more often than a search can end.
func (w *writer) confirm() error {
	seen := w.live
	if err := w.fetch(); err != nil {
		return &readError{err}
	}
	if w.live == nil || w.live.GetUID() != seen.GetUID() {
		return errMoved
	}
	if w.live.GetResourceVersion() == seen.GetResourceVersion() || seen.GetGeneration() > 0 && w.live.GetGeneration() == seen.GetGeneration() &&
		reflect.DeepEqual(content(w.live.Object, w.ref.Kind.HasStatus), content(seen.Object, w.ref.Kind.HasStatus)) {
		return nil
	}
	return errMoved
}

// content is a resource without what the server and the resource's controller keep changing.
func content(resource map[string]any, hasStatus bool) map[string]any {
	resource = maps.Clone(resource)
	metadata := maps.Clone(field.Map(resource, "metadata"))
	dropServerMetadata(metadata)
	if resource["metadata"] = metadata; hasStatus {
		delete(resource, "status")
	}
	return resource
}

func (w *writer) logRemoval(obstacles []field.Path) {
	paths := make([]string, len(obstacles))
	for i, path := range obstacles {
		paths[i] = path.String()
	}
	if len(paths) > 0 && !w.plan.Withheld {
		w.engine.opts.Log.Info("Removed fields that stood in the way of the manifest", "object", w.plan.Name, "fields", w.secrets.Text(strings.Join(paths, ", ")))
	}
}
