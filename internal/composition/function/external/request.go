package external

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"

	fnv1 "github.com/crossplane/function-sdk-go/proto/v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/axle-hub/axle/internal/composition/internal/step"
)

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
