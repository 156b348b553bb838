package rollout

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/revisions"
	"github.com/axle-hub/axle/placement"
)

// A standing is how an Environment's current revision fares.
type standing struct {
	fleetv1alpha1.RevisionStatus
	// unsettled is whether copies that were made or changed during the soak are not Healthy yet. They
	// do not start it again, or a busy Environment would never finish one, but the next waits for them.
	unsettled bool
	// moving is whether the revision is still on its way through a claim.
	moving bool
}

func (w *world) judge(env *fleetv1alpha1.Environment, composition, current string) standing {
	last := revisions.Reported(env, composition, current)
	s := standing{RevisionStatus: fleetv1alpha1.RevisionStatus{Composition: composition, Current: current, HealthySince: last.HealthySince}}

	var undone, unhealthy, excused, held *witness
	used, progressing := false, false
	for _, c := range w.witnesses[usage{env.Name, composition}] {
		if c.pinned && c.revision != current {
			continue
		}
		if c.excused(current) && (!c.healthy || c.undone == current) {
			excused = firstByName(excused, c)
			continue
		}
		used, s.moving = true, s.moving || c.revision != current || c.onTrial
		grace := c.changed.Add(placement.Deadline(env.Spec.Rollout)).Sub(w.now)
		switch {
		case c.revision != current && c.undone == current:
			undone = firstByName(undone, c)
		case c.revision != current:
			if progressing = true; c.why != "" {
				held = firstByName(held, c)
			}
		case c.healthy:
		case grace > 0 && s.HealthySince == nil && (c.onTrial || last.State != fleetv1alpha1.RevisionUnhealthy):
			progressing = true
			w.recheckIn(grace)
		case grace > 0 && s.HealthySince != nil && c.changed.After(s.HealthySince.Time):
			s.unsettled = true
			w.recheckIn(grace)
		default:
			unhealthy = firstByName(unhealthy, c)
		}
	}

	switch {
	case !used && excused != nil:
		s.State, s.Message = fleetv1alpha1.RevisionUnhealthy, "claim "+excused.namespace+"/"+excused.claim+" had failed before this revision, and no other has tried it"
	case !used:
		s.State, s.Message = fleetv1alpha1.RevisionUnused, "no claim uses the Composition"
	case undone != nil:
		s.State, s.Message = fleetv1alpha1.RevisionUndone, "claim "+undone.namespace+"/"+undone.claim+": "+undone.why
	case unhealthy != nil:
		s.State, s.Message = fleetv1alpha1.RevisionUnhealthy, "claim "+unhealthy.namespace+"/"+unhealthy.claim+" is not Healthy"
	case progressing:
		if s.State = fleetv1alpha1.RevisionProgressing; held != nil {
			s.Message = "claim " + held.namespace + "/" + held.claim + " has yet to get it, after an undo"
		}
	default:
		if s.State = fleetv1alpha1.RevisionHealthy; s.HealthySince == nil {
			s.HealthySince = &metav1.MicroTime{Time: w.now.Truncate(time.Microsecond)}
		}
		if excused != nil {
			s.Message = "claim " + excused.namespace + "/" + excused.claim + " does not count: it had failed before this revision"
		}
		return s
	}
	s.HealthySince = nil
	return s
}

func firstByName(a, b *witness) *witness {
	if a == nil || b.namespace+"/"+b.claim+"/"+b.spoke < a.namespace+"/"+a.claim+"/"+a.spoke {
		return b
	}
	return a
}
