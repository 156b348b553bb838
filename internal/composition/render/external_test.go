package render

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	fnv1 "github.com/crossplane/function-sdk-go/proto/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"
)

type functionFunc func(*fnv1.RunFunctionRequest) (*fnv1.RunFunctionResponse, error)

func (f functionFunc) RunFunction(_ context.Context, _ string, req *fnv1.RunFunctionRequest) (*fnv1.RunFunctionResponse, error) {
	return f(req)
}

func TestAnOutsideFunctionBetweenBuiltinOnes(t *testing.T) {
	calls := 0
	function := func(req *fnv1.RunFunctionRequest) (*fnv1.RunFunctionResponse, error) {
		calls++
		rsp := &fnv1.RunFunctionResponse{
			Meta:    &fnv1.ResponseMeta{Ttl: durationpb.New(time.Minute)},
			Desired: req.GetDesired(), Context: req.GetContext(),
			Results:    []*fnv1.Result{{Severity: fnv1.Severity_SEVERITY_WARNING, Message: "careful"}},
			Conditions: []*fnv1.Condition{{Type: "Up", Status: fnv1.Status_STATUS_CONDITION_TRUE, Reason: "Yes"}, {Type: "Ready"}},
			Requirements: &fnv1.Requirements{Resources: map[string]*fnv1.ResourceSelector{
				"a": {ApiVersion: "apiextensions.crossplane.io/v1beta1", Kind: "EnvironmentConfig", Match: &fnv1.ResourceSelector_MatchName{MatchName: "a"}},
			}},
		}
		delete(rsp.Desired.Resources, "dropped")
		rsp.Desired.Resources["w"].Ready = fnv1.Ready_READY_TRUE
		for _, item := range req.GetRequiredResources()["a"].GetItems() {
			rsp.Desired.Resources["w"].Resource.Fields["extra"] = item.GetResource().GetFields()["data"].GetStructValue().GetFields()["rank"]
		}
		token := req.GetCredentials()["c"].GetCredentialData().GetData()["token"]
		rsp.Context.Fields["said"] = structpb.NewStringValue(req.GetInput().GetFields()["word"].GetStringValue() + string(token))
		return rsp, nil
	}
	result := mustRender(t, pipeline(
		patchStep(`{name: w, `+base+`}, {name: dropped, `+base+`}`),
		`{step: own, functionRef: {name: mine}, input: {word: x}, credentials: [{name: c, source: Secret, secretRef: {name: s, namespace: ns}}]}`,
		templateStep("last", "{apiVersion: example.org/v1, kind: XApp, status: {said: {{ .context.said }} }}"),
	), Input{Composite: composite(t, ""), Lookup: configs(t), Functions: functionFunc(function),
		Secrets: StaticResources{object(t, `{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: ns}, stringData: {token: z}}`)}})
	// Two rounds for the extra resources, and two more with the secret status field in place.
	same(t, []any{calls, len(result.Resources), result.Resources[0].Ready, field(result, "extra"), result.TTL}, []any{4, 1, true, int64(10), time.Minute})
	same(t, result.Composite["status"], parse(t, "said: xz"))
	same(t, result.Warnings, []string{`Composition "apps": step "own": a warning: (redacted)`, `Composition "apps": status.said ` + leftOut})
	same(t, result.Conditions, []Condition{{Type: "Up", Status: "True", Reason: "Yes"}})
}

func TestAFatalResultOrAnUnknownFunctionFailsTheRender(t *testing.T) {
	p, in := mustCompile(t, pipeline(`{step: own, functionRef: {name: mine}}`)), Input{Composite: composite(t, "")}
	_, err := p.Render(t.Context(), in)
	failsWith(t, err, `step "own": function "mine": unknown function`)
	in.Functions = functionFunc(func(*fnv1.RunFunctionRequest) (*fnv1.RunFunctionResponse, error) {
		return &fnv1.RunFunctionResponse{Results: []*fnv1.Result{{Severity: fnv1.Severity_SEVERITY_FATAL, Message: "no"}}}, nil
	})
	_, err = p.Render(t.Context(), in)
	failsWith(t, err, `step "own": function "mine": no`)
	in.ConnectionDetails = map[string][]byte{"password": []byte(password)}
	_, err = p.Render(t.Context(), in)
	failsWith(t, err, `step "own": function "mine": a fatal result: (redacted)`)
}

func TestAnotherNameMayStandForABuiltinFunction(t *testing.T) {
	for apiVersion, answer := range map[string]error{"pt.fn.crossplane.io/v1beta1": ErrUnknownFunction, "other/v1": AliasError("function-patch-and-transform")} {
		spec := pipeline(`{step: a, functionRef: {name: pt}, input: {apiVersion: ` + apiVersion + `, resources: [{name: w, ` + base + `}]}}`)
		functions := functionFunc(func(*fnv1.RunFunctionRequest) (*fnv1.RunFunctionResponse, error) { return nil, answer })
		same(t, field(mustRender(t, spec, Input{Composite: composite(t, ""), Functions: functions}), "kind"), "Widget")
	}
}

func TestARenderWithSecretsHidesWhatAFailedCallSaid(t *testing.T) {
	for want, answer := range map[string]error{
		`step "own": function "mine": (redacted)`:         fmt.Errorf("call: %w", status.Error(codes.Internal, password)),
		`step "own": function "mine": it has no endpoint`: errors.New("it has no endpoint"),
	} {
		in := handed(t)
		in.Functions = functionFunc(func(*fnv1.RunFunctionRequest) (*fnv1.RunFunctionResponse, error) { return nil, answer })
		_, err := mustCompile(t, pipeline(`{step: own, functionRef: {name: mine}}`)).Render(t.Context(), in)
		same(t, fmt.Sprint(err), `Composition "apps": `+want)
	}
}
