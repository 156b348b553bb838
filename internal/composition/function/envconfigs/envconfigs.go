// Package envconfigs builds the environment from EnvironmentConfigs. It is the built-in
// function-environment-configs, and also implements a Composition's spec.environment. Start at program.run;
// select.go finds the configs.
package envconfigs

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/internal/composition/internal/step"
	"github.com/axle-hub/axle/internal/composition/internal/value"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// Function is function-environment-configs.
var Function = step.Builtin{
	Name:        "function-environment-configs",
	InputGroup:  "environmentconfigs.fn.crossplane.io",
	Description: "References, selectors, `defaultData` and `toFieldPath`",
	Compile:     compileInput,
}

type program struct {
	defaults map[string]any
	sources  []source
	// needsSource copies a quirk of the upstream function: unless it looks up at least one entry of
	// environmentConfigs it does nothing, and even ignores defaultData.
	needsSource bool
}

type source struct {
	find   configFinder
	target value.Path // zero for the root
}

func compileInput(c step.Checker, input []byte) step.Func {
	var in struct {
		step.InputHeader
		Spec v1.EnvironmentConfiguration `json:"spec"`
	}
	if !c.Decode(input, &in) {
		return nil
	}
	if len(in.Spec.Patches) > 0 {
		c.At("spec.patches").Failf("belongs in the input of function-patch-and-transform, as environment.patches")
	}
	p := compile(c.At("spec"), &in.Spec)
	p.needsSource = true
	return p.run
}

// Compile compiles a Composition's spec.environment, except for its patches.
func Compile(c step.Checker, spec *v1.EnvironmentConfiguration) step.Func {
	return compile(c, spec).run
}

func compile(c step.Checker, spec *v1.EnvironmentConfiguration) *program {
	p := &program{defaults: map[string]any{}}
	for key, raw := range spec.DefaultData {
		var v any
		if len(raw.Raw) > 0 {
			if err := kjson.Unmarshal(raw.Raw, &v); err != nil {
				c.At("defaultData").At(key).Failf("%v", err)
			}
		}
		p.defaults[key] = v
	}
	optional := spec.Policy != nil && spec.Policy.Resolution == v1.Optional
	for i, config := range spec.EnvironmentConfigs {
		c := c.Item("environmentConfigs", i)
		var s source
		switch config.Type {
		case "", "Reference":
			if c.Require("ref.name", config.Ref != nil && config.Ref.Name != "") {
				s.find = byName(config.Ref.Name, optional)
			}
		case "Selector":
			if c.Require("selector", config.Selector != nil) {
				s.find = byLabels(c.At("selector"), config.Selector)
			}
		default:
			c.Unknown("type", config.Type, "Reference", "Selector")
		}
		if config.ToFieldPath != "" {
			s.target = c.Path("toFieldPath", config.ToFieldPath)
		}
		p.sources = append(p.sources, s)
	}
	return p
}

// run merges the environment from these layers, of which later ones win: defaultData, the environment of earlier
// steps, the EnvironmentConfigs, and the values of the claim's Environment.
func (p *program) run(ctx context.Context, s *step.State) error {
	env := value.CopyObject(p.defaults)
	value.Overlay(env, s.Environment())
	looked := false
	for i, source := range p.sources {
		configs, err := source.find(ctx, s)
		if errors.Is(err, errNoLabels) {
			continue
		} else if err == nil {
			err = source.merge(s, env, configs)
		}
		if err != nil {
			return fmt.Errorf("environmentConfigs[%d]: %w", i, redact.EnsureSummary(err))
		}
		looked = true
	}
	if p.needsSource && !looked {
		if len(p.defaults) > 0 {
			s.Warnf("defaultData was left out: the function uses it only along with an entry of environmentConfigs")
		}
		return nil
	}
	value.Overlay(env, s.Values)
	s.Context[step.EnvironmentKey] = env
	return nil
}

func (src source) merge(s *step.State, env map[string]any, configs []*unstructured.Unstructured) error {
	for _, config := range configs {
		data := value.At[map[string]any](config.Object, "data")
		if err := s.CountCopy(value.Size(data) + src.target.Size()); err != nil {
			return err
		}
		if !src.target.IsZero() {
			placed := map[string]any{}
			if err := src.target.Set(placed, data); err != nil {
				return fmt.Errorf("toFieldPath: %w", err)
			}
			data = placed
		}
		value.Overlay(env, data)
	}
	return nil
}
