// Package external runs a step in a function that is not built in. It translates the render's state into a request
// of Crossplane's function protocol (request.go), and the response back (response.go). Package remote makes the
// call.
package external

import (
	"context"
	"errors"
	"fmt"

	fnv1 "github.com/crossplane/function-sdk-go/proto/v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"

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
