package render

import (
	"context"
	"errors"
	"fmt"

	fnv1 "github.com/crossplane/function-sdk-go/proto/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/internal/trust/redact"
)

// A recorder remembers what a render reads, so that the steps can run again without further requests. It implements
// Lookup, Secrets and Functions.
type recorder struct {
	// source answers what has not been recorded. It is nil during a replay.
	source *Input

	resources map[string]recorded[[]*unstructured.Unstructured]
	secrets   map[types.NamespacedName]recorded[map[string][]byte]
	// builtinNames holds, by function name, the ErrUnknownFunction or AliasError that sends a step to a built-in
	// function.
	builtinNames map[string]error

	// readSecret is set once a step has been given a Secret that it asked for. calledExternal is set once a
	// function outside the hub has been called.
	readSecret, calledExternal bool
}

type recorded[T any] struct {
	value T
	err   error
}

func newRecorder(source *Input) *recorder {
	return &recorder{
		source: source, builtinNames: map[string]error{},
		resources: map[string]recorded[[]*unstructured.Unstructured]{}, secrets: map[types.NamespacedName]recorded[map[string][]byte]{},
	}
}

// scrambled returns a recorder that replays the same reads with their secret values scrambled.
func (r *recorder) scrambled(tracer *redact.Tracer) *recorder {
	other := newRecorder(nil)
	other.builtinNames = r.builtinNames
	for key, a := range r.resources {
		found := make([]*unstructured.Unstructured, len(a.value))
		for i, u := range a.value {
			found[i] = &unstructured.Unstructured{Object: tracer.ScrambleResource(u.Object)}
		}
		other.resources[key] = recorded[[]*unstructured.Unstructured]{found, a.err}
	}
	for key, a := range r.secrets {
		other.secrets[key] = recorded[map[string][]byte]{tracer.ScrambleData(a.value), a.err}
	}
	return other
}

func (r *recorder) Resources(ctx context.Context, s Selector) ([]*unstructured.Unstructured, error) {
	key := fmt.Sprintf("%q %q %q %q %q", s.APIVersion, s.Kind, s.Namespace, s.Name, s.Labels)
	a, known := r.resources[key]
	if !known && r.source != nil && r.source.Lookup != nil {
		a.value, a.err = r.source.Lookup.Resources(ctx, s)
		r.resources[key] = a
		r.readSecret = r.readSecret || s.APIVersion == "v1" && s.Kind == "Secret" && len(a.value) > 0
	}
	return a.value, a.err
}

func (r *recorder) Secret(ctx context.Context, namespace, name string) (map[string][]byte, error) {
	key := types.NamespacedName{Namespace: namespace, Name: name}
	a, known := r.secrets[key]
	switch {
	case known:
	case r.source == nil || r.source.Secrets == nil:
		a.err = errors.New("no Secrets were given")
	default:
		a.value, a.err = r.source.Secrets.Secret(ctx, namespace, name)
		r.secrets[key], r.readSecret = a, r.readSecret || a.err == nil
	}
	return a.value, a.err
}

// RunFunction calls no external function during a replay, since one that is given scrambled credentials
// might try to log in with them.
func (r *recorder) RunFunction(ctx context.Context, name string, req *fnv1.RunFunctionRequest) (*fnv1.RunFunctionResponse, error) {
	if err := r.builtinNames[name]; err != nil {
		return nil, err
	}
	if r.source == nil {
		return nil, errors.New("it was not called before")
	}
	var rsp *fnv1.RunFunctionResponse
	err := ErrUnknownFunction
	if r.source.Functions != nil {
		rsp, err = r.source.Functions.RunFunction(ctx, name, req)
	}
	if errors.Is(err, ErrUnknownFunction) || errors.As(err, new(AliasError)) {
		r.builtinNames[name] = err
	} else {
		r.calledExternal = true
	}
	return rsp, err
}
