package render

import (
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	fields "github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/composition/internal/step"
)

// MaxNesting is how deep composites may compose composites. Whoever follows the nesting enforces it.
const MaxNesting = 10

// Input is everything that a render may see. None of it is changed.
type Input struct {
	// Composite is the composite as stored. Steps see its first UID, and its spec.fleet.values in the environment.
	Composite *unstructured.Unstructured
	// ConnectionDetails are the composite's present ones.
	ConnectionDetails map[string][]byte
	// Observed are the composed resources, in the order of the composite's resourceRefs.
	Observed []Observed

	// Context is what the first step finds in its context. The hub gives none.
	Context map[string]any

	// IsComposite reports whether a composed kind is a composite with Axle's spec.fleet, so that
	// it inherits this one's. Nil means that none is.
	IsComposite func(schema.GroupKind) bool
	// IgnoreFleet says that the composite's spec.fleet is a field of its XRD's author.
	IgnoreFleet bool

	// Lookup, Secrets and Functions may be nil; a step that needs one then finds nothing.
	Lookup    Lookup
	Secrets   Secrets
	Functions Functions
}

// Observed is an existing composed resource.
type Observed struct {
	// Resource is nil for a reference to nothing, which only holds a position.
	Resource *unstructured.Unstructured
	// ConnectionDetails is the data of the Secret that its writeConnectionSecretToRef names.
	ConnectionDetails map[string][]byte
}

// These types are shared with the steps. Package step documents them.
type (
	Lookup    = step.Lookup
	Selector  = step.Selector
	Secrets   = step.Secrets
	Functions = step.Functions
	Condition = step.Condition
	Skipped   = step.Skipped
	Problem   = step.Problem
	Read      = step.Read
)

// ErrUnknownFunction is what Functions returns, wrapped, for a name that it has no endpoint for.
// The step then goes to the built-in function that its input was written for, if there is one.
var ErrUnknownFunction = errors.New("unknown function")

// An AliasError is what Functions returns for a name that stands for a built-in function, which
// then runs the step. Its value is any name that IsBuiltin accepts.
type AliasError string

func (e AliasError) Error() string { return "stands for " + string(e) }

// Result is what the steps asked for, before names, labels and owners.
type Result struct {
	// Resources are in the order in which they were first rendered.
	Resources []Resource
	Skipped   []Skipped

	// Composite holds only the fields that steps set on the composite.
	Composite map[string]any
	// Ready is True or False if a function decided the composite's readiness, and otherwise empty.
	Ready             metav1.ConditionStatus
	ConnectionDetails map[string][]byte
	Conditions        []Condition
	Warnings          []string
	Context           map[string]any
	// TTL is the shortest time for which an outside function said its answer holds, or zero.
	TTL time.Duration

	// Withheld is set if the render read a secret value. No value of its resources may then be shown.
	Withheld bool

	// secretFields are those of Composite that depend on a secret value. Finish leaves them out.
	secretFields fields.Patterns
	// partial is set if Render returned an error along with the result.
	partial bool
}

// A Resource is a desired composed resource.
type Resource struct {
	// Name is its name within the Composition.
	Name   string
	Object *unstructured.Unstructured
	Ready  bool
	// Secret selects the values of Object that depend on a secret value.
	Secret fields.Patterns
	// Existing is the observed resource that Object stands for, or nil. Only a Plan has it.
	Existing *unstructured.Unstructured
}

// A Plan is a Result made ready to apply. Every observed resource is in exactly one of
// Resources (as Existing), Keep and Prune.
type Plan struct {
	// Resources have their names, labels, owner and fleet defaults.
	Resources []Resource
	// Keep are existing resources that were skipped: neither apply nor delete them.
	Keep []*unstructured.Unstructured
	// Prune are existing resources that are no longer wanted.
	Prune []*unstructured.Unstructured

	// Status is to be merged into the composite's status. It has none of the hub's own fields.
	Status map[string]any
	// Spec, Labels and Annotations are to be merged into the composite. Only Resources mode sets them.
	Spec                map[string]any
	Labels, Annotations map[string]string

	// SecretFields are fields of the composite that were left out of these, as they depend on a secret value.
	SecretFields fields.Patterns

	// Unready names the resources that are not ready or were skipped, sorted.
	Unready []string
	// Ready is what a function decided, or else whether Unready is empty.
	Ready bool
}
