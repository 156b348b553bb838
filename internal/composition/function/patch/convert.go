package patch

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	kresource "k8s.io/apimachinery/pkg/api/resource"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/internal/composition/internal/step"
	"github.com/axle-hub/axle/internal/composition/internal/value"
)

// A converter reports false for a value that it cannot convert.
type converter func(in any, format string) (any, bool)

var converters = map[string]converter{
	"string":  toString,
	"int":     toInt,
	"int64":   toInt,
	"float64": toFloat,
	"bool":    toBool,
	"object":  fromJSON[map[string]any],
	"array":   fromJSON[[]any],
}

func convertTransform(c step.Checker, spec *v1.ConvertTransform) transform {
	convert := converters[spec.ToType]
	if convert == nil {
		c.Unknown("toType", spec.ToType, keysOf(converters)...)
	}
	if formats := []string{"none", "quantity", "json"}; spec.Format != "" && !slices.Contains(formats, spec.Format) {
		c.Unknown("format", spec.Format, formats...)
	}
	format := cmp.Or(spec.Format, "none")
	return func(in any) (any, error) {
		if !formatApplies(in, spec.ToType, format) {
			return nil, fmt.Errorf("cannot convert %s to %s in format %s", value.Describe(in), spec.ToType, format)
		}
		if out, ok := convert(in, spec.Format); ok {
			return out, nil
		}
		if _, ok := in.(string); !ok {
			return nil, fmt.Errorf("cannot convert %s to %s", value.Describe(in), spec.ToType)
		}
		if spec.Format == "" {
			return nil, errors.New("cannot read the string as " + spec.ToType)
		}
		return nil, fmt.Errorf("cannot read the string as %s in format %s", spec.ToType, spec.Format)
	}
}

// formatApplies reports whether a conversion accepts a format. Any format is accepted for a value that already has
// the wanted type.
func formatApplies(in any, toType, format string) bool {
	switch in.(type) {
	case string:
		return format == "none" || toType == "string" || (format == "quantity" && toType == "float64") ||
			(format == "json" && (toType == "object" || toType == "array"))
	case int64:
		return format == "none" || toType == "int" || toType == "int64"
	case float64:
		return format == "none" || toType == "float64"
	}
	return format == "none" || toType == "bool"
}

func toString(in any, _ string) (any, bool) {
	switch v := in.(type) {
	case string, bool, int64:
		return text(v), true
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), true
	}
	return nil, false
}

func toInt(in any, _ string) (any, bool) {
	switch v := in.(type) {
	case int64:
		return v, true
	case float64:
		return truncate(v), true
	case bool:
		if v {
			return int64(1), true
		}
		return int64(0), true
	case string:
		n, err := strconv.ParseInt(v, 10, 64)
		return n, err == nil
	}
	return nil, false
}

// hugeQuantity matches quantities that are too slow to parse: the time grows with the value of the exponent.
var hugeQuantity = regexp.MustCompile(`[eE][-+]?\d{4}|\d{100}`)

func toFloat(in any, format string) (any, bool) {
	switch v := in.(type) {
	case float64:
		return v, true
	case string:
		f, err := strconv.ParseFloat(v, 64)
		if format == "quantity" && !hugeQuantity.MatchString(v) {
			var q kresource.Quantity
			q, err = kresource.ParseQuantity(v)
			f = q.AsApproximateFloat64()
		}
		out, overflow := finite(f)
		return out, err == nil && overflow == nil
	}
	n, ok := toInt(in, format)
	whole, _ := n.(int64)
	return float64(whole), ok
}

func toBool(in any, _ string) (any, bool) {
	switch v := in.(type) {
	case bool:
		return v, true
	case int64:
		return v == 1, true
	case float64:
		return v == 1, true
	case string:
		b, err := strconv.ParseBool(v)
		return b, err == nil
	}
	return nil, false
}

func fromJSON[T map[string]any | []any](in any, format string) (any, bool) {
	var out T
	if text, ok := in.(string); !ok || format != "json" || json.Unmarshal([]byte(text), &out) != nil {
		return nil, false
	}
	if out == nil {
		return nil, true
	}
	return out, true
}
