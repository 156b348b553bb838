package converge

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/mark"
	"github.com/axle-hub/axle/internal/trust/redact"
)

const (
	maxDrifts = 20
	maxValue  = 256
	// wholeResource is the path of a deletion.
	wholeResource = "."
)

// driftTracker records the drift of one resource, tells the host of it, and paces its repair.
type driftTracker struct {
	spec     *spec
	ref      cluster.Ref
	opts     *Options
	schedule *schedule
	log      *driftLog
	contest  *contest
}

// record notes the drift that an assessment shows, if any.
func (t *driftTracker) record(a assessment, secrets *redact.Secrets) {
	if !a.drifted() {
		t.log.since = time.Time{}
		return
	}
	now := time.Now()
	if began := t.log.update(driftRecords(a, t.spec.secret, secrets, now), now); began {
		t.opts.OnDrift(t.spec.Name, t.spec.target)
	}
}

// mayRepair reports whether a repair that is needed may be made now. If not, it asks for a reconcile when it may.
func (t *driftTracker) mayRepair(a assessment) bool {
	now := time.Now()
	next := t.contest.requestRepair(t.ref, a, t.log.records, now, t.opts.Calm)
	if now.Before(next) {
		t.schedule.requeueAt(next)
		return false
	}
	return true
}

// repaired notes a repair of what the assessment showed.
func (t *driftTracker) repaired(a assessment) {
	t.contest.recordRepair(time.Now())
	if !t.log.since.IsZero() && (a.deleted || len(a.changed) > 0) {
		t.opts.OnRepair(t.spec.Name, t.spec.target, time.Since(t.log.since))
	}
}

// contested returns the problem of a resource whose repairs keep being undone, or nil.
func (t *driftTracker) contested(a assessment) *Problem {
	if t.spec.ReportOnly || t.opts.ReadOnly {
		return nil
	}
	// No event tells when a webhook stops mutating. Only another write does.
	if a.drifted() && a.mutated() && t.mayRepair(a) {
		t.schedule.requeueAfter(0)
	}
	problem, recheck := t.contest.problem(a, time.Now(), t.opts.Calm)
	t.schedule.requeueAt(recheck)
	return problem
}

// driftLog is the last drift that was seen.
type driftLog struct {
	// records is Report.Drift, and outlasts the repair.
	records []Drift
	// since is zero unless the resource differs now.
	since time.Time
}

// update takes the records of the present drift, and reports whether that has only now begun.
func (l *driftLog) update(records []Drift, now time.Time) (began bool) {
	if began = l.since.IsZero(); began {
		l.since = now
	} else {
		// A field that still has the same value keeps its time, though its manager has written others since.
		for i, r := range records {
			if j := slices.IndexFunc(l.records, func(old Drift) bool { return old.Path == r.Path && old.Found == r.Found }); j >= 0 {
				records[i].Time = l.records[j].Time
			}
		}
	}
	l.records = records
	return began
}

// driftRecords describes the drift in an assessment, without the values at the secret paths or in secrets.
func driftRecords(a assessment, secret field.Patterns, secrets *redact.Secrets, now time.Time) []Drift {
	now = now.UTC().Truncate(time.Second)
	if a.deleted {
		return []Drift{{Path: wholeResource, Wanted: "present", Found: "deleted", Time: now}}
	}
	differences := a.changed
	if a.mutated() {
		differences = slices.Concat(differences, a.altered)
	}
	records := make([]Drift, min(len(differences), maxDrifts))
	for i := range records {
		d := differences[i]
		records[i] = Drift{
			Path: d.Path.String(), Wanted: formatValue(d.Path, d.Want, secret, secrets), Found: formatValue(d.Path, d.Got, secret, secrets), Time: now,
		}
		if i >= len(a.changed) {
			records[i].Manager = a.mutators
		} else if d.By != nil {
			records[i].Manager, records[i].Time = d.By.Name, cmp.Or(d.By.Time.UTC(), now)
		}
	}
	return records
}

// formatValue renders the value of a field, without what is secret in it.
func formatValue(path field.Path, value any, secret field.Patterns, secrets *redact.Secrets) string {
	if value == nil {
		return ""
	}
	value = field.Rewrite(runtime.DeepCopyJSONValue(value), func(below field.Path, value any) any {
		if secret.Cover(slices.Concat(path, below)) {
			return redact.Placeholder
		}
		if text, ok := value.(string); ok {
			return secrets.Text(text)
		}
		return value
	})
	if text := field.Text(value); text != "" {
		return shorten(text, maxValue)
	}
	return shorten(string(encode(value)), maxValue)
}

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
