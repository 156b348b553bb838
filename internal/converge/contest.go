package converge

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// freeRepairs is how often the same field is repaired at once before repairs slow down.
const freeRepairs = 5

// contest tells a writer that keeps undoing our repairs from a person's occasional edit.
type contest struct {
	// paths were repaired, the last at repaired, with never a calm spell in between.
	paths    []string
	repaired time.Time
	// rounds counts how often one of them has had to be repaired again.
	rounds int
	// message names the fields and the opponent of the latest round.
	message string
	// joined is true if the present drift has been counted.
	joined bool
	// admission is true if the opponent is a webhook or a policy, which every write puts to the test.
	admission bool
}

// join counts a need to repair paths that arose at now.
func (c *contest) join(paths []string, now time.Time, calm time.Duration) {
	if c.joined {
		return
	}
	if now.Sub(c.repaired) >= calm {
		*c = contest{}
	}
	if slices.ContainsFunc(paths, func(path string) bool { return slices.Contains(c.paths, path) }) {
		c.rounds++
	}
	c.joined, c.paths = true, slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.paths, paths))))
}

func (c *contest) heated() bool { return c.rounds >= freeRepairs }

// next is when the next repair may be made.
func (c *contest) next() time.Time {
	if !c.heated() {
		return time.Time{}
	}
	return c.repaired.Add(min(time.Second<<min(c.rounds-freeRepairs, 10), slowRetry))
}

// mayRepair reports whether a repair that is needed may be made now, and if not, waits for when it may.
func (p *pass) mayRepair() bool {
	c := &p.memory.contest
	paths, managers := []string{"metadata.labels[" + managedLabel + "]"}, []string(nil)
	if p.drifted() {
		paths = nil
		for _, d := range p.memory.drift {
			if paths = append(paths, d.Path); d.Manager != "" {
				managers = append(managers, d.Manager)
			}
		}
	}
	c.join(paths, time.Now(), p.engine.opts.Calm)
	if p.alteredOnAdmission() && len(p.verdict.changed) == 0 {
		p.joinAdmission()
	} else if c.message = fmt.Sprintf("%s keeps changing %s of %s: stop it, or list the field in drift.ignore",
		cmp.Or(some(managers), "something on the cluster"), some(paths), p.ref); p.verdict.deleted {
		c.message = fmt.Sprintf("something on the cluster keeps deleting %s", p.ref)
	}
	if next := c.next(); time.Now().Before(next) {
		p.at(next)
		return false
	}
	return true
}

// joinAdmission starts a contest with a webhook, which undoes every repair on its way in, at full heat.
func (p *pass) joinAdmission() {
	c := &p.memory.contest
	if c.rounds, c.admission = max(c.rounds, freeRepairs), true; c.repaired.IsZero() {
		c.repaired = time.Now()
	}
	var paths []string
	for _, d := range p.verdict.altered {
		paths = append(paths, d.Path.String())
	}
	c.message = fmt.Sprintf("%s of %s is changed on admission, by %s: stop that, or list the field in drift.ignore",
		some(paths), p.ref, p.memory.blamed.names)
}

func (p *pass) noteRepair() {
	m := p.memory
	m.contest.repaired, m.contest.joined = time.Now(), false
	if !m.driftSince.IsZero() && (p.verdict.deleted || len(p.verdict.changed) > 0) {
		p.engine.opts.OnRepair(p.plan.Name, p.plan.target, time.Since(m.driftSince))
	}
}

// contested returns the problem of a contest until there has been calm, so that it does not come
// and go with each round.
func (p *pass) contested() *Problem {
	c := &p.memory.contest
	if p.plan.ReportOnly || p.readOnly() {
		return nil
	}
	if p.drifted() && p.alteredOnAdmission() && p.mayRepair() {
		p.at(time.Now())
	}
	if !p.drifted() && !p.verdict.unmarked {
		calm := c.repaired.Add(p.engine.opts.Calm)
		if c.joined = false; !c.heated() || !time.Now().Before(calm) {
			return nil
		}
		p.at(calm)
	}
	if !c.heated() {
		return nil
	}
	return &Problem{FieldContested, c.message}
}
