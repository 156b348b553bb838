package object

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// A parting is a resource that the Object lets go now, and what its spoke is asked to do with it.
type parting struct {
	record  target.Record
	cause   deletion.Cause
	retired converge.Retired
}

type partings []parting

func (ps partings) on(spoke string) partings {
	return slices.DeleteFunc(slices.Clone(ps), func(p parting) bool { return p.record.Spoke != spoke })
}

func (ps partings) records() (records target.Records) {
	for _, p := range ps {
		records = append(records, p.record)
	}
	return records
}

func (ps partings) retired() (retired []converge.Retired) {
	for _, p := range ps {
		retired = append(retired, p.retired)
	}
	return retired
}

// part decides for resources as far as the hub can, and leaves out those that have to wait. Only the
// spoke knows who made a resource and what it holds, so this assumes that it is Axle's and holds data,
// and the engine decides again.
func (t *turn) part(ctx context.Context, records target.Records, cause deletion.Cause, replacing bool) (ps partings, _ error) {
	if len(records) == 0 {
		return nil, nil
	}
	common := deletion.Facts{Cause: cause, Replacing: replacing, HoldsData: true}
	if !cause.Asked() {
		ancestry, err := t.h.Causes.AncestryOf(ctx, t.item)
		if err != nil {
			return nil, err
		}
		common.DeleteData = ancestry.DeleteData()
	}
	for _, r := range records {
		wants, err := t.h.Targets.Wanting(ctx, r, target.HolderOf(t.item))
		if err != nil {
			return nil, err
		}
		facts := common
		facts.Wanted, facts.OrphanPolicy = wants.Heir != "", !t.policy.Delete || r.Keep
		if wants.Elsewhere && !cause.Orphans() {
			facts.Cause, facts.DeleteData = deletion.WantedElsewhere, false
		}
		retired := converge.Retired{Target: r.Target, Removal: converge.Prune, Wanted: facts.Wanted, Overrides: r.Overrides}
		switch fate := deletion.Decide(facts); {
		case fate == deletion.Deferred:
			continue
		case fate == deletion.Deleted:
			retired.Removal = converge.Delete
		case facts.OrphanPolicy || cause.Orphans():
			retired.Removal = converge.Release
		}
		ps = append(ps, parting{r, facts.Cause, retired})
	}
	return ps, nil
}

// recordRetained gives each resource that its spoke has retained a RetainedResource. That comes before
// the Object drops its own record of it, so that no crash loses both.
func (t *turn) recordRetained(ctx context.Context, ps partings, report *converge.Report) error {
	for _, p := range ps {
		i := slices.IndexFunc(report.Retained, func(r converge.Retained) bool { return r.Target == p.record.Target })
		if i < 0 || t.memory.recorded.Has(p.record.Key()) {
			continue
		}
		ancestry, err := t.h.Causes.AncestryOf(ctx, t.item)
		if err != nil {
			return err
		}
		spec := ancestry.Record(lineage.To(objectv1.ObjectKind, t.item), p.cause, report.Retained[i].Data)
		spec.Spoke, spec.Resource = p.record.Spoke, fleetv1.ResourceName(p.record.Target)
		if _, err := t.h.Retained.Retain(ctx, spec); err != nil {
			return err
		}
		t.memory.recorded = t.memory.recorded.Union(sets.New(p.record.Key()))
	}
	return nil
}
