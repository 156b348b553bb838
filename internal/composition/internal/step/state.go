// Package step is what the steps of a render share: the state that passes from one to the next,
// and the limits on it.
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

// maxCopiedBytes bounds the data that patches and look-ups move in one render.
const maxCopiedBytes = 4 * value.MaxBytes

// ErrTooMuchCopied is the error for a render past that bound.
var ErrTooMuchCopied = fmt.Errorf("the render copies more than the limit of %d MiB", maxCopiedBytes>>20)

// EnvironmentKey is where the context holds the environment.
const EnvironmentKey = "apiextensions.crossplane.io/environment"

// A Func is a compiled step. It is safe for concurrent use.
type Func func(ctx context.Context, s *State) error

// State is one render in progress. Observed values belong to the caller: a step copies what it
// takes from them. Desired values and the context belong to the render.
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
	// CompositePatchErr is a failure that leaves the desired resources sound.
	CompositePatchErr error

	// SecretComposite is set if the composite's own spec or metadata may hold a secret value.
	SecretComposite bool

	// Values are the Environment's. They win over whatever EnvironmentConfigs say.
	Values map[string]any
	// TemplateBudget is the time limit that all templates of the render share.
	TemplateBudget safetemplate.TimeBudget
	// copiedBytes counts the bytes spent so far.
	copiedBytes int

	Lookup Lookup
	// Credentials and Required are those of the step that is running.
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

// Skipped is a resource that could not be rendered this time.
type Skipped struct {
	Name, Reason string
	// Faulty is set unless the resource only waits for a value.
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

// Warn records a warning. Of one that may quote a secret, only its summary is shown.
func (s *State) Warn(warning error) { s.Warnings = append(s.Warnings, redact.Guard(warning)) }

// CountCopy accounts for bytes that a step is about to copy.
func (s *State) CountCopy(bytes int) error {
	if s.copiedBytes += bytes; s.copiedBytes > maxCopiedBytes {
		return ErrTooMuchCopied
	}
	return nil
}

// CountCopyOf is Spend for a value's size.
func (s *State) CountCopyOf(v any) error { return s.CountCopy(value.Size(v)) }

// Environment returns the context's environment, which it makes if need be.
func (s *State) Environment() map[string]any {
	env := value.Child(s.Context, EnvironmentKey)
	if env["apiVersion"] == nil && env["kind"] == nil {
		env["apiVersion"], env["kind"] = "internal.crossplane.io/v1alpha1", "Environment"
	}
	return env
}

// Find asks the Lookup, and sorts the answer by namespace and name.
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
