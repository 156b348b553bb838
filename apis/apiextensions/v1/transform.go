package v1

import extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

// A Transform changes a patch's value. The field that its type names configures it.
type Transform struct {
	// +kubebuilder:validation:Enum=map;match;math;string;convert
	Type string `json:"type"`
	// Map replaces a string with the value under that key.
	Map     map[string]extv1.JSON `json:"map,omitempty"`
	Match   *MatchTransform       `json:"match,omitempty"`
	Math    *MathTransform        `json:"math,omitempty"`
	String  *StringTransform      `json:"string,omitempty"`
	Convert *ConvertTransform     `json:"convert,omitempty"`
}

// MatchTransform replaces a string with the result of the first pattern that it matches.
type MatchTransform struct {
	Patterns []MatchPattern `json:"patterns,omitempty"`
	// FallbackValue is the result when nothing matches.
	FallbackValue *extv1.JSON `json:"fallbackValue,omitempty"`
	// FallbackTo is Value if omitted. Input leaves an unmatched value as it is.
	// +kubebuilder:validation:Enum=Value;Input
	FallbackTo string `json:"fallbackTo,omitempty"`
}

// A MatchPattern is one case of a match.
type MatchPattern struct {
	// Type is literal if omitted.
	// +kubebuilder:validation:Enum=literal;regexp
	Type    string     `json:"type,omitempty"`
	Literal *string    `json:"literal,omitempty"`
	Regexp  *string    `json:"regexp,omitempty"`
	Result  extv1.JSON `json:"result"`
}

// MathTransform multiplies or clamps a number.
type MathTransform struct {
	// Type is Multiply if omitted.
	// +kubebuilder:validation:Enum=Multiply;ClampMin;ClampMax
	Type     string `json:"type,omitempty"`
	Multiply *int64 `json:"multiply,omitempty"`
	ClampMin *int64 `json:"clampMin,omitempty"`
	ClampMax *int64 `json:"clampMax,omitempty"`
}

// StringTransform makes a string of a value.
type StringTransform struct {
	// Type is Format if omitted.
	// +kubebuilder:validation:Enum=Format;Convert;TrimPrefix;TrimSuffix;Regexp;Join;Replace
	Type string `json:"type,omitempty"`
	// Format is a Go format string.
	Format *string `json:"fmt,omitempty"`
	// +kubebuilder:validation:Enum=ToUpper;ToLower;ToBase64;FromBase64;ToJson;ToSha1;ToSha256;ToSha512;ToAdler32
	Convert string `json:"convert,omitempty"`
	// Trim is the prefix or suffix to remove.
	Trim    *string        `json:"trim,omitempty"`
	Regexp  *StringRegexp  `json:"regexp,omitempty"`
	Join    *StringJoin    `json:"join,omitempty"`
	Replace *StringReplace `json:"replace,omitempty"`
}

// StringRegexp extracts a match.
type StringRegexp struct {
	Match string `json:"match"`
	// Group is the capture group to return. Omitted, the whole match is.
	Group *int `json:"group,omitempty"`
}

// StringJoin joins a list's items.
type StringJoin struct {
	Separator string `json:"separator"`
}

// StringReplace replaces every occurrence of a string.
type StringReplace struct {
	Search  string `json:"search"`
	Replace string `json:"replace"`
}

// ConvertTransform changes a value's type.
type ConvertTransform struct {
	// +kubebuilder:validation:Enum=string;int;int64;bool;float64;object;array
	ToType string `json:"toType"`
	// Format is how a string is read: quantity for float64, json for object and array.
	// +kubebuilder:validation:Enum=none;quantity;json
	Format string `json:"format,omitempty"`
}
