// Package step is the interface between the renderer and a built-in function.
//
// A function declares itself as a Builtin. It validates its input with a Checker (checker.go), and returns a Func.
// The Func reads and changes the State that passes from one step of a pipeline to the next.
package step

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/composition/internal/value"
	"github.com/axle-hub/axle/internal/content/safetemplate"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// MaxResources bounds the composed resources of one composite.
const MaxResources = 1000

// maxCopiedBytes bounds the data that patches and look-ups copy in one render.
const maxCopiedBytes = 4 * value.MaxBytes

// ErrTooMuchCopied is the error for a render that copies more than maxCopiedBytes.
var ErrTooMuchCopied = fmt.Errorf("the render copies more than the limit of %d MiB", maxCopiedBytes>>20)

// EnvironmentKey is where the context holds the environment.
const EnvironmentKey = "apiextensions.crossplane.io/environment"

// A Builtin is a composition function that runs in the hub's own process. Package function lists them.
type Builtin struct {
	// Name is that of the upstream function, such as function-auto-ready. A functionRef, or the
	// repository of a Function's package, whose name ends in it selects this function.
	Name string
	// InputGroup is the API group of the function's input. It selects this function for a step whose
	// functionRef names no Function.
	InputGroup string
	// Description says in Markdown what the function supports, for docs/reference/functions.md.
	Description string
	// Compile parses and validates a step's input, which is JSON and may be empty. It runs once for each
	// revision of a Composition. If it reports a problem to c, the Func is never called and may be nil.
	Compile func(c Checker, input []byte) Func
}

// A Func is a compiled step. It must be safe for concurrent use, and must give the same output for the same State:
// a render with secret values runs it more than once and compares the results.
//
// If the render has secret values, the text of an error is shown only as far as redact.Safe or redact.Summarize
// allow.
type Func func(ctx context.Context, s *State) error

// State is one render in progress. Observed values belong to the caller, so a step must not change them, and copies
// what it takes from them. Desired values and the context belong to the render, and a step changes them in place.
type State struct {
	ObservedComposite Observed
	Observed          map[string]Observed

	Composite Desired
	Desired   map[string]*Desired
	Order     []string // the keys of Desired, oldest first
	Context   map[string]any

	Skipped    []Skipped
	Conditions []Condition
	Warnings   []error
	TTL        time.Duration
	// CompositePatchErr is the first failed patch to the composite in Resources mode. The render reports it, but
	// the desired resources are still valid.
	CompositePatchErr error

	// SecretComposite is set if the composite's own spec or metadata may hold a secret value.
	SecretComposite bool

	// Values are spec.values of the claim's Environment. They override what EnvironmentConfigs say.
	Values map[string]any
	// TemplateBudget is the time limit that all templates of the render share.
	TemplateBudget safetemplate.TimeBudget
	// copiedBytes is the sum of what was given to CountCopy.
	copiedBytes int

	// A render reads from outside only through these.
	Lookup    Lookup
	Secrets   Secrets
	Functions Functions

	// Credentials are the Secrets that the running step lists, and Required the extra resources that it has asked
	// for, both by the names that the step gave them.
	Credentials map[string]map[string][]byte
	Required    map[string][]*unstructured.Unstructured
}

// Observed is a resource that exists.
type Observed struct {
	Object            map[string]any
	ConnectionDetails map[string][]byte
}

// Desired is a resource that should exist.
type Desired struct {
	Object            map[string]any
	ConnectionDetails map[string][]byte
	// Ready is empty until a step says True or False.
	Ready metav1.ConditionStatus
}

// Skipped is a resource that could not be rendered this time. If it exists, it stays as it is.
type Skipped struct {
	Name, Reason string
	// Faulty is false if the resource only waits for a required field, and true if a patch failed.
	Faulty bool
}

// A Condition is one that a function sets on the composite.
type Condition struct {
	Type            string
	Status          metav1.ConditionStatus
	Reason, Message string
	// Claim says that the claim gets it too.
	Claim bool
}

// SetDesired adds or replaces a desired resource.
func (s *State) SetDesired(name string, d *Desired) error {
	if _, ok := s.Desired[name]; !ok {
		if len(s.Order) == MaxResources {
			return redact.Safe(fmt.Errorf("more than the limit of %d composed resources", MaxResources))
		}
		s.Order = append(s.Order, name)
	}
	s.Desired[name] = d
	return nil
}

// Warnf records a warning that quotes no value.
func (s *State) Warnf(format string, args ...any) { s.Warn(redact.Safe(fmt.Errorf(format, args...))) }

// Warn records a warning that may quote a secret. If the render has secret values, only the warning's summary is
// shown; see redact.Summarize.
func (s *State) Warn(warning error) { s.Warnings = append(s.Warnings, redact.EnsureSummary(warning)) }

// CountCopy counts bytes that a step is about to copy, and fails once the render has copied too much.
func (s *State) CountCopy(bytes int) error {
	if s.copiedBytes += bytes; s.copiedBytes > maxCopiedBytes {
		return ErrTooMuchCopied
	}
	return nil
}

// CountCopyOf is CountCopy for the size of a value.
func (s *State) CountCopyOf(v any) error { return s.CountCopy(value.Size(v)) }

// Environment returns the environment in the context, and creates it if there is none.
func (s *State) Environment() map[string]any {
	env := value.Child(s.Context, EnvironmentKey)
	if env["apiVersion"] == nil && env["kind"] == nil {
		env["apiVersion"], env["kind"] = "internal.crossplane.io/v1alpha1", "Environment"
	}
	return env
}

// Find looks up resources on the hub, and sorts them by namespace and name.
func (s *State) Find(ctx context.Context, selector Selector) ([]*unstructured.Unstructured, error) {
	if s.Lookup == nil {
		return nil, nil
	}
	found, err := s.Lookup.Resources(ctx, selector)
	if err != nil {
		return nil, fmt.Errorf("look up %s: %w", selector, err)
	}
	return slices.SortedFunc(slices.Values(found), func(a, b *unstructured.Unstructured) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	}), nil
}

// SetConnectionDetail sets one key of the composite's connection secret.
func (s *State) SetConnectionDetail(key string, value []byte) {
	if s.Composite.ConnectionDetails == nil {
		s.Composite.ConnectionDetails = map[string][]byte{}
	}
	s.Composite.ConnectionDetails[key] = value
}

// IsReservedCondition reports whether only the hub may set a condition of this type.
func IsReservedCondition(conditionType string) bool {
	return slices.Contains([]string{keys.Ready, keys.Synced, keys.Healthy, keys.Drifted}, conditionType)
}
