package claim

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/placement"
)

const (
	// restoreGrace is how long a restored claim waits for its composites before it makes new ones.
	restoreGrace = 5 * time.Minute
	// foreignRecheck paces the look at a composite that is another's, whose events go to that other.
	foreignRecheck = 10 * time.Second
)

// checkResourceRef refuses a spec.resourceRef that names another's composite. As in Crossplane it
// takes one that has no claim, but not on a fenced hub, where that one may reach any Environment.
func (p *pass) checkResourceRef(ctx context.Context) error {
	name := xr.ResourceRef(p.claim)
	if name == "" || p.memo.replicas[name] != nil {
		return nil
	}
	item, err := p.get(ctx, p.kind.Composite, types.NamespacedName{Name: name})
	if item == nil {
		return err
	}
	fenced, err := fence.Active(ctx, p.h.Client)
	if err != nil {
		return err
	}
	composite := item.Unstructured()
	var why string
	switch {
	case xr.Binds(p.claim, composite):
		return errStale
	case xr.Nested(composite):
		why = "is part of another composite"
	case text(composite, "spec", "claimRef", "name") != "" || item.GetAnnotations()[xr.AnnotationCopy] != "":
		why = "belongs to another claim"
	case fenced:
		why = "an administrator made, and whose spec.claimRef does not name this claim"
	case len(p.copies) > 0:
		why = "is not the composite that this claim has"
	default:
		r, err := p.readReplica(item, composite)
		if err == nil {
			p.memo.replicas[name] = r
			p.sortCopies()
		}
		return err
	}
	p.recheckIn(foreignRecheck)
	return stallf(reasonForeignComposite, "spec.resourceRef names %s %s, which %s", p.kind.Composite.Kind, name, why)
}

// awaitRestore holds a claim that came back before its composites. New ones would take their names,
// and the restore would then skip the real ones, with their first UIDs and references.
func (p *pass) awaitRestore() error {
	binding, named := xr.ReadBinding(p.claim), xr.ResourceRef(p.claim)
	left := p.claim.GetCreationTimestamp().Add(restoreGrace).Sub(p.now)
	if named == "" || binding.UID == p.claim.GetUID() || p.claim.GetGeneration() > 1 || left <= 0 ||
		!controllerutil.ContainsFinalizer(p.claim, keys.FinalizerClaim) {
		return nil
	}
	missing := p.memo.replicas[named] == nil ||
		slices.ContainsFunc(binding.Spokes, func(spoke string) bool { return p.on(spoke) == nil }) ||
		binding.UID != "" && !p.rules.Counted() && len(p.decision.Add) > 0
	if !missing {
		return nil
	}
	p.recheckIn(left)
	return waitf("the claim has been restored, and waits up to %s for its composites before it makes new ones", restoreGrace)
}

// bind writes all that the claim itself needs, in one update and before any composite is made.
func (p *pass) bind(ctx context.Context) error {
	next := p.claim.DeepCopy()
	fresh := controllerutil.AddFinalizer(next, keys.FinalizerClaim)
	spec, _ := next.Object["spec"].(map[string]any)
	if spec == nil {
		spec = map[string]any{}
		next.Object["spec"] = spec
	}
	if p.primary != "" && p.primary != xr.ResourceRef(p.claim) {
		spec["resourceRef"] = map[string]any{"apiVersion": p.kind.Composite.GroupVersion().String(), "kind": p.kind.Composite.Kind, "name": p.primary}
	}
	if p.target.composition != "" {
		spec["compositionRef"] = map[string]any{"name": p.target.composition}
	}
	// Under a rollout the revision is in status.rollout, and the spec stays as its author wrote it.
	if p.target.revision != "" && p.policy() == nil && !p.kind.Manual(p.claim) {
		spec["compositionRevisionRef"] = map[string]any{"name": p.target.revision}
	}
	if primary := p.primaryCopy(); primary != nil && !p.placed {
		if name := primary.item.GetAnnotations()[keys.AnnotationExternalName]; name != "" {
			annotate(next, keys.AnnotationExternalName, name)
		}
	}
	if binding, spokes := xr.ReadBinding(p.claim), p.chosenSpokes(); fresh || !slices.Equal(spokes, binding.Spokes) {
		if fresh {
			binding.UID = ""
		}
		stored, err := json.Marshal(xr.Binding{UID: cmp.Or(binding.UID, p.claim.GetUID()), Spokes: spokes})
		if err != nil {
			return fmt.Errorf("encode the claim's binding: %w", err)
		}
		annotate(next, xr.AnnotationBinding, string(stored))
	}

	if p.rollout != nil {
		if err := p.rollout.storeHistory(next); err != nil {
			return err
		}
	}

	if reflect.DeepEqual(next.Object, p.claim.Object) {
		return nil
	}
	item, err := p.update(ctx, next)
	if err != nil {
		return fmt.Errorf("bind the claim: %w", err)
	}
	p.claim = item.Unstructured()
	return nil
}

// chosenSpokes returns the choices that could not be made again from the spokes alone.
func (p *pass) chosenSpokes() []string {
	if !p.rules.Counted() {
		return nil
	}
	spokes := slices.Clone(p.decision.Add)
	for _, r := range p.copies {
		if fate := p.fate(r); r.spoke != "" && (fate == placement.Stays || fate == placement.Anchored) {
			spokes = append(spokes, r.spoke)
		}
	}
	slices.Sort(spokes)
	return spokes
}

func annotate(u *unstructured.Unstructured, key, value string) {
	annotations := u.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[key] = value
	u.SetAnnotations(annotations)
}
