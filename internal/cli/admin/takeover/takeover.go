package takeover

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/client-go/rest"
)

// Severity says whether a finding stands in the way.
type Severity string

// The severities.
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
	Composites []Comparison `json:"composites"`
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
func Check(ctx context.Context, cfg *rest.Config) (*Report, error) {
	c, err := readCluster(ctx, cfg)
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
	stop, err := c.stopSteps(ctx)
	if err != nil {
		return nil, err
	}
	detach, err := c.detachSteps(ctx)
	report.Steps = slices.Concat(stop, detach)
	return report, err
}

// Run stops Crossplane and provider-kubernetes, and then detaches the cluster from them. It calls
// progress before each step.
func Run(ctx context.Context, cfg *rest.Config, progress func(Step)) error {
	// The cluster is read again once they have stopped, since until then they go on writing.
	for _, plan := range []func(*cluster, context.Context) ([]Step, error){(*cluster).stopSteps, (*cluster).detachSteps} {
		c, err := readCluster(ctx, cfg)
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
