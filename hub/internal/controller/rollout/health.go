package rollout

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/runtime/pace"
	"github.com/axle-hub/axle/placement"
)

// A health is how a revision fares in one Environment.
type health struct {
	fleetv1alpha1.RevisionStatus
	// starting is whether copies that were made or changed during the soak are not Healthy yet. They do
	// not start it again, or a busy Environment would never finish one, but the next Environment waits for them.
	starting bool
	// rollingOut is whether the revision is still on its way through a claim.
	rollingOut bool
	// recheck is when the first copy's time to become Healthy ends, or zero.
	recheck time.Duration
}

// assessRevision sums up the uses of a Composition in an Environment whose current revision is the given one.
func assessRevision(env *fleetv1alpha1.Environment, composition, current string, uses []*use, now time.Time) health {
	var last fleetv1alpha1.RevisionStatus
	for _, s := range env.Status.Revisions {
		if s.Composition == composition && s.Current == current {
			last = s
		}
	}
	h := health{RevisionStatus: fleetv1alpha1.RevisionStatus{Composition: composition, Current: current}}

	// Each of these is the first such use by name, so that an unchanged world gives an unchanged message.
	var undone, unhealthy, failedBefore, heldBack *use
	used, progressing := false, false
	for _, u := range uses {
		if u.pinned && u.revision != current {
			continue
		}
		if len(u.failedOn) > 0 && !slices.Contains(u.failedOn, current) && (!u.healthy || u.undone == current) {
			failedBefore = firstByName(failedBefore, u)
			continue
		}
		used, h.rollingOut = true, h.rollingOut || u.revision != current || u.onTrial
		switch grace := u.changed.Add(placement.Deadline(env.Spec.Rollout)).Sub(now); {
		case u.revision != current && u.undone == current:
			undone = firstByName(undone, u)
		case u.revision != current:
			if progressing = true; u.undoReason != "" {
				heldBack = firstByName(heldBack, u)
			}
		case u.healthy:
		case grace > 0 && last.HealthySince == nil && (u.onTrial || last.State != fleetv1alpha1.RevisionUnhealthy):
			progressing, h.recheck = true, pace.Sooner(h.recheck, grace)
		case grace > 0 && last.HealthySince != nil && u.changed.After(last.HealthySince.Time):
			h.starting, h.recheck = true, pace.Sooner(h.recheck, grace)
		default:
			unhealthy = firstByName(unhealthy, u)
		}
	}

	switch {
	case !used && failedBefore != nil:
		h.State, h.Message = fleetv1alpha1.RevisionUnhealthy, aboutClaim(failedBefore, " had failed before this revision, and no other has tried it")
	case !used:
		h.State, h.Message = fleetv1alpha1.RevisionUnused, "no claim uses the Composition"
	case undone != nil:
		h.State, h.Message = fleetv1alpha1.RevisionUndone, aboutClaim(undone, ": "+undone.undoReason)
	case unhealthy != nil:
		h.State, h.Message = fleetv1alpha1.RevisionUnhealthy, aboutClaim(unhealthy, " is not Healthy")
	case progressing:
		h.State, h.Message = fleetv1alpha1.RevisionProgressing, aboutClaim(heldBack, " has yet to get it, after an undo")
	default:
		h.State, h.Message = fleetv1alpha1.RevisionHealthy, aboutClaim(failedBefore, " does not count: it had failed before this revision")
		h.HealthySince = cmp.Or(last.HealthySince, &metav1.MicroTime{Time: now.Truncate(time.Microsecond)})
	}
	return h
}

// aboutClaim returns a message that starts with the use's claim, or "" for no use.
func aboutClaim(u *use, rest string) string {
	if u == nil {
		return ""
	}
	return "claim " + u.claim.String() + rest
}

func firstByName(a, b *use) *use {
	if a == nil || b.claim.String()+"/"+b.spoke < a.claim.String()+"/"+a.spoke {
		return b
	}
	return a
}
