package patch

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/axle-hub/axle/internal/composition/internal/step"
	"github.com/axle-hub/axle/internal/composition/internal/value"
)

// patchObjects holds the objects that patches read from and write to, indexed by side.
type patchObjects struct{ from, to [3]map[string]any }

func (p *program) run(ctx context.Context, s *step.State) error {
	xr := s.ObservedComposite.Object
	s.Composite.Object["apiVersion"], s.Composite.Object["kind"] = xr["apiVersion"], xr["kind"]
	render := renderLegacy
	if p.dialect == pipeline {
		render = renderPipeline
		s.Context[step.EnvironmentKey] = value.Floats(s.Environment())
	}
	var on patchObjects
	on.from[composite], on.to[composite] = xr, s.Composite.Object
	on.from[environment], on.to[environment] = s.Environment(), s.Environment()
	for _, patch := range p.environment {
		if err := on.apply(s, patch); err != nil {
			return err
		}
	}
	for _, t := range p.templates {
		if err := ctx.Err(); err != nil {
			return err
		}
		desired, err := t.newResource(s)
		if err == nil {
			on.from[resource], on.to[resource] = s.Observed[t.name].Object, desired.Object
			err = render(s, t, &on, desired)
		}
		if err != nil {
			return fmt.Errorf("resource %q: %w", t.name, err)
		}
	}
	return nil
}

// apply runs a patch, unless it reads a resource that does not exist yet.
func (on *patchObjects) apply(s *step.State, p *patch) error {
	if on.from[p.from] == nil {
		return nil
	}
	return p.apply(s, on.from[p.from], on.to[p.to])
}

// newResource returns a copy of the resource's base, with the name and namespace of the existing resource if there
// is one.
func (t template) newResource(s *step.State) (*step.Desired, error) {
	base := t.base
	if base == nil {
		earlier, ok := s.Desired[t.name]
		if !ok {
			return nil, errors.New("has no base, and no earlier step made it")
		}
		base = earlier.Object
	}
	if err := s.CountCopyOf(base); err != nil {
		return nil, err
	}
	desired := &step.Desired{Object: value.CopyObject(base)}
	if observed, exists := s.Observed[t.name]; exists {
		for _, field := range []string{"name", "namespace"} {
			if v := value.At[string](observed.Object, "metadata", field); v != "" {
				value.Child(desired.Object, "metadata")[field] = v
			} else {
				delete(value.At[map[string]any](desired.Object, "metadata"), field)
			}
		}
	}
	return desired, nil
}

// renderPipeline renders one resource as the upstream function does. A failed patch fails the step. A missing
// required field does not: it keeps a new resource from being created, and only skips the patch for an existing
// one.
func renderPipeline(s *step.State, t template, on *patchObjects, desired *step.Desired) error {
	_, exists := s.Observed[t.name]
	for _, p := range t.patches {
		switch err := on.apply(s, p); {
		case err == nil:
		case !errors.Is(err, errMissing):
			return err
		case exists:
			s.Warnf("resource %q: %v, so the patch was left out", t.name, err)
		default:
			t.skip(s, err)
			s.Composite.Ready = metav1.ConditionFalse
			return nil
		}
	}
	t.observe(s, desired)
	return s.SetDesired(t.name, desired)
}

// renderLegacy renders one resource as Resources mode does. A failed patch to the resource skips that resource.
// Crossplane patches the composite only after it has applied the resources, so a failed patch to the composite does
// not hold them back.
func renderLegacy(s *step.State, t template, on *patchObjects, desired *step.Desired) error {
	for _, p := range t.patches {
		if p.to == composite {
			continue
		}
		if err := on.apply(s, p); errors.Is(err, value.ErrTooLarge) || errors.Is(err, step.ErrTooMuchCopied) {
			return err
		} else if err != nil {
			t.skip(s, err)
			return nil
		}
	}
	for _, p := range t.patches {
		if p.to != composite {
			continue
		}
		if err := on.apply(s, p); err != nil && s.CompositePatchErr == nil {
			s.CompositePatchErr = fmt.Errorf("resource %q: %w", t.name, err)
		}
	}
	t.observe(s, desired)
	return s.SetDesired(t.name, desired)
}

func (t template) skip(s *step.State, why error) {
	s.Skipped = append(s.Skipped, step.Skipped{Name: t.name, Reason: why.Error(), Faulty: !errors.Is(why, errMissing)})
	s.Warnf("resource %q was not rendered: %v", t.name, why)
}

// observe takes readiness and connection details from the existing resource.
func (t template) observe(s *step.State, desired *step.Desired) {
	observed, exists := s.Observed[t.name]
	if !exists {
		return
	}
	for _, detail := range t.details {
		if v, ok := detail.read(observed); ok {
			s.SetConnectionDetail(detail.name, v)
		}
	}
	for i, check := range t.checks {
		ready, err := check(observed.Object)
		if err != nil {
			s.Warnf("resource %q: readinessChecks[%d]: %v", t.name, i, err)
		}
		if !ready {
			return
		}
	}
	desired.Ready = metav1.ConditionTrue
}
