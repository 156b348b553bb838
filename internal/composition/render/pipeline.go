package render

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/internal/composition/function/autoready"
	"github.com/axle-hub/axle/internal/composition/function/envconfigs"
	"github.com/axle-hub/axle/internal/composition/function/external"
	"github.com/axle-hub/axle/internal/composition/function/gotemplate"
	"github.com/axle-hub/axle/internal/composition/function/patch"
	"github.com/axle-hub/axle/internal/composition/internal/step"
	"github.com/axle-hub/axle/internal/trust/redact"
)

const maxSteps = 100

type builtin struct {
	name       string // without "function-"
	inputGroup string
	compile    func(c step.Checker, input []byte) step.Func
}

var builtins = []builtin{
	{"patch-and-transform", "pt.fn.crossplane.io", patch.compileInput},
	{"go-templating", "gotemplating.fn.crossplane.io", gotemplate.compileInput},
	{"auto-ready", "autoready.fn.crossplane.io", autoready.compileInput},
	{"environment-configs", "environmentconfigs.fn.crossplane.io", envconfigs.compileInput},
}

// IsBuiltin reports whether a function's name, or its package's repository, is that of a built-in function.
func IsBuiltin(name string) bool { return builtinNamed(name) >= 0 }

func builtinNamed(name string) int {
	for i, b := range builtins {
		if strings.HasSuffix(name, "function-"+b.name) {
			return i
		}
	}
	return -1
}

// builtinFor guesses, by its input or the end of its name, what a step that no Function answers to was written for.
func builtinFor(name string, input []byte) int {
	var header step.InputHeader
	_ = json.Unmarshal(input, &header) // without an apiVersion it matches nothing
	for i, b := range builtins {
		if strings.HasPrefix(header.APIVersion, b.inputGroup+"/") || (header.APIVersion == "" && strings.HasSuffix(name, b.name)) {
			return i
		}
	}
	return -1
}

func compilePipeline(c step.Checker, steps []v1.PipelineStep) []stage {
	if len(steps) == 0 {
		c.At("pipeline").Failf("is required in Pipeline mode")
	}
	if len(steps) > maxSteps {
		c.At("pipeline").Failf("has more than the limit of %d steps", maxSteps)
		return nil
	}
	stages := make([]stage, len(steps))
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

// wrapStep gives a function what its step lists, and puts the step's name on what it says.
func wrapStep(spec v1.PipelineStep, run stage) stage {
	prefix := fmt.Sprintf("step %q: ", spec.Step)
	return func(ctx context.Context, s *step.State, in *Input) error {
		earlier := len(s.Warnings)
		err := loadStepInputs(ctx, s, in, spec)
		if err == nil {
			err = run(ctx, s, in)
		}
		if err != nil {
			return fmt.Errorf("%s%w", prefix, redact.Guard(err))
		}
		for i := earlier; i < len(s.Warnings); i++ {
			s.Warnings[i] = fmt.Errorf("%s%w", prefix, s.Warnings[i])
		}
		return nil
	}
}

func loadStepInputs(ctx context.Context, s *step.State, in *Input, spec v1.PipelineStep) error {
	s.Credentials, s.Required = nil, nil
	for _, credentials := range spec.Credentials {
		if credentials.Source != "Secret" {
			continue
		}
		ref := credentials.SecretRef
		data, err := in.Secrets.Secret(ctx, ref.Namespace, ref.Name)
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

func compileFunction(c step.Checker, position int, spec v1.PipelineStep) stage {
	name := spec.FunctionRef.Name
	c.Require("functionRef.name", name != "")
	var input []byte
	if spec.Input != nil {
		input = spec.Input.Raw
	}
	if i := builtinNamed(name); i >= 0 {
		run := builtins[i].compile(c.At("input"), input)
		return func(ctx context.Context, s *step.State, _ *Input) error { return run(ctx, s) }
	}
	call := external.Compile(c.At("input"), name, input)
	// Whether the name stands for a built-in function is known only when it is called.
	standIns := make([]func() step.Func, len(builtins))
	for i, b := range builtins {
		standIns[i] = sync.OnceValue(func() step.Func { return b.compileLate(position, input) })
	}
	meant := builtinFor(name, input)
	return func(ctx context.Context, s *step.State, in *Input) error {
		err := ErrUnknownFunction
		if in.Functions != nil {
			err = call(ctx, s, in.Functions)
		}
		if alias, ok := errors.AsType[AliasError](err); ok && IsBuiltin(string(alias)) {
			return standIns[builtinNamed(string(alias))]()(ctx, s)
		}
		if errors.Is(err, ErrUnknownFunction) && meant >= 0 {
			return standIns[meant]()(ctx, s)
		}
		if err != nil {
			return fmt.Errorf("function %q: %w", name, err)
		}
		return nil
	}
}

// compileLate turns problems in the input into a step that fails.
func (b builtin) compileLate(position int, input []byte) step.Func {
	var found step.Findings
	run := b.compile(found.Spec().Item("pipeline", position).At("input"), input)
	if len(found.Problems) > 0 {
		return func(context.Context, *step.State) error { return redact.Safe(found.Problems[0]) }
	}
	return run
}
