package patch

import (
	"errors"
	"math"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/internal/composition/internal/step"
)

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
