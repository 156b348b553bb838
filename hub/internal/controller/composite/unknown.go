package composite

import (
	"context"
	"math"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/converge/unknown"
)

// annotationUnknownFields, on a child, has a line for each rendered field that its schema lacks.
const annotationUnknownFields = keys.StatePrefix + "unknown-fields"

// applyKnownFields applies a child as Crossplane's Resources mode would, where the API server drops unknown fields.
func (w writer) applyKnownFields(ctx context.Context, body *unstructured.Unstructured, manager string) (item *store.Item, _ error) {
	err := unknown.Drop(body.Object, func(dropped []string) (err error) {
		if len(dropped) > 0 {
			annotate(body, annotationUnknownFields, strings.Join(dropped, "\n"))
		}
		item, err = w.store.Apply(ctx, body, manager)
		return err
	})
	return item, err
}

// unknownFields lists what was left out of the children, and of the manifests of those that are Objects.
func unknownFields(resources []*desired) (fields []string) {
	for _, d := range resources {
		if !d.exists() {
			continue
		}
		for path := range strings.Lines(annotation(d.Existing, annotationUnknownFields)) {
			fields = append(fields, status.Unknown(strings.TrimSpace(path)+" of resource "+d.Name))
		}
		if isObject(d.Existing.GroupVersionKind()) {
			for _, path := range field.List(d.Existing.Object, "status", "unknownFields") {
				fields = append(fields, status.Unknown("spec.forProvider.manifest."+field.Text(path)+" of resource "+d.Name))
			}
		}
	}
	return fields
}

// A schemaRecheck has the children with unknown fields applied again, ever less often, since an upgrade of
// their CRDs may add those fields.
type schemaRecheck struct {
	backoff wait.Backoff
	due     time.Time
}

func hasUnknownFields(d *desired) bool {
	return d.exists() && annotation(d.Existing, annotationUnknownFields) != ""
}

// expireNormalized makes the children with unknown fields due for an apply, once it is time.
func (m *memory) expireNormalized(resources []*desired, now time.Time) {
	for _, d := range resources {
		if hasUnknownFields(d) && !now.Before(m.schemas.due) {
			delete(m.normalized, refTo(d.Object).ID())
		}
	}
}

// schedule returns the time until the next recheck, or zero if none is needed.
func (r *schemaRecheck) schedule(needed bool, now time.Time) time.Duration {
	switch {
	case !needed:
		*r = schemaRecheck{}
		return 0
	case r.due.IsZero():
		r.backoff = wait.Backoff{Duration: time.Second, Factor: 2, Steps: math.MaxInt, Cap: 5 * time.Minute}
	}
	if !now.Before(r.due) {
		r.due = now.Add(r.backoff.Step())
	}
	return r.due.Sub(now)
}
