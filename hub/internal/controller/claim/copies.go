package claim

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/placement"
)

const (
	// writesPerPass keeps a claim with many copies from holding a worker. A wave is never split by it.
	writesPerPass = 100
	// repairEvery bounds a fight with a Composition that patches a field which the claim also sets.
	repairEvery = 10 * time.Second
)

// A fingerprint is all that a copy's content depends on, beside the copy itself.
type fingerprint struct {
	change, environment string
	pinned              bool
	labels              map[string]string
}

func (f fingerprint) equal(other fingerprint) bool {
	return f.change == other.change && f.environment == other.environment && f.pinned == other.pinned && maps.Equal(f.labels, other.labels)
}

func (p *pass) writeCopies(ctx context.Context) error {
	var moves map[string]move
	if p.rollout != nil {
		moves = p.rollout.moves()
	}
	var writes []*write
	for _, r := range p.copies {
		if !p.changeable(r) || moves[r.spoke] == hold && p.full(writes) {
			continue
		}
		w, err := p.planUpdate(ctx, r, moves[r.spoke])
		if err != nil {
			return err
		}
		if w != nil {
			writes = append(writes, w)
		}
	}
	for _, spoke := range p.decision.Add {
		if p.full(writes) {
			break
		}
		w, err := p.planCreate(ctx, spoke)
		if err != nil {
			return err
		}
		writes = append(writes, w)
	}
	return p.perform(ctx, writes)
}

func (p *pass) full(writes []*write) bool {
	if len(writes) < writesPerPass {
		return false
	}
	p.recheckIn(time.Millisecond)
	return true
}

func (p *pass) spoke(name string) xr.Spoke {
	if s := placement.Find(p.spokes, name); s != nil {
		return xr.Spoke{Name: name, Labels: s.Labels}
	}
	return xr.Spoke{}
}

// planUpdate returns the write that the copy needs, or nil.
func (p *pass) planUpdate(ctx context.Context, r *replica, step move) (*write, error) {
	seen := fingerprint{p.target.change, p.environmentName(), p.target.pinned, p.spoke(r.spoke).Labels}
	if step == hold && r.synced.equal(seen) {
		return nil, nil
	}
	record := r.state()
	if r.record == nil {
		var err error
		if record.Fields, err = p.inheritedFields(ctx, r); err != nil {
			return nil, err
		}
	}
	template := &p.target.template
	if p.rollout == nil {
		record = xr.Record{Change: p.target.change, Fields: record.Fields}
	} else if template, record = p.rolled(r, record, step); template == nil {
		template = new(p.kind.Held(r.item.Unstructured(), record.Fields))
	}

	before, next := r.item.Unstructured(), r.item.Unstructured()
	if err := p.sync(next, template, r.spoke, record); err != nil {
		return nil, err
	}
	if reflect.DeepEqual(before.Object, next.Object) {
		r.synced = seen
		return nil, nil
	}
	if isRepair(before, next) {
		if wait := p.memo.repaired.Add(repairEvery).Sub(p.now); wait > 0 && !p.memo.repaired.Equal(p.now) {
			p.recheckIn(wait)
			return nil, nil
		}
		p.memo.repaired = p.now
	}
	return &write{composite: next, spoke: r.spoke, move: step}, nil
}

func isRepair(before, next *unstructured.Unstructured) bool {
	fleet := func(u *unstructured.Unstructured) any {
		value, _, _ := unstructured.NestedFieldNoCopy(u.Object, "spec", "fleet")
		return value
	}
	same := func(key string) bool { return before.GetAnnotations()[key] == next.GetAnnotations()[key] }
	return same(xr.AnnotationCopy) && same(xr.AnnotationEnvironment) && reflect.DeepEqual(fleet(before), fleet(next))
}

// inheritedFields returns the fields that came from the claim, for a composite that has no record:
// those that Crossplane owns, and those that the claim sets now.
func (p *pass) inheritedFields(ctx context.Context, r *replica) (xr.Fields, error) {
	live, err := p.h.Store.Live(ctx, p.kind.Composite, types.NamespacedName{Name: r.name})
	if err != nil {
		return nil, fmt.Errorf("read the field managers of %s %s: %w", p.kind.Composite.Kind, r.name, err)
	}
	fields := xr.CrossplaneFields(live.GetManagedFields())
	delete(fields["annotations"], keys.AnnotationExternalName)
	return fields.Union(p.target.template.Fields()), nil
}

func (p *pass) planCreate(ctx context.Context, spoke string) (*write, error) {
	name := p.nameOn(spoke)
	if item, err := p.get(ctx, p.kind.Composite, types.NamespacedName{Name: name}); err != nil {
		return nil, err
	} else if item != nil && xr.Binds(p.claim, item.Unstructured()) && p.memo.replicas[name] == nil {
		p.index.add(p.key, name)
		return nil, errStale
	} else if item != nil {
		p.recheckIn(foreignRecheck)
		return nil, waitf("the name of the claim's composite is taken by %s %s", p.kind.Composite.Kind, name)
	}

	composite := &unstructured.Unstructured{Object: map[string]any{}}
	composite.SetGroupVersionKind(p.kind.Composite)
	composite.SetName(name)
	composite.SetFinalizers([]string{keys.FinalizerComposite})
	if p.target.revision != "" {
		composite.Object["spec"] = map[string]any{"compositionRevisionRef": map[string]any{"name": p.target.revision}}
	}
	template, record := p.newborn(spoke)
	return &write{composite: composite, spoke: spoke, create: true}, p.sync(composite, template, spoke, record)
}

// sync gives a composite the template, for its spoke.
func (p *pass) sync(composite *unstructured.Unstructured, template *xr.Template, spoke string, record xr.Record) error {
	wanted := p.kind.Copy(p.claim, *template, p.spoke(spoke))
	labels := wanted.GetLabels()
	labels[keys.LabelComposite] = composite.GetName()
	wanted.SetLabels(labels)
	if p.rollout != nil && record.Change != "" && !p.kind.AuthorsSpec("fleet") {
		if err := unstructured.SetNestedField(wanted.Object, record.Change, "spec", "fleet", "change"); err != nil {
			return fmt.Errorf("mark the change on %s: %w", composite.GetName(), err)
		}
	}
	if err := p.kind.Sync(composite, wanted, record); err != nil {
		return err
	}
	if p.env != nil {
		annotate(composite, xr.AnnotationEnvironment, p.env.Name)
	}
	external := p.claim.GetAnnotations()[keys.AnnotationExternalName]
	if external != "" && composite.GetAnnotations()[keys.AnnotationExternalName] == "" && composite.GetName() == p.primary &&
		(!p.placed || len(p.copies) == 0) {
		annotate(composite, keys.AnnotationExternalName, external)
	}
	if err := validation.ValidateAnnotationsSize(composite.GetAnnotations()); err != nil {
		return stallf(reasonTooLarge, "%s %s cannot hold the claim's annotations and, for an undo, its last good spec: %v", p.kind.Composite.Kind, composite.GetName(), err)
	}
	return nil
}
