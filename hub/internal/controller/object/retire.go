package object

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/events"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/ownership/identity"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// A retirer has spokes remove the resources that an Object no longer asks for, because it has a new
// target or is being deleted.
type retirer struct {
	hub      *hubReader
	ids      *identity.IDs
	targets  *target.Index
	causes   *removal.Causes
	retained removal.Records
	gates    *removal.Gates
	events   events.EventRecorder
	wake     func(lineage.ID)
}

// plan returns the retirements of those resources that need not wait. replacing is true while the
// resource that replaces them is not Healthy.
func (r retirer) plan(ctx context.Context, s *snapshot, records target.Records, cause deletion.Cause, replacing bool) (rs retirements, _ error) {
	facts := deletion.Facts{Cause: cause, Replacing: replacing, OrphanPolicy: !s.policy.Delete}
	if len(records) > 0 && !cause.Asked() {
		ancestry, err := r.causes.AncestryOf(ctx, s.item)
		if err != nil {
			return nil, err
		}
		facts.DeleteData = ancestry.DeleteData()
	}
	for _, record := range records {
		wants, err := r.targets.WhoWants(ctx, record, target.HolderOf(s.item))
		if err != nil {
			return nil, err
		}
		if planned, ok := planRetirement(record, wants, facts); ok {
			rs = append(rs, planned)
		}
	}
	return rs, nil
}

// remove sends each spoke a request for nothing but its retirements. It returns the records of the
// resources that are dealt with, and why the others are not.
func (r retirer) remove(ctx context.Context, s *snapshot, m *memory, rs retirements) (done target.Records, pending error) {
	for _, spoke := range rs.records().Spokes() {
		if err := r.removeFrom(ctx, s, m, spoke, rs.on(spoke)); err != nil {
			pending = cmp.Or(pending, err)
		} else {
			done = append(done, rs.on(spoke).records()...)
		}
	}
	return done, pending
}

func (r retirer) removeFrom(ctx context.Context, s *snapshot, m *memory, spoke string, rs retirements) error {
	hubs, err := r.ids.Get(ctx)
	if err != nil {
		return err
	}
	missingHolders, err := r.hub.missingObjects(ctx, m.conflicts.holders)
	if err != nil {
		return err
	}
	request := planRemoval(s.object, rs, hubs, missingHolders)
	facts := removalFacts{View: m.requests.send(spoke, request), spoke: spoke, requests: request.Retired, mirrored: s.object.Status.AtProvider != nil}
	if facts.Obstacle != "" {
		_, err := r.hub.providerConfig(ctx, spoke)
		facts.noProviderConfig = apierrors.IsNotFound(err)
	}
	result, pending := judgeRemoval(facts)
	switch result {
	case removalDone:
		return r.recordRetained(ctx, s, m, rs, facts.Report)
	case removalAbandoned:
		r.events.Eventf(&s.item.PartialObjectMetadata, nil, corev1.EventTypeWarning, "Orphaned", "Remove",
			"There is no ProviderConfig %s, so %s is left as it is", spoke, request.Retired[0].Target)
	}
	return pending
}

// recordRetained creates a RetainedResource for each resource that its spoke has retained. That must come
// before the Object drops its own record of the resource, so that no crash loses both.
func (r retirer) recordRetained(ctx context.Context, s *snapshot, m *memory, rs retirements, report *converge.Report) error {
	for _, retired := range rs {
		record := retired.record
		i := slices.IndexFunc(report.Retained, func(kept converge.Retained) bool { return kept.Target == record.Target })
		if i < 0 || m.retained.Has(record.Key()) {
			continue
		}
		ancestry, err := r.causes.AncestryOf(ctx, s.item)
		if err != nil {
			return err
		}
		spec := ancestry.Record(objectRef(s.id.Name), retired.cause, report.Retained[i].Data)
		spec.Spoke, spec.Resource = record.Spoke, fleetv1.ResourceName(record.Target)
		if _, err := r.retained.Retain(ctx, spec); err != nil {
			return err
		}
		m.retained = m.retained.Union(sets.New(record.Key()))
	}
	return nil
}

// pruning is the wait of an Object's earlier targets for the one that replaces them.
type pruning struct {
	// manifestVersion identifies the manifest that is waited for, and due is true once the wait is over.
	manifestVersion string
	due             bool
	wait            removal.Countdown
}

// planPruning returns the earlier targets that can go now. A new manifest starts the wait again.
func (r retirer) planPruning(ctx context.Context, s *snapshot, m *memory, targets target.Records, manifestVersion string) (retirements, error) {
	if m.pruning.manifestVersion != manifestVersion {
		m.pruning = pruning{manifestVersion: manifestVersion}
	}
	// A retained resource that is wanted again needs a new RetainedResource when it is next retained.
	m.retained.Delete(targets.Current().Key())
	return r.plan(ctx, s, targets.Earlier(), deletion.TargetChanged, !m.pruning.due)
}

// awaitReplacement ends the wait once the current target is Healthy or overdue, and the composite or Source
// above has carried out the rest of its change. It returns the time until the target is overdue, or zero.
func (r retirer) awaitReplacement(ctx context.Context, s *snapshot, state *pruning, targets target.Records, report *converge.Report) (time.Duration, error) {
	if len(targets.Earlier()) == 0 || state.due || !report.Current {
		return 0, nil
	}
	above, err := removal.GateAbove(ctx, r.hub.cached, s.item)
	if err != nil {
		return 0, err
	}
	if left := state.wait.Left(r.gates.Deadline(above), time.Now()); left > 0 && report.Health.State != converge.Healthy {
		return left, nil
	}
	if state.due = r.gates.IsOpen(above, removal.Waiter{ID: s.id, Wake: r.wake}); state.due {
		r.wake(s.id)
	}
	return 0, nil
}

// prune drops the records of the earlier targets that have gone, and returns why any remains. The report
// must show the current target in place. Earlier targets on its spoke were part of the same request, and
// those on other spokes get requests of their own here.
func (r retirer) prune(ctx context.Context, s *snapshot, m *memory, st *state, rs retirements, report *converge.Report) error {
	spoke := st.targets.Current().Spoke
	var gone target.Records
	if here := rs.on(spoke); report.Removed {
		if err := r.recordRetained(ctx, s, m, here, report); err != nil {
			return err
		}
		gone = here.records()
	}
	var pending error
	if elsewhere := slices.DeleteFunc(rs, func(retired retirement) bool { return retired.record.Spoke == spoke }); len(elsewhere) > 0 {
		var successor metav1.PartialObjectMetadata
		_ = json.Unmarshal(report.Live, &successor) // A Job that has run and expired has no live resource.
		for i := range elsewhere {
			elsewhere[i].request.Successor = successor.UID
		}
		var removed target.Records
		removed, pending = r.remove(ctx, s, m, elsewhere)
		gone = append(gone, removed...)
	}
	st.targets = slices.DeleteFunc(st.targets, func(record target.Record) bool { return slices.Contains(gone, record) })
	m.requests.withdraw(st.targets.Spokes()...)
	return pending
}
