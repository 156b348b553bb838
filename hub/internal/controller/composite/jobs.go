package composite

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// annotationFinishedJobs lists the last Jobs that ran and have since left the render. Their Objects forget
// them, or are gone.
const annotationFinishedJobs = keys.StatePrefix + "finished-jobs"

const maxFinishedJobs = 100

type finishedJob struct {
	// Job identifies the spoke and the manifest.
	Job string `json:"job"`
	// Finished is the Object's keys.AnnotationFinished.
	Finished string `json:"finished"`
}

// jobIn identifies the Job that an Object delivers, or is empty.
func jobIn(u *unstructured.Unstructured) string {
	manifest := dig(u.Object, "spec", "forProvider", "manifest")
	if !isObject(u.GroupVersionKind()) || text(manifest, "kind") != "Job" {
		return ""
	}
	return digest(map[string]any{"spoke": cmp.Or(text(u.Object, "spec", "providerConfigRef", "name"), "default"), "manifest": manifest})
}

// spareFinishedJobs remembers the finished Jobs that leave the render. While a change is undone, it
// tells the Objects of those that come back not to run them again.
func (t *turn) spareFinishedJobs(ctx context.Context) error {
	var history []finishedJob
	if recorded := annotation(t.stored, annotationFinishedJobs); recorded != "" {
		_ = json.Unmarshal([]byte(recorded), &history) // A damaged record is replaced.
	}
	leaving := slices.Clone(t.plan.Prune)
	for _, p := range t.parts {
		if p.Existing != nil && annotation(p.Existing, keys.AnnotationFinished) != "" && jobIn(p.Existing) != jobIn(p.Object) {
			leaving = append(leaving, p.Existing)
		}
	}
	for _, u := range leaving {
		if ran := (finishedJob{jobIn(u), annotation(u, keys.AnnotationFinished)}); ran.Finished != "" && !slices.Contains(history, ran) {
			history = append(slices.DeleteFunc(history, func(old finishedJob) bool { return old.Job == ran.Job }), ran)
		}
	}
	if len(history) == 0 {
		return nil
	}
	// All that leave now are kept, or the list would change on every turn.
	history = history[max(len(history)-max(maxFinishedJobs, len(leaving)), 0):]
	encoded, _ := json.Marshal(history) // Strings always encode.
	annotate(t.next, annotationFinishedJobs, string(encoded))

	top, err := t.top(ctx)
	if err != nil {
		return err
	}
	if record, err := xr.ReadRecord(top); err != nil || record == nil || record.Undone == nil {
		return err
	}
	for _, p := range t.parts {
		job := jobIn(p.Object)
		if i := slices.IndexFunc(history, func(ran finishedJob) bool { return ran.Job == job }); job != "" && i >= 0 {
			annotate(p.Object, keys.AnnotationRanBefore, history[i].Finished)
		}
	}
	return nil
}
