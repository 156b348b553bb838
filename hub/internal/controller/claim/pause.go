package claim

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/axle-hub/axle/apis/keys"
)

// A lastPause is what a composite has said of the last pause on, above or below it, in any generation.
type lastPause struct {
	lasts bool
	ended time.Time
}

func lastPauseOf(conditions []metav1.Condition) lastPause {
	switch c := meta.FindStatusCondition(conditions, keys.ReconcilePaused); {
	case c == nil:
		return lastPause{}
	case c.Status == metav1.ConditionTrue:
		return lastPause{lasts: true}
	default:
		return lastPause{ended: c.LastTransitionTime.Add(time.Second)} // The time is cut to whole seconds.
	}
}

// deadlineStart returns the time from which a rollout counts a copy's deadline, or zero if it has none.
// Nobody sees the health of a paused copy, so its time starts again when the pause ends. The latest
// start counts for a whole wave, so a pause gives none while another copy is seen to fail.
func (r *replica) deadlineStart(members []*replica, now time.Time) time.Time {
	unseen := func(c *replica) bool { return c.paused || c.lastPause.lasts }
	failing := func(c *replica) bool { return !unseen(c) && c.state().OnTrial() && !c.healthy() }
	switch since := r.state().Since; {
	case since.IsZero():
		return since
	case unseen(r) && !slices.ContainsFunc(members, failing):
		return now
	case r.lastPause.ended.After(since):
		return r.lastPause.ended
	default:
		return since
	}
}
