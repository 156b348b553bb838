package author

import (
	"encoding/json"
	"errors"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/cli/output"
	"github.com/axle-hub/axle/internal/composition/render"
)

// format is the value of -o for render and validate, where output.Text means the command's default.
// Unlike other commands, these two leave <, > and & unescaped in JSON.
type format struct{ output.Format }

func (f *format) Set(value string) error {
	if f.Format.Set(value) != nil {
		return errors.New("must be json or yaml")
	}
	return nil
}

// print prints YAML if that was chosen, and otherwise JSON.
func (f *format) print(w io.Writer, v any) error {
	if f.Format == output.YAML {
		return f.Print(w, v, nil)
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// printAll prints a YAML stream, or a List in JSON.
func (f *format) printAll(w io.Writer, objects []map[string]any) error {
	if f.Format == output.JSON {
		return f.print(w, map[string]any{"apiVersion": "v1", "kind": "List", "items": objects})
	}
	for _, object := range objects {
		if _, err := io.WriteString(w, "---\n"); err != nil {
			return err
		}
		if err := output.YAML.Print(w, object, nil); err != nil {
			return err
		}
	}
	return nil
}

func rawResult(result *render.Result) map[string]any {
	resources, ready := map[string]any{}, map[string]bool{}
	for _, r := range result.Resources {
		resources[r.Name], ready[r.Name] = r.Object.Object, r.Ready
	}
	return map[string]any{"resources": resources, "composite": result.Composite, "ready": ready}
}

// renderedComposite is what the render would change on the composite, over all of it if full is set.
func renderedComposite(composite *unstructured.Unstructured, full bool, result *render.Result, plan *render.Plan) map[string]any {
	out := map[string]any{"apiVersion": composite.GetAPIVersion(), "kind": composite.GetKind(), "metadata": map[string]any{"name": composite.GetName()}}
	if full {
		out = composite.DeepCopy().Object
	}
	ready := render.Condition{Type: keys.Ready, Status: "True", Reason: keys.ReasonAvailable}
	if !plan.Ready {
		ready.Status, ready.Reason = "False", keys.ReasonCreating
		if len(plan.Unready) > 0 {
			ready.Message = "Unready resources: " + strings.Join(plan.Unready, ", ")
		}
	}
	var conditions []any
	for _, c := range append([]render.Condition{ready}, result.Conditions...) {
		// A fixed time keeps the output the same from run to run.
		condition := map[string]any{"type": c.Type, "status": c.Status, "reason": c.Reason, "lastTransitionTime": "2024-01-01T00:00:00Z"}
		if c.Message != "" {
			condition["message"] = c.Message
		}
		conditions = append(conditions, condition)
	}
	mergeMaps(out, map[string]any{
		"metadata": map[string]any{"labels": toAnyMap(plan.Labels), "annotations": toAnyMap(plan.Annotations)},
		"spec":     plan.Spec,
		"status":   plan.Status,
	})
	mergeMaps(out, map[string]any{"status": map[string]any{"conditions": conditions}})
	return out
}

func toAnyMap(texts map[string]string) map[string]any {
	out := map[string]any{}
	for key, text := range texts {
		out[key] = text
	}
	return out
}

// mergeMaps merges maps, and adds no empty one.
func mergeMaps(dst, src map[string]any) {
	for key, field := range src {
		from, isMap := field.(map[string]any)
		into, bothMaps := dst[key].(map[string]any)
		switch {
		case isMap && bothMaps:
			mergeMaps(into, from)
		case !isMap || len(from) > 0:
			dst[key] = field
		}
	}
}
