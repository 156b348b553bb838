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
