package object

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/events"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/ownership/identity"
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
	events   events.EventRecorder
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
