package render

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/internal/composition/internal/step"
	"github.com/axle-hub/axle/internal/composition/internal/value"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// Render runs the steps for one composite. After an error the caller must delete nothing.
//
// In Resources mode a failed patch to the composite gives a result as well as an error. The result's resources are
// valid, and applying them may be what fixes the patch. Finish prunes nothing for such a result.
func (p *Program) Render(ctx context.Context, in Input) (*Result, error) {
	t := p.trace(ctx, in)
	if t.err != nil {
		return nil, shortenedError{p.wrapError(t.redactIfSecret(t.err, t.scrambledErr))}
	}
	s := t.state
	result := &Result{
		Skipped:           s.Skipped,
		Composite:         s.Composite.Object,
		Ready:             s.Composite.Ready,
		ConnectionDetails: s.Composite.ConnectionDetails,
		Conditions:        t.conditions(),
		Context:           s.Context,
		TTL:               s.TTL,
		Withheld:          t.withheld(),
		partial:           s.CompositePatchErr != nil,
		secretFields:      t.secretFields,
	}
	for _, name := range s.Order {
		d := s.Desired[name]
		result.Resources = append(result.Resources, Resource{
			Name: name, Object: &unstructured.Unstructured{Object: d.Object}, Ready: d.Ready == metav1.ConditionTrue,
			Secret: t.secretPathsUnder(partResources, name),
		})
	}
	for _, warning := range t.warnings() {
		result.Warnings = append(result.Warnings, shorten(p.messagePrefix()+warning))
	}
	for i, skipped := range result.Skipped {
		result.Skipped[i].Reason = shorten(skipped.Reason)
	}
	if s.CompositePatchErr != nil {
		return result, shortenedError{p.wrapError(s.CompositePatchErr)}
	}
	return result, nil
}

// run runs every stage once.
func (p *Program) run(ctx context.Context, s *step.State) error {
	for _, run := range p.stages {
		if err := run(ctx, s); err != nil {
			return err
		}
		if err := checkSize(s); err != nil {
			return redact.Safe(err)
		}
	}
	return nil
}

// checkSize refuses a state whose desired objects, or whose context, are larger than value.MaxBytes.
func checkSize(s *step.State) error {
	total := value.Size(s.Composite.Object)
	for _, name := range s.Order {
		if total += value.Size(s.Desired[name].Object); total > value.MaxBytes {
			return fmt.Errorf("resource %q: %w", name, value.ErrTooLarge)
		}
	}
	for key, detail := range s.Composite.ConnectionDetails {
		total += len(key) + len(detail)
	}
	if total > value.MaxBytes || value.Size(s.Context) > value.MaxBytes {
		return value.ErrTooLarge
	}
	return nil
}
