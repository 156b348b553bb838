package object

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// pruning is the wait of an Object's earlier targets for the one that replaces them.
type pruning struct {
	// manifestVersion identifies the manifest that is waited for, and due is true once the wait is over.
	manifestVersion string
	due             bool
	wait            removal.Countdown
}

// A pruner removes the earlier targets of an Object whose manifest has come to name another resource.
type pruner struct {
	cached  client.Reader
	gates   *removal.Gates
	retirer retirer
	wake    func(lineage.ID)
}

// plan returns the earlier targets that can go now. A new manifest starts the wait again.
func (p pruner) plan(ctx context.Context, s *snapshot, m *memory, targets target.Records, manifestVersion string) (retirements, error) {
	if m.pruning.manifestVersion != manifestVersion {
		m.pruning = pruning{manifestVersion: manifestVersion}
	}
	// A retained resource that is wanted again needs a new RetainedResource when it is next retained.
	m.retained.Delete(targets.Current().Key())
	return p.retirer.plan(ctx, s, targets.Earlier(), deletion.TargetChanged, !m.pruning.due)
}

// awaitReplacement ends the wait once the current target is Healthy or overdue, and the composite or Source
// above has carried out the rest of its change. It returns the time until the target is overdue, or zero.
func (p pruner) awaitReplacement(ctx context.Context, s *snapshot, state *pruning, targets target.Records, report *converge.Report) (time.Duration, error) {
	if len(targets.Earlier()) == 0 || state.due || !report.Current {
		return 0, nil
	}
	above, err := removal.GateAbove(ctx, p.cached, s.item)
	if err != nil {
		return 0, err
	}
	if left := state.wait.Left(p.gates.Deadline(above), time.Now()); left > 0 && report.Health.State != converge.Healthy {
		return left, nil
	}
	if state.due = p.gates.IsOpen(above, removal.Waiter{ID: s.id, Wake: p.wake}); state.due {
		p.wake(s.id)
	}
	return 0, nil
}

// prune drops the records of the earlier targets that have gone, and returns why any remains. The report
// must show the current target in place. Earlier targets on its spoke were part of the same request, and
// those on other spokes get requests of their own here.
func (p pruner) prune(ctx context.Context, s *snapshot, m *memory, st *state, rs retirements, report *converge.Report) error {
	spoke := st.targets.Current().Spoke
	var gone target.Records
	if here := rs.on(spoke); report.Removed {
		if err := p.retirer.recordRetained(ctx, s, m, here, report); err != nil {
			return err
		}
		gone = here.records()
	}
	var pending error
	if elsewhere := slices.DeleteFunc(rs, func(r retirement) bool { return r.record.Spoke == spoke }); len(elsewhere) > 0 {
		var successor metav1.PartialObjectMetadata
		_ = json.Unmarshal(report.Live, &successor) // A Job that has run and expired has no live resource.
		for i := range elsewhere {
			elsewhere[i].request.Successor = successor.UID
		}
		var removed target.Records
		removed, pending = p.retirer.remove(ctx, s, m, elsewhere)
		gone = append(gone, removed...)
	}
	st.targets = slices.DeleteFunc(st.targets, func(r target.Record) bool { return slices.Contains(gone, r) })
	m.requests.withdraw(st.targets.Spokes()...)
	return pending
}
