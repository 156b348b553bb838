package gotemplate

import (
	"encoding/base64"
	"math/rand/v2"
	"text/template"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/axle-hub/axle/internal/composition/internal/value"
)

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
