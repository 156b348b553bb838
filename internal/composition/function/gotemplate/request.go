package gotemplate

import (
	"encoding/base64"
	"strings"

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
