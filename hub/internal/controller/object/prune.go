package object

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// pruning is the wait of an Object's earlier targets for the one that replaces them.
type pruning struct {
	// change identifies the manifest that is waited for, and due is true once the wait is over.
	change   string
	due      bool
	patience removal.Patience
}

// earlierTargets returns the resources that the Object used to ask for, and can let go now.
func (t *turn) earlierTargets(ctx context.Context, s *state, change string) (partings, error) {
	if t.memory.pruning.change != change {
		t.memory.pruning = pruning{change: change}
	}
	// A resource that is wanted again needs a new record when it is next retained.
	t.memory.recorded.Delete(s.targets[len(s.targets)-1].Key())
	return t.part(ctx, s.targets[:len(s.targets)-1], deletion.TargetChanged, !t.memory.pruning.due)
}

// awaitPruning ends the wait once the new target is Healthy or overdue, and the composite or Source
// above has carried out the rest of its change.
func (t *turn) awaitPruning(ctx context.Context, s *state, report *converge.Report) error {
	p := &t.memory.pruning
	if len(s.targets) == 1 || p.due || !report.Current {
		return nil
	}
	above, err := removal.GateAbove(ctx, t.h.Client, t.item)
	if err != nil {
		return err
	}
	left := p.patience.Left(t.h.Gates.Deadline(above), time.Now())
	if report.Health.State != converge.Healthy && left > 0 {
		t.recheckIn(left)
	} else if p.due = t.h.Gates.Open(above, t.waiter()); p.due {
		t.wake(idOf(t.item.Name))
	}
	return nil
}

// retire drops the records of earlier targets as they go. The last target is in place by now, and
// those beside it on its spoke were asked for with it.
func (t *turn) retire(ctx context.Context, s *state, ps partings, report *converge.Report) error {
	spoke := s.targets[len(s.targets)-1].Spoke
	var gone target.Records
	if here := ps.on(spoke); report.Removed {
		if err := t.recordRetained(ctx, here, report); err != nil {
			return err
		}
		gone = here.records()
	}
	var why error
	if elsewhere := slices.DeleteFunc(ps, func(p parting) bool { return p.record.Spoke == spoke }); len(elsewhere) > 0 {
		var successor metav1.PartialObjectMetadata
		_ = json.Unmarshal(report.Live, &successor) // A Job that has run and expired leaves none.
		for i := range elsewhere {
			elsewhere[i].retired.Successor = successor.UID
		}
		var cleared target.Records
		cleared, why = t.clear(ctx, elsewhere)
		gone = append(gone, cleared...)
	}
	s.targets = slices.DeleteFunc(s.targets, func(r target.Record) bool { return slices.Contains(gone, r) })
	t.withdraw(t.item.Name, spokesOf(s.targets)...)
	return why
}
