// Package takeover inspects a cluster that runs Crossplane, and prepares it for Axle.
//
// Check reports what Axle does not support (findings.go) and which composites would change (compare.go).
// Run stops Crossplane, and removes what still depends on it (steps.go). CheckRevert and Revert are the way
// back (revert.go). Every step is derived from what the cluster holds, so a run that was interrupted can be repeated.
package takeover

import (
	"context"
	"fmt"

	"k8s.io/client-go/rest"
)

// Options say where the hub is, and how the way back reaches the spokes.
type Options struct {
	HubNamespace string
	// Spokes holds credentials by ProviderConfig, which are used in place of its own.
	Spokes map[string]*rest.Config
	// Force passes over a spoke that cannot be reached.
	Force bool
}

// Severity says whether a finding stands in the way.
type Severity string

const (
	Blocker Severity = "Blocker"
	Warning Severity = "Warning"
)

// A Finding is something that Axle does not support, or does differently.
type Finding struct {
	Severity Severity `json:"severity"`
	Subject  string   `json:"subject"`
	Message  string   `json:"message"`
}

// Verdict says how Axle's rendering of a composite compares with what exists.
type Verdict string

// The verdicts. Differs and Fails stand in the way of a takeover.
const (
	Same      Verdict = "Same"
	Differs   Verdict = "Differs"
	Fails     Verdict = "Fails"
	Unchecked Verdict = "Unchecked"
)

// A Comparison is the verdict on one composite. Details name fields, and never give their values.
type Comparison struct {
	Composite string   `json:"composite"`
	Verdict   Verdict  `json:"verdict"`
	Details   []string `json:"details,omitempty"`
}

// A Step is one change that a takeover makes.
type Step struct {
	Description string `json:"description"`
	run         func(context.Context) error
}

// A Report is what Check found.
type Report struct {
	Findings   []Finding    `json:"findings"`
	Composites []Comparison `json:"composites,omitzero"`
	Steps      []Step       `json:"steps"`
}

// Obstacles counts the blockers, and the composites that would not stay as they are.
func (r *Report) Obstacles() (n int) {
	for _, f := range r.Findings {
		if f.Severity == Blocker {
			n++
		}
	}
	for _, c := range r.Composites {
		if c.Verdict == Differs || c.Verdict == Fails {
			n++
		}
	}
	return n
}

// Check reads the cluster and changes nothing.
func Check(ctx context.Context, cfg *rest.Config, o Options) (*Report, error) {
	c, err := readCluster(ctx, cfg, o)
	if err != nil {
		return nil, err
	}
	report := &Report{}
	if report.Findings, err = c.findings(ctx); err != nil {
		return nil, err
	}
	if report.Composites, err = c.compareAll(ctx); err != nil {
		return nil, err
	}
	report.Steps, err = planAll(ctx, c.stopSteps, c.detachSteps)
	return report, err
}

// Run stops Crossplane and provider-kubernetes, and then detaches the cluster from them. It calls
// progress before each step.
func Run(ctx context.Context, cfg *rest.Config, o Options, progress func(Step)) error {
	return runPhases(ctx, cfg, o, progress, (*cluster).stopSteps, (*cluster).detachSteps)
}

func planAll(ctx context.Context, plans ...func(context.Context) ([]Step, error)) (all []Step, _ error) {
	for _, plan := range plans {
		steps, err := plan(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, steps...)
	}
	return all, nil
}

// runPhases reads the cluster anew for each phase, since a controller goes on writing until it has stopped.
func runPhases(ctx context.Context, cfg *rest.Config, o Options, progress func(Step), phases ...func(*cluster, context.Context) ([]Step, error)) error {
	for _, plan := range phases {
		c, err := readCluster(ctx, cfg, o)
		if err != nil {
			return err
		}
		steps, err := plan(c, ctx)
		if err != nil {
			return err
		}
		for _, step := range steps {
			progress(step)
			if err := step.run(ctx); err != nil {
				return fmt.Errorf("%s: %w", step.Description, err)
			}
		}
	}
	return nil
}
