package source

import (
	"cmp"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/internal/content/folder"
)

// writes are the changed resources that pruning waits for, each with the version that it is read at.
type writes map[folder.ID]schema.GroupVersionKind

// A change is what a Source has written, or is about to, and has yet to see Healthy. The Source's gate
// is closed for as long as it has one.
type change struct {
	// revision is the last that was merged into the change. It is empty for one from before a restart.
	revision string
	written  writes
	// replaced are the stale resources that the change takes the place of.
	replaced sets.Set[folder.ID]
	// applied is true once the whole folder is on the hub.
	applied  bool
	patience removal.Countdown
}

// merged returns the change after a revision that writes and drops these resources. Nil
// stands for no change.
func (c *change) merged(rev *revision, written writes, replaced sets.Set[folder.ID]) *change {
	// A commit does not wait for what an earlier one broke, unless that one has still to prune.
	if c != nil && c.applied && c.revision != "" && c.revision != rev.id &&
		(len(written) > 0 || len(replaced) > 0) && len(c.replaced.Intersection(replaced)) == 0 {
		c = nil
	}
	if c == nil && len(written) == 0 {
		return nil
	}
	next := *cmp.Or(c, &change{})
	next.revision, next.replaced = rev.id, replaced
	earlier := next.written
	next.written = writes{}
	for id, kind := range earlier {
		if rev.has(id) {
			next.written[id] = kind
		}
	}
	if len(written) > 0 {
		maps.Copy(next.written, written)
		next.applied = false
		next.patience.Restart()
	}
	return &next
}

// timeLeft returns how long the change may still keep the gate closed.
func (c *change) timeLeft(now time.Time) time.Duration {
	return c.patience.Left(removal.DefaultDeadline, now)
}

// healthyAt reports whether a claim, a composite or an Object is Healthy with the spec of that
// generation. A claim whose change was undone is Healthy too, but it is not Synced.
func healthyAt(generation int64, conditions []metav1.Condition) bool {
	healthy := meta.FindStatusCondition(conditions, keys.Healthy)
	return healthy != nil && healthy.Status == metav1.ConditionTrue && healthy.ObservedGeneration == generation &&
		!meta.IsStatusConditionFalse(conditions, keys.Synced)
}
