package step

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	fnv1 "github.com/crossplane/function-sdk-go/proto/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/axle-hub/axle/internal/trust/redact"
)

// Limits on what one step may ask for.
const (
	maxRounds       = 5
	maxRequirements = 1000
)

// A Selector picks resources on the hub: the one called Name, or else all that have Labels.
// An empty Namespace means a cluster-scoped resource by name, and every namespace by labels.
type Selector struct {
	APIVersion, Kind string
	Namespace, Name  string
	Labels           map[string]string
	// Public is set if the selector cannot hold a secret value, even in a render that reads a Secret.
	Public bool
}

func (s Selector) String() string {
	if s.Name != "" {
		return fmt.Sprintf("%s %q", s.Kind, s.Name)
	}
	return fmt.Sprintf("%s with labels %q", s.Kind, labels.Set(s.Labels))
}

// Lookup finds the resources that a step asks for. No match is an empty result, not an error.
// The render changes nothing that it is given.
type Lookup interface {
	Resources(ctx context.Context, s Selector) ([]*unstructured.Unstructured, error)
}

// Secrets reads the Secrets that a step lists as its credentials.
type Secrets interface {
	Secret(ctx context.Context, namespace, name string) (map[string][]byte, error)
}

// Functions calls the functions that are not built in. Package remote has a client.
type Functions interface {
	RunFunction(ctx context.Context, name string, req *fnv1.RunFunctionRequest) (*fnv1.RunFunctionResponse, error)
}

// Requirements are the extra resources that a step asks for, by names of the step's choice.
type Requirements map[string]Selector

// FetchRequired looks up the wanted resources, and adds them to Required.
func (s *State) FetchRequired(ctx context.Context, wanted Requirements) error {
	if len(wanted) > maxRequirements {
		return redact.Safe(fmt.Errorf("asks for more than the limit of %d sets of extra resources", maxRequirements))
	}
	if s.Required == nil {
		s.Required = map[string][]*unstructured.Unstructured{}
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		selector := wanted[name]
		if selector.APIVersion == "" || selector.Kind == "" {
			return redact.Safe(fmt.Errorf("extra resources %q need an apiVersion and a kind", name))
		}
		found, err := s.Find(ctx, selector)
		if err != nil {
			return fmt.Errorf("extra resources %q: %w", name, redact.Summarize(err, "the look-up failed"))
		}
		for _, r := range found {
			if err := s.CountCopyOf(r.Object); err != nil {
				return fmt.Errorf("extra resources %q: %w", name, redact.Safe(err))
			}
		}
		s.Required[name] = found
	}
	return nil
}

// RunWithRequirements implements Crossplane's rounds for extra resources. It calls try, fetches what try asked for
// into Required, and repeats until two calls in a row ask for the same.
func (s *State) RunWithRequirements(ctx context.Context, try func() (Requirements, error)) error {
	given, copied := s.Required, s.copiedBytes
	var previous Requirements
	for range maxRounds + 1 {
		wanted, err := try()
		if err != nil || len(wanted)+len(previous) == 0 || reflect.DeepEqual(wanted, previous) {
			return err
		}
		previous, s.Required, s.copiedBytes = wanted, maps.Clone(given), copied
		if err := s.FetchRequired(ctx, wanted); err != nil {
			return err
		}
	}
	return redact.Safe(fmt.Errorf("still asks for other extra resources after %d rounds", maxRounds))
}
