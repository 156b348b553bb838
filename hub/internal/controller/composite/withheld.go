package composite

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/delivery/mirror"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// A report that changes no status wakes nobody, so a composite that waits for one looks again: soon
// while it is due at any moment, and otherwise seldom.
const (
	reportDue  = time.Second
	reportLate = 5 * time.Second
)

// mirrors holds, by UID, what withheld Objects have last been seen to mirror.
type mirrors map[types.UID]json.RawMessage

// markWithheld marks a resource of a render that read a secret value. A mark is never taken off: the
// spoke, and the record of its drift, may keep the value long after the render has dropped it.
func (t *turn) markWithheld(p *part) {
	var existing map[string]any
	if p.Existing != nil {
		existing = p.Existing.Object
	}
	if t.result.Withheld || redact.Withheld(existing) {
		annotate(p.Object, keys.AnnotationWithheld, redact.Mark(existing, p.Secret))
	}
}

// inheritMark gives the composite the mark of its claim, if a render that read a secret value composed that.
func (t *turn) inheritMark(ctx context.Context) error {
	to := dig(t.stored.Object, "spec", "claimRef")
	if to == nil || t.xrd.Spec.ClaimNames == nil {
		return nil
	}
	ref := lineage.Ref{GroupVersionKind: t.kind.GroupVersion().WithKind(t.xrd.Spec.ClaimNames.Kind), Namespace: text(to, "namespace"), Name: text(to, "name")}
	claim, err := t.resources.Get(ctx, ref)
	if claim != nil && claim.Annotations[keys.AnnotationWithheld] != "" {
		annotate(t.next, keys.AnnotationWithheld, claim.Annotations[keys.AnnotationWithheld])
	}
	return ignoreNotServed(err)
}

// observable returns a resource as a render is to see it: a withheld Object with the values that its
// status leaves out. A render without them would deliver placeholders, or drop resources, so it waits.
func (t *turn) observable(u *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if !t.readsMirror || !mirror.Withheld(u) {
		return u, nil
	}
	live := mirror.Report(t.h.Fleet, u).Live
	if len(live) == 0 {
		// There is no report from a change of the Object until its spoke answers, which a later change may have to bring about.
		live = t.memory.mirrors[u.GetUID()]
	}
	if len(live) == 0 && u.GetDeletionTimestamp() == nil {
		wait := &delay{message: fmt.Sprintf("waiting for the spoke of %s to report the values that its status withholds", refTo(u)), until: reportLate}
		if conditionOf(u, keys.Synced).Status == metav1.ConditionTrue {
			wait.until, wait.quiet = reportDue, true // The hub has just started.
		}
		return nil, wait
	}
	if t.mirrors == nil {
		t.mirrors = mirrors{}
	}
	t.mirrors[u.GetUID()] = live
	return mirror.With(u, live), nil
}
