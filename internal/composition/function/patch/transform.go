package patch

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/internal/composition/internal/step"
	"github.com/axle-hub/axle/internal/composition/internal/value"
)

// A transform must not change its input, nor keep and later change its output. Its errors must not quote the input.
type transform func(any) (any, error)

func (d dialect) transform(c step.Checker, spec v1.Transform) transform {
	switch spec.Type {
	case "map":
		if c.Require("map", len(spec.Map) > 0) {
			return mapTransform(c.At("map"), spec.Map)
		}
	case "match":
		if c.Require("match", spec.Match != nil) {
			return d.matchTransform(c.At("match"), spec.Match)
		}
	case "math":
		if c.Require("math", spec.Math != nil) {
			return d.mathTransform(c.At("math"), spec.Math)
		}
	case "string":
		if c.Require("string", spec.String != nil) {
			return d.stringTransform(c.At("string"), spec.String)
		}
	case "convert":
		if c.Require("convert", spec.Convert != nil) {
			return convertTransform(c.At("convert"), spec.Convert)
		}
	default:
		c.Unknown("type", spec.Type, "map", "match", "math", "string", "convert")
	}
	return nil
}

// deferErrors compiles a transform. If that finds a problem, it returns a transform that fails with it when a
// render reaches it.
func deferErrors(c step.Checker, compile func(step.Checker) transform) (t transform) {
	if err := c.Deferred(func(c step.Checker) { t = compile(c) }); err != nil {
		return func(any) (any, error) { return nil, err }
	}
	return t
}

// subtype returns the type of a transform or a pattern. Only Resources mode may omit it, and then gets fallback.
func (d dialect) subtype(c step.Checker, given, fallback string) string {
	if given == "" && d == pipeline {
		c.At("type").Failf("is required in Pipeline mode; Resources mode takes it to be %s", fallback)
	}
	return cmp.Or(given, fallback)
}

// constant decodes a transform's result. Its numbers are floats in both dialects.
func constant(c step.Checker, raw *extv1.JSON) any {
	var v any
	if raw != nil && len(raw.Raw) > 0 {
		if err := json.Unmarshal(raw.Raw, &v); err != nil {
			c.Failf("%v", err)
		}
	}
	return v
}

func wrongType(name, want string, got any) error {
	return fmt.Errorf("%s needs %s, not %s", name, want, value.Describe(got))
}

func mapTransform(c step.Checker, pairs map[string]extv1.JSON) transform {
	results := make(map[string]any, len(pairs))
	for key, raw := range pairs {
		results[key] = constant(c, &raw)
	}
	return func(in any) (any, error) {
		key, ok := in.(string)
		if !ok {
			return nil, wrongType("map", "a string", in)
		}
		if out, ok := results[key]; ok {
			return out, nil
		}
		return nil, fmt.Errorf("the map has no such key; it has %.200s", strings.Join(keysOf(results), ", "))
	}
}

func (d dialect) matchTransform(c step.Checker, spec *v1.MatchTransform) transform {
	type pattern struct {
		matches func(string) bool
		result  any
		fault   error
	}
	c.Require("patterns", d == legacy || len(spec.Patterns) > 0)
	patterns := make([]pattern, len(spec.Patterns))
	for i, p := range spec.Patterns {
		c := c.Item("patterns", i)
		patterns[i].result = constant(c.At("result"), &p.Result)
		patterns[i].fault = c.Deferred(func(c step.Checker) { p.Type = d.subtype(c, p.Type, "literal") })
		switch p.Type {
		case "literal":
			c.Require("literal", p.Literal != nil)
			patterns[i].matches = func(s string) bool { return s == *p.Literal }
		case "regexp":
			if c.Require("regexp", p.Regexp != nil) {
				patterns[i].matches = compileRegexp(c.At("regexp"), *p.Regexp).MatchString
			}
		default:
			c.Unknown("type", p.Type, "literal", "regexp")
		}
	}
	fallback, toInput := constant(c.At("fallbackValue"), spec.FallbackValue), spec.FallbackTo == "Input"
	if toInput && fallback != nil {
		c.At("fallbackValue").Failf("cannot be given when fallbackTo is Input")
	} else if !toInput && cmp.Or(spec.FallbackTo, "Value") != "Value" {
		c.Unknown("fallbackTo", spec.FallbackTo, "Value", "Input")
	}
	return func(in any) (any, error) {
		text, ok := in.(string)
		for _, p := range patterns {
			if p.fault != nil {
				return nil, p.fault
			}
			if !ok {
				return nil, wrongType("match", "a string", in)
			}
			if p.matches(text) {
				return p.result, nil
			}
		}
		if toInput {
			return in, nil
		}
		return fallback, nil
	}
}

func compileRegexp(c step.Checker, expr string) *regexp.Regexp {
	re, err := regexp.Compile(expr)
	if err != nil {
		c.Failf("%v", err)
	}
	return re
}

func (d dialect) mathTransform(c step.Checker, spec *v1.MathTransform) transform {
	switch kind := d.subtype(c, spec.Type, "Multiply"); kind {
	case "Multiply":
		c.Require("multiply", spec.Multiply != nil)
		return func(in any) (any, error) { return multiply(in, *spec.Multiply) }
	case "ClampMin":
		c.Require("clampMin", spec.ClampMin != nil)
		return func(in any) (any, error) { return clamp(in, *spec.ClampMin, math.MaxInt64) }
	case "ClampMax":
		c.Require("clampMax", spec.ClampMax != nil)
		return func(in any) (any, error) { return clamp(in, math.MinInt64, *spec.ClampMax) }
	default:
		c.Unknown("type", kind, "Multiply", "ClampMin", "ClampMax")
		return nil
	}
}

var errOverflow = errors.New("the number is too large")

func multiply(in any, by int64) (any, error) {
	switch n := in.(type) {
	case int64:
		if math.Abs(float64(n)*float64(by)) >= math.MaxInt64 {
			return nil, errOverflow
		}
		return n * by, nil
	case float64:
		return finite(n * float64(by))
	}
	return nil, wrongType("math", "a number", in)
}

// clamp compares a fraction by its whole part, as Crossplane does: ClampMax 2 lets 2.5 through.
func clamp(in any, low, high int64) (any, error) {
	var n int64
	switch in := in.(type) {
	case int64:
		n = in
	case float64:
		n = truncate(in)
	default:
		return nil, wrongType("math", "a number", in)
	}
	if clamped := min(max(n, low), high); clamped != n {
		return clamped, nil
	}
	return in, nil
}

// truncate converts a float to the nearest int64 towards zero. It saturates, where Go's conversion would depend on
// the processor.
func truncate(f float64) int64 {
	if f >= math.MaxInt64 {
		return math.MaxInt64
	}
	return int64(max(f, math.MinInt64))
}

func finite(f float64) (any, error) {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return nil, errOverflow
	}
	return f, nil
}
