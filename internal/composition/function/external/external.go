// Package external runs a step in a function that is not built in. It translates the render's state into a request
// of Crossplane's function protocol, and the response back. Start at Compile. Package remote makes the call.
package external

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"

	fnv1 "github.com/crossplane/function-sdk-go/proto/v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/axle-hub/axle/internal/composition/internal/step"
	"github.com/axle-hub/axle/internal/composition/internal/value"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// Compile returns the step that calls a function. If the first call fails, the state is unchanged, so the caller
// can still run a built-in function in its place.
func Compile(c step.Checker, name string, rawInput []byte) step.Func {
	var input *structpb.Struct
	if len(rawInput) > 0 {
		input = &structpb.Struct{}
		if err := input.UnmarshalJSON(rawInput); err != nil {
			c.Failf("must be an object")
		}
	}
	return func(ctx context.Context, s *step.State) error {
		var rsp *fnv1.RunFunctionResponse
		err := s.RunWithRequirements(ctx, func() (step.Requirements, error) {
			req, err := request(s, input)
			if err != nil {
				return nil, fmt.Errorf("encode the request: %w", err)
			}
			if rsp, err = s.Functions.RunFunction(ctx, name, req); err != nil {
				return nil, summarizeCall(err)
			}
			for _, r := range rsp.GetResults() {
				if r.GetSeverity() == fnv1.Severity_SEVERITY_FATAL {
					return nil, redact.Summarize(errors.New(r.GetMessage()), "a fatal result")
				}
			}
			// A function may use the context to remember something between its own rounds.
			s.Context = value.CopyObject(rsp.GetContext().AsMap())
			return requirements(rsp.GetRequirements()), nil
		})
		if err != nil {
			return err
		}
		applyResults(s, rsp)
		return applyDesired(s, rsp.GetDesired())
	}
}

// summarizeCall hides the message of a gRPC error, which the function may have built from a secret. Any
// other error is the hub's own, and quotes no value.
func summarizeCall(err error) error {
	if _, isGRPC := status.FromError(err); isGRPC {
		return redact.EnsureSummary(err)
	}
	return redact.Safe(err)
}

var readiness = map[metav1.ConditionStatus]fnv1.Ready{
	metav1.ConditionTrue:  fnv1.Ready_READY_TRUE,
	metav1.ConditionFalse: fnv1.Ready_READY_FALSE,
}

// An encoder converts objects to protobuf and collects the errors, so that a request can be one literal.
type encoder struct{ err error }

func (e *encoder) object(object map[string]any) *structpb.Struct {
	s, err := structpb.NewStruct(object)
	e.err = errors.Join(e.err, err)
	return s
}

func (e *encoder) observed(o step.Observed) *fnv1.Resource {
	return &fnv1.Resource{Resource: e.object(o.Object), ConnectionDetails: o.ConnectionDetails}
}

func (e *encoder) desired(d *step.Desired) *fnv1.Resource {
	return &fnv1.Resource{Resource: e.object(d.Object), ConnectionDetails: d.ConnectionDetails, Ready: readiness[d.Ready]}
}

func request(s *step.State, input *structpb.Struct) (*fnv1.RunFunctionRequest, error) {
	var e encoder
	required := map[string]*fnv1.Resources{}
	req := &fnv1.RunFunctionRequest{
		Observed:          &fnv1.State{Composite: e.observed(s.ObservedComposite), Resources: map[string]*fnv1.Resource{}},
		Desired:           &fnv1.State{Composite: e.desired(&s.Composite), Resources: map[string]*fnv1.Resource{}},
		Input:             input,
		Context:           e.object(s.Context),
		Credentials:       map[string]*fnv1.Credentials{},
		RequiredResources: required,
		ExtraResources:    required, // functions written for Crossplane 1 read the older field
	}
	for name, o := range s.Observed {
		req.Observed.Resources[name] = e.observed(o)
	}
	for name, d := range s.Desired {
		req.Desired.Resources[name] = e.desired(d)
	}
	for name, data := range s.Credentials {
		req.Credentials[name] = &fnv1.Credentials{Source: &fnv1.Credentials_CredentialData{CredentialData: &fnv1.CredentialData{Data: data}}}
	}
	for name, found := range s.Required {
		required[name] = &fnv1.Resources{}
		for _, u := range found {
			required[name].Items = append(required[name].Items, &fnv1.Resource{Resource: e.object(u.Object)})
		}
	}
	if e.err != nil {
		return nil, e.err
	}
	// The protocol lets a function treat requests with the same tag as the same.
	wire, err := proto.MarshalOptions{Deterministic: true}.Marshal(req)
	tag := sha256.Sum256(wire)
	req.Meta = &fnv1.RequestMeta{Tag: hex.EncodeToString(tag[:])}
	return req, err
}

func requirements(r *fnv1.Requirements) step.Requirements {
	wanted := step.Requirements{}
	//nolint:staticcheck // functions written for Crossplane 1 use the older field
	for _, selectors := range []map[string]*fnv1.ResourceSelector{r.GetExtraResources(), r.GetResources()} {
		for name, s := range selectors {
			wanted[name] = step.Selector{
				APIVersion: s.GetApiVersion(), Kind: s.GetKind(), Namespace: s.GetNamespace(),
				Name: s.GetMatchName(), Labels: s.GetMatchLabels().GetLabels(),
			}
		}
	}
	return wanted
}

var statuses = map[fnv1.Status]metav1.ConditionStatus{
	fnv1.Status_STATUS_CONDITION_TRUE:  metav1.ConditionTrue,
	fnv1.Status_STATUS_CONDITION_FALSE: metav1.ConditionFalse,
}

func applyResults(s *step.State, rsp *fnv1.RunFunctionResponse) {
	for _, r := range rsp.GetResults() {
		if r.GetSeverity() != fnv1.Severity_SEVERITY_NORMAL {
			s.Warn(redact.Summarize(errors.New(r.GetMessage()), "a warning"))
		}
	}
	for _, c := range rsp.GetConditions() {
		s.Conditions = append(s.Conditions, step.Condition{
			Type: c.GetType(), Status: statuses[c.GetStatus()], Reason: c.GetReason(), Message: c.GetMessage(),
			Claim: c.GetTarget() == fnv1.Target_TARGET_COMPOSITE_AND_CLAIM,
		})
	}
	if ttl := rsp.GetMeta().GetTtl().AsDuration(); ttl > 0 && (s.TTL == 0 || ttl < s.TTL) {
		s.TTL = ttl
	}
}

// applyDesired replaces the desired state: a function drops a resource by not returning it.
func applyDesired(s *step.State, state *fnv1.State) error {
	s.Composite = *desired(state.GetComposite())
	resources := state.GetResources()
	order := append(s.Order, slices.Sorted(maps.Keys(resources))...)
	s.Order, s.Desired = nil, make(map[string]*step.Desired, len(resources))
	for _, name := range order {
		if r, ok := resources[name]; ok && s.Desired[name] == nil {
			if err := s.SetDesired(name, desired(r)); err != nil {
				return err
			}
		}
	}
	return nil
}

func desired(r *fnv1.Resource) *step.Desired {
	d := &step.Desired{Object: value.CopyObject(r.GetResource().AsMap()), ConnectionDetails: r.GetConnectionDetails()}
	for condition, ready := range readiness {
		if ready == r.GetReady() {
			d.Ready = condition
		}
	}
	return d
}
