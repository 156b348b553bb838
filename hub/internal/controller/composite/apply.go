package composite

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/deletion"
	"github.com/axle-hub/axle/internal/trust/redact"
)

const parallelApplies = 5

// apply writes the parts that differ from what exists. held is set while a restore is being waited for.
func (t *turn) apply(ctx context.Context, held bool) error {
	var writes errgroup.Group
	writes.SetLimit(parallelApplies)
	var written []*part
	for i := range t.parts {
		p := &t.parts[i]
		if p.blocked != nil {
			continue
		}
		if p.Existing != nil && p.Existing.GetDeletionTimestamp() != nil {
			p.blocked = waitf("resource %s: waiting for %s to be deleted, to make it again", p.Name, refTo(p.Existing))
			continue
		}
		t.markWithheld(p)
		t.mark(p.Object)
		if (p.Existing != nil && !p.inherits && t.current(p)) || (held && !t.unblocks(p)) {
			continue
		}
		t.rewrote = t.rewrote || (p.Existing != nil && t.memory.generation == t.stored.GetGeneration())
		if p.Existing == nil || annotation(p.Existing, keys.AnnotationRendered) != annotation(p.Object, keys.AnnotationRendered) {
			t.memory.patience.Restart()
		}
		if written = append(written, p); len(written) == 1 {
			t.h.Gates.Set(t.ref.ID(), t.gate)
		}
		writes.Go(func() error {
			if err := t.write(ctx, p); err != nil {
				p.blocked = fmt.Errorf("resource %s: apply %s: %w", p.Name, refTo(p.Object), err)
			}
			return nil
		})
	}
	_ = writes.Wait() // each part keeps its own error
	for _, p := range written {
		t.noteNormalised(p)
	}
	var worst error
	for _, p := range t.parts {
		worst = first(worst, p.blocked)
	}
	return worst
}

// mark adds the annotations that tie a rendered resource to its composite and to this render.
func (t *turn) mark(u *unstructured.Unstructured) {
	delete(u.Object, "status")
	annotate(u, lineage.AnnotationParent, t.ref.Mark())
	annotate(u, lineage.AnnotationParentUID, annotation(t.stored, keys.AnnotationFirstUID))
	annotate(u, keys.AnnotationRendered, digest(u.Object))
}

func (t *turn) current(p *part) bool {
	if annotation(p.Existing, keys.AnnotationRendered) != annotation(p.Object, keys.AnnotationRendered) {
		return false
	}
	return holds(p.Object, p.Existing) || t.memory.normalised[refTo(p.Object).ID()] == content(p.Existing)
}

// noteNormalised remembers a child that differs even from the apply's own answer, as after a mutating
// webhook. Applying it again would change nothing.
func (t *turn) noteNormalised(p *part) {
	id := refTo(p.Object).ID()
	delete(t.memory.normalised, id)
	if p.blocked == nil && !holds(p.Object, p.Existing) {
		if t.memory.normalised == nil {
			t.memory.normalised = map[lineage.ID]string{}
		}
		t.memory.normalised[id] = content(p.Existing)
	}
}

// write applies one part, and leaves the answer in its Existing.
func (t *turn) write(ctx context.Context, p *part) error {
	desired := p.Object.DeepCopy()
	inherited := false
	if p.inherits {
		if err := t.inherit(ctx, p); err != nil {
			return err
		}
	}
	if live := p.Existing; live == nil {
		// A cache that lags must not make what exists pass for new.
		desired.SetResourceVersion(converge.OnlyCreate)
	} else {
		if p.adopts || removal.OriginOf(live) == deletion.Adopted {
			annotate(desired, keys.AnnotationAdopted, "true")
		}
		inherited = p.inherits || t.restored() || annotation(live, keys.AnnotationRendered) == ""
		desired.SetUID(live.GetUID())
		desired.SetResourceVersion(live.GetResourceVersion())
		// A provider that loses the external name loses the cloud resource.
		if name := annotation(live, keys.AnnotationExternalName); name != "" && annotation(desired, keys.AnnotationExternalName) == "" {
			annotate(desired, keys.AnnotationExternalName, name)
		}
	}
	target.Stamp(desired, p.Existing)
	secret := redact.MayHoldSecret(desired.Object)
	if secret {
		ctx = log.IntoContext(ctx, logr.Discard()) // The API server's warnings are logged, and may quote a value.
	}
	item, err := t.h.Store.Apply(ctx, desired, t.fieldManager())
	if err != nil && secret {
		return redact.Refusal(p.Object.GetKind(), err)
	} else if err != nil {
		return err
	}
	p.created, p.Existing = p.Existing == nil, item.Unstructured()
	if inherited {
		return t.dropFormerManagers(ctx, p)
	}
	return nil
}

// inherit becomes the controller of a resource that is retained, or that another composite has let go.
func (t *turn) inherit(ctx context.Context, p *part) error {
	if annotation(p.Existing, removal.AnnotationRetained) != "" {
		if err := t.h.Retained.TakeBack(ctx, p.Existing); err != nil {
			return err
		}
	}
	live, err := t.setController(ctx, p.Existing, new(t.ownerReference()))
	if err == nil {
		p.Existing = live
	}
	return err
}

// fieldManager is Crossplane's, so that a takeover keeps the ownership of fields. It differs for
// each composite, so the API server itself refuses a second controller for a child.
func (t *turn) fieldManager() string {
	return fmt.Sprintf("apiextensions.crossplane.io/composed/%x", sha256.Sum256([]byte(t.ref.Name+t.kind.GroupKind().String())))
}

// dropFormerManagers ends the ownership of whoever wrote a child whole: Crossplane's Resources mode,
// or a restore. While they share a field with us, it would stay when it leaves the render.
func (t *turn) dropFormerManagers(ctx context.Context, p *part) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := t.liveMetadata(ctx, refTo(p.Existing))
		if err != nil || live == nil {
			return err
		}
		kept := slices.DeleteFunc(slices.Clone(live.ManagedFields), func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Manager != t.fieldManager() && entry.Subresource == "" && entry.FieldsV1 != nil &&
				bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+keys.LabelComposite+`"`))
		})
		if len(kept) == len(live.ManagedFields) {
			return nil
		}
		_, err = t.patchMetadata(ctx, p.Existing, map[string]any{"resourceVersion": live.ResourceVersion, "managedFields": kept})
		return err
	})
}

// content is a digest of what an apply can change.
func content(u *unstructured.Unstructured) string {
	fields := maps.Clone(u.Object)
	delete(fields, "status")
	fields["metadata"] = []any{dig(u.Object, "metadata", "labels"), dig(u.Object, "metadata", "annotations")}
	return digest(fields)
}

func digest(fields map[string]any) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(fields) // what cannot be encoded cannot be applied either
	return hex.EncodeToString(hash.Sum(nil)[:12])
}
