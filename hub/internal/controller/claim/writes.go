package claim

import (
	"fmt"
	"maps"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/pace"
	"github.com/axle-hub/axle/internal/composition/xr"
)

const (
	// maxWrites keeps a claim with many copies from holding a worker. It never splits a wave. The rest
	// of the writes follow after continueAfter.
	maxWrites     = 100
	continueAfter = time.Millisecond
	// repairEvery bounds a fight with a Composition that patches a field which the claim also sets.
	repairEvery = 10 * time.Second
)

// A fingerprint is all that a copy's content depends on, beside the copy itself. A copy that was up to
// date with the same fingerprint need not be decoded and compared again.
type fingerprint struct {
	template, environment string
	pinned                bool
	spokeLabels           map[string]string
}

func (f fingerprint) equal(other fingerprint) bool {
	return f.template == other.template && f.environment == other.environment && f.pinned == other.pinned && maps.Equal(f.spokeLabels, other.spokeLabels)
}

// A write creates or updates one composite.
type write struct {
	action    action
	spoke     string
	composite *unstructured.Unstructured
}

// A writePlan is what one reconcile writes to a claim's composites.
type writePlan struct {
	writes []write
	// upToDate holds the copies that were compared and need no write.
	upToDate map[*composite]fingerprint
	// repairs is whether a write puts back what someone else has edited.
	repairs bool
	// recheck is when the writes that were put off are due, or zero.
	recheck time.Duration
}

// planWrites works out the composites that carry out the plan. For those that are not adopted yet,
// crossplaneFields holds the fields that Crossplane copied from the claim.
func planWrites(s *snapshot, p *plan, crossplaneFields map[types.NamespacedName]xr.Fields, lastRepair time.Time) (writePlan, error) {
	w := writePlan{upToDate: map[*composite]fingerprint{}}
	full := func() bool {
		if len(w.writes) >= maxWrites {
			w.recheck = continueAfter
		}
		return len(w.writes) >= maxWrites
	}
	var steps map[string]action
	if p.rollout != nil {
		steps = actions(p.rollout.step)
	}
	for _, c := range filter(s.copies.list, p.placement.changeable) {
		a, wanted := steps[c.spoke], fingerprint{p.target.id, p.environmentName(), p.target.pinned, p.placement.spoke(c.spoke).Labels}
		if a == maintain && (full() || c.matches.equal(wanted)) {
			continue
		}
		before := c.decode()
		next, err := updatedComposite(s, p, c, a, crossplaneFields[c.key])
		if err != nil {
			return w, err
		}
		if reflect.DeepEqual(before.Object, next.Object) {
			w.upToDate[c] = wanted
			continue
		}
		if isRepair(before, next) {
			if wait := lastRepair.Add(repairEvery).Sub(s.now); wait > 0 {
				w.recheck = pace.Sooner(w.recheck, wait)
				continue
			}
			w.repairs = true
		}
		w.writes = append(w.writes, write{a, c.spoke, next})
	}
	for _, spoke := range p.placement.Add {
		if full() {
			break
		}
		next, err := newComposite(s, p, spoke)
		if err != nil {
			return w, err
		}
		w.writes = append(w.writes, write{create, spoke, next})
	}
	return w, nil
}

// isRepair reports whether a write brings nothing new from the claim, its Environment or its spoke, and
// so only reverses someone else's edit.
func isRepair(before, next *unstructured.Unstructured) bool {
	same := func(path ...string) bool {
		return reflect.DeepEqual(field.Get(before.Object, path...), field.Get(next.Object, path...))
	}
	return same("metadata", "annotations", xr.AnnotationCopy) && same("metadata", "annotations", xr.AnnotationEnvironment) && same("spec", "fleet")
}

func updatedComposite(s *snapshot, p *plan, c *composite, a action, crossplaneFields xr.Fields) (*unstructured.Unstructured, error) {
	template, record := p.target.template, c.record
	if !c.adopted {
		record.Fields = crossplaneFields.Union(template.Fields())
	}
	if p.rollout == nil {
		record = xr.Record{Change: p.target.id, Fields: record.Fields}
	} else {
		template, record = p.rollout.nextState(c, record, a)
	}
	next := c.decode()
	return next, syncComposite(s, p, next, c.spoke, template, record)
}

func newComposite(s *snapshot, p *plan, spoke string) (*unstructured.Unstructured, error) {
	next := &unstructured.Unstructured{Object: map[string]any{}}
	next.SetGroupVersionKind(s.kind.Composite)
	next.SetName(xr.CopyName(s.claim, spoke))
	next.SetFinalizers([]string{keys.FinalizerComposite})
	if p.target.revision != "" {
		field.Put(next.Object, p.target.revision, "spec", "compositionRevisionRef", "name")
	}
	template, record := p.target.template, xr.Record{Change: p.target.id}
	if p.rollout != nil {
		template, record = p.rollout.firstState(p.placement.unreachable(spoke))
	}
	return next, syncComposite(s, p, next, spoke, template, record)
}

// syncComposite gives u the template, as it is for the spoke, and stores the record on it.
func syncComposite(s *snapshot, p *plan, u *unstructured.Unstructured, spoke string, template xr.Template, record xr.Record) error {
	wanted := s.kind.Copy(s.claim, template, p.placement.spoke(spoke))
	field.Put(wanted.Object, u.GetName(), "metadata", "labels", keys.LabelComposite)
	if p.rollout != nil && record.Change != "" && !s.kind.AuthorsSpec("fleet") {
		if err := unstructured.SetNestedField(wanted.Object, record.Change, "spec", "fleet", "change"); err != nil {
			return fmt.Errorf("mark the change on %s: %w", u.GetName(), err)
		}
	}
	if err := s.kind.Sync(u, wanted, record); err != nil {
		return err
	}
	if p.env != nil {
		annotate(u, xr.AnnotationEnvironment, p.env.Name)
	}
	// An external name stands for one resource, so only the primary gets it: with placement, only the first.
	external := s.claim.GetAnnotations()[keys.AnnotationExternalName]
	if external != "" && u.GetAnnotations()[keys.AnnotationExternalName] == "" && compositeKey(u.GetName()) == s.copies.primaryKey &&
		(!p.placement.placed || len(s.copies.list) == 0) {
		annotate(u, keys.AnnotationExternalName, external)
	}
	if err := validation.ValidateAnnotationsSize(u.GetAnnotations()); err != nil {
		return blocked.Stalledf(reasonTooLarge, "%s %s cannot hold the claim's annotations and, for an undo, its last good spec: %w", s.kind.Composite.Kind, u.GetName(), err)
	}
	return nil
}
