package composite

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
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

// jobID identifies the Job that an Object delivers, or is empty.
func jobID(u *unstructured.Unstructured) string {
	manifest := manifestOf(u)
	if field.Text(manifest, "kind") != "Job" {
		return ""
	}
	return digest(map[string]any{"spoke": cmp.Or(field.Text(u.Object, "spec", "providerConfigRef", "name"), "default"), "manifest": manifest})
}

// trackFinishedJobs records on next the finished Jobs that leave the render. While a change is undone, it
// tells the Objects of those that come back not to run them again.
func trackFinishedJobs(ctx context.Context, causes *removal.Causes, c composite, next *unstructured.Unstructured, rendered *rendering) error {
	history := jobHistory(annotation(c.object, annotationFinishedJobs), rendered.plan.Prune, rendered.resources)
	if len(history) == 0 {
		return nil
	}
	encoded, _ := json.Marshal(history) // Strings always encode.
	annotate(next, annotationFinishedJobs, string(encoded))

	ancestry, err := causes.AncestryOf(ctx, c.item)
	if err != nil {
		return err
	}
	if record, err := xr.ReadRecord(ancestry.Top); err != nil || record == nil || record.Undone == nil {
		return err
	}
	for _, d := range rendered.resources {
		job := jobID(d.Object)
		if i := slices.IndexFunc(history, func(ran finishedJob) bool { return ran.Job == job }); job != "" && i >= 0 {
			annotate(d.Object, keys.AnnotationRanBefore, history[i].Finished)
		}
	}
	return nil
}

// jobHistory adds to the recorded history the finished Jobs that are pruned, or replaced by another.
func jobHistory(recorded string, pruned []*unstructured.Unstructured, resources []*desired) (history []finishedJob) {
	if recorded != "" {
		_ = json.Unmarshal([]byte(recorded), &history) // A damaged record is replaced.
	}
	leaving := slices.Clone(pruned)
	for _, d := range resources {
		if d.exists() && annotation(d.Existing, keys.AnnotationFinished) != "" && jobID(d.Existing) != jobID(d.Object) {
			leaving = append(leaving, d.Existing)
		}
	}
	for _, u := range leaving {
		if ran := (finishedJob{jobID(u), annotation(u, keys.AnnotationFinished)}); ran.Finished != "" && !slices.Contains(history, ran) {
			history = append(slices.DeleteFunc(history, func(old finishedJob) bool { return old.Job == ran.Job }), ran)
		}
	}
	// All that leave now are kept, or the list would change on every reconcile.
	return history[max(len(history)-max(maxFinishedJobs, len(leaving)), 0):]
}
