package step

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	kjson "sigs.k8s.io/json"

	"github.com/axle-hub/axle/internal/composition/internal/value"
)

// A Problem is a fault in a Composition.
type Problem struct {
	// Field is its path in the Composition, such as spec.resources[0].patches[2].fromFieldPath.
	Field string
	// Within names the step and the resource that hold the field, and may be empty.
	Within  string
	Message string
}

func (p Problem) Error() string {
	text := p.Field + ": " + p.Message
	if p.Within != "" {
		text = p.Within + ": " + text
	}
	return text
}

// A Read is a path in the composite that a Composition reads.
type Read struct {
	// Field is where the Composition says so.
	Field, Path string
}

// Findings collects what the Checkers of one Composition report.
type Findings struct {
	Problems []Problem
	// Deferred problems do not make the Composition invalid. They fail only a render that reaches them.
	Deferred []Problem
	Reads    []Read
	// ReadsUnnamedFields is set by Checker.ReadsUnnamedFields.
	ReadsUnnamedFields bool
}

// A Checker validates one field of the Composition that is being compiled, and reports problems with that field's
// path. At and Item return the Checkers of the fields below it.
type Checker struct {
	findings      *Findings
	field, within string
}

// Spec returns the Checker for the Composition's spec.
func (f *Findings) Spec() Checker { return Checker{findings: f, field: "spec"} }

// At returns the Checker for a field below c.
func (c Checker) At(name string) Checker {
	c.field += "." + name
	return c
}

// Item returns the Checker for an item of a list field below c.
func (c Checker) Item(name string, i int) Checker { return c.At(name + "[" + strconv.Itoa(i) + "]") }

// In returns a Checker whose problems also name a step or resource, as in `step "render": `.
func (c Checker) In(noun, name string) Checker {
	c.within = strings.TrimPrefix(fmt.Sprintf("%s: %s %q", c.within, noun, name), ": ")
	return c
}

// Failf reports a problem with the field.
func (c Checker) Failf(format string, args ...any) {
	c.findings.Problems = append(c.findings.Problems, Problem{c.field, c.within, fmt.Sprintf(format, args...)})
}

// Deferred runs a check that Crossplane makes only while it renders. A Composition that is in use may well fail
// such a check, so its problems do not make the Composition invalid. Deferred returns the first of them, for the
// caller to return from a render that reaches this field.
func (c Checker) Deferred(check func(Checker)) error {
	var found Findings
	check(Checker{&found, c.field, c.within})
	c.findings.Deferred = slices.Concat(c.findings.Deferred, found.Problems, found.Deferred)
	if len(found.Problems) == 0 {
		return nil
	}
	return Problem{Field: found.Problems[0].Field, Message: found.Problems[0].Message}
}

// Require reports that the field called name is required, unless it is present. It returns present.
func (c Checker) Require(name string, present bool) bool {
	if !present {
		c.At(name).Failf("is required")
	}
	return present
}

// Unknown reports that the field called name has none of the allowed values.
func (c Checker) Unknown(name, got string, allowed ...string) {
	c.At(name).Failf("is %q, and must be one of %s", got, strings.Join(allowed, ", "))
}

// Path parses text, the field path in the field called name, and reports it if it is not valid.
func (c Checker) Path(name, text string) value.Path {
	path, err := value.ParsePath(text)
	if err != nil {
		c.At(name).Failf("%v", err)
	}
	return path
}

// CompositePath is Path for a path that is read from the composite.
func (c Checker) CompositePath(name, text string) value.Path {
	path := c.Path(name, text)
	if !path.IsZero() {
		c.findings.Reads = append(c.findings.Reads, Read{c.At(name).field, text})
	}
	return path
}

// ReadsUnnamedFields records that the step may read fields of observed resources that its input does not
// name, as it does with a template or a rule that comes from the context. The hub must then give it the
// whole status.atProvider.manifest of each Object.
func (c Checker) ReadsUnnamedFields() { c.findings.ReadsUnnamedFields = true }

// InputHeader has the fields that every function's input may have. Embed it in the input's type.
type InputHeader struct {
	APIVersion string         `json:"apiVersion"`
	Kind       string         `json:"kind"`
	Metadata   map[string]any `json:"metadata"`
}

// Decode unmarshals a function's input, and reports whether that worked. An unknown field is a problem, as it is to
// the upstream functions: ignoring it would render something other than what its author meant.
func (c Checker) Decode(input []byte, into any) bool {
	if len(input) == 0 {
		c.Failf("is required")
		return false
	}
	unknown, err := kjson.UnmarshalStrict(input, into, kjson.DisallowUnknownFields)
	if err != nil {
		c.Failf("%v", err)
		return false
	}
	for _, err := range unknown {
		if f, ok := err.(kjson.FieldError); ok { //nolint:errorlint // the list holds them unwrapped
			c.At(f.FieldPath()).Failf("is not a field of this function's input")
		}
	}
	return true
}
