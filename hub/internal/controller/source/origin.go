package source

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// adopts reports whether a resource that a Source is about to apply was there before Axle. made is
// the UID of one that the Source is known to have made, whatever has become of its annotations.
func adopts(live *store.Item, made types.UID) bool {
	switch {
	case live == nil:
		return false
	case removal.OriginOf(live) == deletion.Adopted:
		return true
	}
	return holderOf(live) == "" && !isComposed(live) && !isRetained(live) && live.UID != made
}

// isComposed goes by a mark that no manifest can carry.
func isComposed(live *store.Item) bool { return live.Annotations[lineage.AnnotationParent] != "" }

func isRetained(live *store.Item) bool {
	return live != nil && live.Annotations[removal.AnnotationRetained] != ""
}

// marked returns a manifest with the hub's records. They hold for the resource that the cache shows,
// so the write is refused if the API server has another, or none.
func (p *pass) marked(e *entry) *unstructured.Unstructured {
	u, marks := e.manifest(p.src.Name, e.id.Namespace), map[string]string{}
	if adopts(e.live, e.made) {
		marks[keys.AnnotationAdopted] = "true"
	}
	if e.live == nil {
		u.SetResourceVersion(converge.OnlyCreate)
	} else {
		u.SetUID(e.live.UID)
		if at := e.live.Annotations[annotationChanged]; at != "" {
			marks[annotationChanged] = at
		}
	}
	if p.isChange(e) {
		marks[annotationChanged] = time.Now().UTC().Format(time.RFC3339)
	}
	maps.Copy(marks, p.commitMarks(e))
	maps.Copy(marks, u.GetAnnotations())
	u.SetAnnotations(marks)
	return u
}

// commitMarks say which commit last changed a resource that a render reads, for the history of claims.
func (p *pass) commitMarks(e *entry) map[string]string {
	kind := e.id.GroupKind
	if !p.claimKinds.Has(kind) && kind != kindComposition && kind != kindEnvironmentConfig && kind != fleet.GroupVersion.WithKind("Environment").GroupKind() {
		return nil
	}
	marks := map[string]string{keys.AnnotationCommit: p.rev.commit, keys.AnnotationAuthor: strings.ToValidUTF8(fmt.Sprintf("%.*s", maxAuthor, p.rev.author), "?")}
	if e.live != nil && e.live.Annotations[keys.AnnotationApplied] == e.digest {
		for key := range marks {
			marks[key] = e.live.Annotations[key]
		}
	}
	maps.DeleteFunc(marks, func(_, value string) bool { return value == "" })
	return marks
}

const maxAuthor = 64

// isStale reports whether a write was refused because the cache was behind.
func isStale(err error) bool {
	cause, invalid := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid)
	return apierrors.IsConflict(err) || invalid && cause.Field == "metadata.uid"
}

// applyEntry also takes a retained resource back. Its record goes first, so that nobody can confirm
// the deletion of what is in use again, and its annotation last, so that a crash repeats all of this.
func (p *pass) applyEntry(ctx context.Context, e *entry) (*store.Item, error) {
	if isRetained(e.live) {
		if err := p.Retained.TakeBack(ctx, e.live); err != nil {
			return nil, err
		}
	}
	got, err := p.Store.Apply(ctx, p.marked(e), fieldManager)
	if err != nil || !isRetained(e.live) {
		return got, err
	}
	if got, err = p.markRetained(ctx, got, nil); err != nil {
		return nil, fmt.Errorf("take it back: %w", err)
	}
	return got, nil
}
