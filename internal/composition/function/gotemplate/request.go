package gotemplate

import (
	"encoding/base64"
	"math/rand/v2"
	"strings"
	"text/template"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/axle-hub/axle/internal/composition/internal/step"
	"github.com/axle-hub/axle/internal/composition/internal/value"
)

// extraResourcesKey is where the context collects the extra resources of all steps so far.
const extraResourcesKey = "apiextensions.crossplane.io/extra-resources"

// request returns a template's data: the JSON form of the function protocol's request, which leaves out empty maps.
// It does not copy the state's resources.
func request(s *step.State, input map[string]any) map[string]any {
	observed, desired, credentials := map[string]any{}, map[string]any{}, map[string]any{}
	for name, o := range s.Observed {
		observed[name] = resource(step.Desired{Object: o.Object, ConnectionDetails: o.ConnectionDetails})
	}
	for name, d := range s.Desired {
		desired[name] = resource(*d)
	}
	for name, data := range s.Credentials {
		credentials[name] = map[string]any{"credentialData": withField(map[string]any{}, "data", encodeBase64(data))}
	}
	composite := step.Desired{Object: s.ObservedComposite.Object, ConnectionDetails: s.ObservedComposite.ConnectionDetails}
	req := map[string]any{
		"meta":     map[string]any{},
		"input":    input,
		"context":  value.CopyObject(s.Context),
		"observed": withField(map[string]any{"composite": resource(composite)}, "resources", observed),
		"desired":  withField(map[string]any{"composite": resource(s.Composite)}, "resources", desired),
	}
	extra := extraResources(s)
	return withField(withField(withField(req, "credentials", credentials), "extraResources", extra), "requiredResources", extra)
}

// withField sets a field of object unless the value is empty, and returns object.
func withField(object map[string]any, key string, field map[string]any) map[string]any {
	if len(field) > 0 {
		object[key] = field
	}
	return object
}

func resource(r step.Desired) map[string]any {
	out := withField(map[string]any{"resource": r.Object}, "connectionDetails", encodeBase64(r.ConnectionDetails))
	if r.Ready != "" {
		out["ready"] = "READY_" + strings.ToUpper(string(r.Ready))
	}
	return out
}

func encodeBase64(data map[string][]byte) map[string]any {
	out := make(map[string]any, len(data))
	for key, bytes := range data {
		out[key] = base64.StdEncoding.EncodeToString(bytes)
	}
	return out
}

func extraResources(s *step.State) map[string]any {
	all := make(map[string]any, len(s.Required))
	for name, found := range s.Required {
		set := map[string]any{}
		var items []any
		for _, u := range found {
			items = append(items, map[string]any{"resource": u.Object})
		}
		if items != nil {
			set["items"] = items
		}
		all[name] = set
	}
	return all
}

var helpers = template.FuncMap{
	"randomChoice":              func(choices ...string) string { return choices[rand.IntN(len(choices))] }, // not for secrets
	"setResourceNameAnnotation": func(name string) string { return nameAnnotation + ": " + name },
}

// accessors are the template functions that read from the request. Only their results count against the limits.
var accessors = template.FuncMap{
	"getResourceCondition": resourceCondition,
	"getCredentialData":    credentialData,
	"getCompositeResource": func(req map[string]any) (map[string]any, error) {
		return copyAt[map[string]any](req, "observed", "composite", "resource")
	},
	"getComposedResource": func(req map[string]any, name string) (map[string]any, error) {
		return copyAt[map[string]any](req, "observed", "resources", name, "resource")
	},
	"getComposedConnectionDetails": func(req map[string]any, name string) (map[string]any, error) {
		return copyAt[map[string]any](req, "observed", "resources", name, "connectionDetails")
	},
	"getExtraResources": func(req map[string]any, name string) ([]any, error) {
		return copyAt[[]any](req, "extraResources", name, "items")
	},
	"getExtraResourcesFromContext": func(req map[string]any, name string) ([]any, error) {
		return copyAt[[]any](req, "context", extraResourcesKey, name, "items")
	},
}

// copyAt returns a copy of the value under keys, so that the template may change it, or nil.
func copyAt[T any](req map[string]any, keys ...string) (picked T, err error) {
	v := value.At[any](req, keys...)
	if value.Size(v) > value.MaxBytes {
		return picked, value.ErrTooLarge
	}
	picked, _ = value.Copy(v).(T)
	return picked, nil
}

// A condition has the same fields as the upstream function's, and so prints the same.
type condition struct {
	Type               string      `json:"type"`
	Status             string      `json:"status"`
	LastTransitionTime metav1.Time `json:"lastTransitionTime"`
	Reason             string      `json:"reason"`
	Message            string      `json:"message,omitempty"`
	ObservedGeneration int64       `json:"observedGeneration,omitempty"`
}

// resourceCondition is getResourceCondition. object is a resource, or an entry of .observed.resources.
func resourceCondition(conditionType string, object map[string]any) condition {
	if inner, ok := object["resource"].(map[string]any); ok && inner["status"] != nil {
		object = inner
	}
	found := value.Condition(object, conditionType)
	c := condition{
		Type: conditionType, Status: value.ConditionStatus(object, conditionType),
		Reason: value.At[string](found, "reason"), Message: value.At[string](found, "message"),
		ObservedGeneration: value.At[int64](found, "observedGeneration"),
	}
	_ = c.LastTransitionTime.UnmarshalQueryParameter(value.At[string](found, "lastTransitionTime")) // it stays zero
	return c
}

func credentialData(req map[string]any, name string) map[string][]byte {
	encoded := value.At[map[string]any](req, "credentials", name, "credentialData", "data")
	if encoded == nil || value.Size(encoded) > value.MaxBytes {
		return nil
	}
	data := make(map[string][]byte, len(encoded))
	for key := range encoded {
		data[key], _ = base64.StdEncoding.DecodeString(value.At[string](encoded, key)) // request encoded it
	}
	return data
}
