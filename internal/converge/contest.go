package converge

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/mark"
)

// freeRepairs is how often the same field is repaired at once before repairs slow down.
const freeRepairs = 5

// contest tells a controller that keeps undoing our repairs from a person's occasional edit, and backs off
// from the former. It starts over when no repair has been needed for Options.Calm.
type contest struct {
	// paths are the fields that have been repaired, the last of them at lastRepair.
	paths      []string
	lastRepair time.Time
	// repeats counts how often one of them has had to be repaired again.
	repeats int
	// counted is true if the present drift is in repeats already.
	counted bool
	// message names the fields of the latest drift, and who changed them.
	message string
	// admission is true if a webhook or a policy changes them, which the response to each write shows.
	admission bool
}

// requestRepair counts the need for a repair, and returns the earliest time for it. Drift has the records
// of the assessment. Without drift, the repair is that of our label or mark.
func (c *contest) requestRepair(ref cluster.Ref, a assessment, drift []Drift, now time.Time, calm time.Duration) time.Time {
	paths, managers := []string{"metadata.labels[" + mark.Label + "]"}, []string(nil)
	if a.drifted() {
		paths = nil
		for _, d := range drift {
			if paths = append(paths, d.Path); d.Manager != "" {
				managers = append(managers, d.Manager)
			}
		}
	}
	c.count(paths, now, calm)
	switch {
	case a.mutated() && len(a.changed) == 0:
		// Admission undoes every repair on its way in, so none is free.
		if c.repeats, c.admission = max(c.repeats, freeRepairs), true; c.lastRepair.IsZero() {
			c.lastRepair = now
		}
		c.message = fmt.Sprintf("%s of %s is changed on admission, by %s: stop that, or list the field in drift.ignore",
			listSome(pathsOf(a.altered)), ref, a.mutators)
	case a.deleted:
		c.message = fmt.Sprintf("something on the cluster keeps deleting %s", ref)
	default:
		c.message = fmt.Sprintf("%s keeps changing %s of %s: stop it, or list the field in drift.ignore",
			cmp.Or(listSome(managers), "something on the cluster"), listSome(paths), ref)
	}
	if c.repeats < freeRepairs {
		return time.Time{}
	}
	return c.lastRepair.Add(min(time.Second<<min(c.repeats-freeRepairs, 10), slowRetry))
}

func (c *contest) count(paths []string, now time.Time, calm time.Duration) {
	if c.counted {
		return
	}
	if now.Sub(c.lastRepair) >= calm {
		*c = contest{}
	}
	if slices.ContainsFunc(paths, func(path string) bool { return slices.Contains(c.paths, path) }) {
		c.repeats++
	}
	c.counted, c.paths = true, slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.paths, paths))))
}

func (c *contest) recordRepair(now time.Time) { c.lastRepair, c.counted = now, false }

// problem returns FieldContested once the free repairs are used up. It goes on doing so until the resource
// has been left alone for calm, so that the problem does not come and go with each repair. Recheck is when
// that will be, or zero.
func (c *contest) problem(a assessment, now time.Time, calm time.Duration) (_ *Problem, recheck time.Time) {
	repaired := !a.drifted() && !a.unmarked
	if repaired {
		c.counted, recheck = false, c.lastRepair.Add(calm)
	}
	if c.repeats < freeRepairs || repaired && !now.Before(recheck) {
		return nil, time.Time{}
	}
	return &Problem{FieldContested, c.message}, recheck
}
