package converge

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/mark"
	"github.com/axle-hub/axle/internal/converge/unknown"
)

// This file is about the fields of a manifest that the cluster's schema lacks. A write leaves them out, and
// records them in the holder's mark, so that no engine takes their absence for drift.

// unknownRecord returns mark.Mark.Unknown for these fields.
func unknownRecord(paths []string) string {
	return strings.Join(textsOf(paths, func(path string) string { return mark.Hash([]byte(path)) }), ",")
}

// knownPart returns the manifest without the fields that its last write to the resource left out, and those fields.
func knownPart(s *spec, live *unstructured.Unstructured) (manifest map[string]any, dropped []string) {
	own := mark.On(live, s.Name)
	if own.Unknown == "" || own.Digest != s.digest {
		return s.manifest, nil
	}
	recorded, manifest := strings.Split(own.Unknown, ","), runtime.DeepCopyJSON(s.manifest)
	return manifest, unknown.Remove(manifest, func(path string) bool { return slices.Contains(recorded, unknownRecord([]string{path})) })
}

// withoutUnknownFields is unknown.Drop for a body that has the holder's mark.
func withoutUnknownFields(s *spec, body map[string]any, write func() error) error {
	return unknown.Drop(body, func(dropped []string) error {
		if at := []string{"metadata", "annotations", mark.Key(s.Name)}; len(dropped) > 0 {
			own := mark.Parse(field.Text(body, at...))
			own.Unknown = unknownRecord(dropped)
			field.Put(body, own.String(), at...)
		}
		return write()
	})
}

// schemaHasChanged reports whether a write would now leave out other fields than the last one did, as after
// the upgrade of a CRD or of Kubernetes. It asks with dry runs, ever less often.
func (w *writer) schemaHasChanged(ctx context.Context, a assessment, sched *schedule) bool {
	res, s, recheck := w.resource, w.spec, &w.memory.schemaRecheck
	if res.live == nil || !a.current || !s.Update || res.observer.readOnly {
		return false
	}
	recorded := mark.On(res.live, s.Name).Unknown
	if recorded == "" {
		return false
	}
	first, due := recheck.until.IsZero(), !sched.start.Before(recheck.until)
	if due {
		recheck.fail(sched.start, slowRetry)
	}
	if sched.requeueAt(recheck.until); first || !due {
		return false
	}
	body, _ := w.body(applyPlan{assessment: a})
	field.Put(body, string(res.live.GetUID()), "metadata", "uid")
	// A value that the new schema refuses is for the write to report.
	err := withoutUnknownFields(s, body, func() error { return w.client.DryRunApply(ctx, res.ref, body, s.manager) })
	now := mark.Parse(field.Text(body, "metadata", "annotations", mark.Key(s.Name))).Unknown
	return (err == nil || apierrors.IsInvalid(err)) && now != recorded
}
