package render

import (
	"context"
	"errors"
	"fmt"
	"sync"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/internal/composition/function"
	"github.com/axle-hub/axle/internal/composition/function/external"
	"github.com/axle-hub/axle/internal/composition/internal/step"
	"github.com/axle-hub/axle/internal/trust/redact"
)

const maxSteps = 100

func compilePipeline(c step.Checker, steps []v1.PipelineStep) []step.Func {
	if len(steps) == 0 {
		c.At("pipeline").Failf("is required in Pipeline mode")
	}
	if len(steps) > maxSteps {
		c.At("pipeline").Failf("has more than the limit of %d steps", maxSteps)
		return nil
	}
	stages := make([]step.Func, len(steps))
	seen := map[string]bool{}
	for i, spec := range steps {
		c := c.Item("pipeline", i).In("step", spec.Step)
		if c.Require("step", spec.Step != "") && seen[spec.Step] {
			c.At("step").Failf("is the name of an earlier step")
		}
		seen[spec.Step] = true
		for j, credentials := range spec.Credentials {
			c.Item("credentials", j).Require("secretRef", credentials.Source != "Secret" || credentials.SecretRef != nil)
		}
		stages[i] = wrapStep(spec, compileFunction(c, i, spec))
	}
	return stages
}

// wrapStep returns a Func that loads a step's credentials and required resources, runs its function, and puts the
// step's name before its error and warnings.
func wrapStep(spec v1.PipelineStep, run step.Func) step.Func {
	prefix := fmt.Sprintf("step %q: ", spec.Step)
	return func(ctx context.Context, s *step.State) error {
		earlier := len(s.Warnings)
		err := loadStepInputs(ctx, s, spec)
		if err == nil {
			err = run(ctx, s)
		}
		if err != nil {
			return fmt.Errorf("%s%w", prefix, redact.EnsureSummary(err))
		}
		for i := earlier; i < len(s.Warnings); i++ {
			s.Warnings[i] = fmt.Errorf("%s%w", prefix, s.Warnings[i])
		}
		return nil
	}
}

// loadStepInputs reads the Secrets and extra resources that a step lists into the state.
func loadStepInputs(ctx context.Context, s *step.State, spec v1.PipelineStep) error {
	s.Credentials, s.Required = nil, nil
	for _, credentials := range spec.Credentials {
		if credentials.Source != "Secret" {
			continue
		}
		ref := credentials.SecretRef
		data, err := s.Secrets.Secret(ctx, ref.Namespace, ref.Name)
		if err != nil {
			return fmt.Errorf("credentials %q: read Secret %s/%s: %w", credentials.Name, ref.Namespace, ref.Name, redact.Safe(err))
		}
		if s.Credentials == nil {
			s.Credentials = map[string]map[string][]byte{}
		}
		s.Credentials[credentials.Name] = data
	}
	if spec.Requirements == nil {
		return nil
	}
	wanted := step.Requirements{}
	for _, r := range spec.Requirements.RequiredResources {
		wanted[r.RequirementName] = Selector{APIVersion: r.APIVersion, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name, Labels: r.MatchLabels}
	}
	return s.FetchRequired(ctx, wanted)
}

// IsBuiltin reports whether a function's name, or its package's repository, is that of a built-in function.
func IsBuiltin(name string) bool { return function.Named(name) != nil }

// compileFunction compiles the call that the step at a position in the pipeline makes.
func compileFunction(c step.Checker, position int, spec v1.PipelineStep) step.Func {
	name := spec.FunctionRef.Name
	c.Require("functionRef.name", name != "")
	var input []byte
	if spec.Input != nil {
		input = spec.Input.Raw
	}
	if builtin := function.Named(name); builtin != nil {
		return builtin.Compile(c.At("input"), input)
	}
	return compileExternal(c, position, name, input)
}

// compileExternal compiles a step whose name is not that of a built-in function. It may still run one:
// the Function of that name may be an alias for one, or may not exist. Only the call can tell.
func compileExternal(c step.Checker, position int, name string, input []byte) step.Func {
	c.ReadsUnnamedFields()
	call := external.Compile(c.At("input"), name, input)
	builtins := make(map[string]func() step.Func, len(function.Builtins))
	for _, builtin := range function.Builtins {
		builtins[builtin.Name] = sync.OnceValue(func() step.Func { return compileWhileRendering(builtin, position, input) })
	}
	inferred := function.Infer(name, input)
	return func(ctx context.Context, s *step.State) error {
		err := call(ctx, s)
		if err == nil {
			return nil
		}
		if alias, ok := errors.AsType[AliasError](err); ok {
			if builtin := function.Named(string(alias)); builtin != nil {
				return builtins[builtin.Name]()(ctx, s)
			}
		}
		if inferred != nil && errors.Is(err, ErrUnknownFunction) {
			return builtins[inferred.Name]()(ctx, s)
		}
		return fmt.Errorf("function %q: %w", name, err)
	}
}

// compileWhileRendering compiles a built-in function's input after Compile has returned. It is too late
// to refuse the Composition, so a problem in the input gives a step that fails.
func compileWhileRendering(builtin step.Builtin, position int, input []byte) step.Func {
	var found step.Findings
	run := builtin.Compile(found.Spec().Item("pipeline", position).At("input"), input)
	if len(found.Problems) > 0 {
		return func(context.Context, *step.State) error { return redact.Safe(found.Problems[0]) }
	}
	return run
}
