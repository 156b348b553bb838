package author

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/cli/output"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/trust/redact"
)

type renderOptions struct {
	xrds, observed, extra, credentials []string
	contextValues, contextFiles        []string
	tlsDir, namespace, spoke           string
	raw, fullComposite, showContext    bool
	format                             format
}

func renderCommand() *cobra.Command {
	var o renderOptions
	cmd := &cobra.Command{
		Use:   "render XR COMPOSITION [FUNCTIONS]",
		Short: "Show the resources that a composite or claim becomes, without a cluster",
		Long: `Render a composite or a claim through a Composition once, with the hub's own engine, and print
the composite and its resources. One file may be - for standard input.

A claim gets the values, drift policy and placement of its Environment, if that is in any of the
files. ProviderConfigs among them are its spokes.

Built-in functions need no FUNCTIONS file. Any other must be running already, and its Function
must give the address in the annotation axle.dev/endpoint, or use Crossplane's Development runtime.`,
		Example: `  axle render claim.yaml composition.yaml --xrd definition.yaml
  axle render claim.yaml composition.yaml --xrd definition.yaml -e environments.yaml -n prod
  axle render xr.yaml composition.yaml --observed-resources observed.yaml --extra-resources configs/`,
		Args: cobra.RangeArgs(2, 3),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd, args) },
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&o.xrds, "xrd", nil, "file or folder with the XRD, whose defaults are applied")
	flags.StringArrayVar(&o.observed, "observed-resources", nil, "file or folder of composed resources that exist already")
	flags.StringArrayVarP(&o.extra, "extra-resources", "e", nil, "file or folder of Environments, ProviderConfigs, EnvironmentConfigs and other resources that steps may ask for")
	flags.StringArrayVar(&o.credentials, "function-credentials", nil, "file or folder of the Secrets that steps list as credentials")
	flags.StringArrayVar(&o.contextValues, "context-values", nil, "KEY=VALUE for the first step's context, with the value as JSON or YAML")
	flags.StringArrayVar(&o.contextFiles, "context-files", nil, "KEY=FILE, like --context-values")
	flags.StringVarP(&o.namespace, "namespace", "n", "", "the namespace of a claim that names none (default: the only Environment's first, or default)")
	flags.StringVar(&o.spoke, "spoke", "", "the spoke whose copy of a placed claim is rendered (default: the first)")
	flags.StringVar(&o.tlsDir, "function-tls-dir", "", "folder with the tls.crt, tls.key and ca.crt to call functions with")
	flags.BoolVar(&o.raw, "raw", false, "print what the steps returned, before names, labels and owners")
	flags.BoolVarP(&o.fullComposite, "include-full-xr", "x", false, "print all of the composite, not only what changes")
	flags.BoolVarP(&o.showContext, "include-context", "c", false, "print the last step's context too")
	flags.VarP(&o.format, "output", "o", "json or yaml (default yaml, or json with --raw)")
	return cmd
}

func (o *renderOptions) run(cmd *cobra.Command, args []string) error {
	warn := func(message string) { cmd.PrintErrln("warning:", message) }
	job, err := (&loader{stdin: cmd.InOrStdin(), warn: warn}).load(o, args)
	if err != nil {
		return err
	}
	defer job.functions.Close()
	result, plan, err := job.render(cmd.Context(), o.raw, warn)
	out := cmd.OutOrStdout()
	switch {
	case err != nil && o.raw:
		return errors.Join(err, o.format.print(out, map[string]string{"error": err.Error()}))
	case err != nil:
		return err
	case o.raw:
		return o.format.print(out, rawResult(result))
	}
	objects := []map[string]any{renderedComposite(job.input.Composite, o.fullComposite, result, plan)}
	for _, r := range plan.Resources {
		objects = append(objects, r.Object.Object)
	}
	if o.showContext {
		objects = append(objects, map[string]any{"apiVersion": "render.crossplane.io/v1beta1", "kind": "Context", "fields": result.Context})
	}
	for _, u := range plan.Prune {
		warn(fmt.Sprintf("%s %s is no longer rendered, and would be deleted", u.GetKind(), cmp.Or(u.GetName(), "(unnamed)")))
	}
	return o.format.printAll(out, objects)
}

// render runs the Composition. With raw it returns no plan.
func (j *renderJob) render(ctx context.Context, raw bool, warn func(string)) (_ *render.Result, plan *render.Plan, _ error) {
	program, err := j.compile()
	if err != nil {
		return nil, nil, err
	}
	if err := program.DeferredProblems(); err != nil {
		warn(err.Error())
	}
	result, err := program.Render(ctx, j.input)
	if err == nil && !raw {
		plan, err = program.Finish(j.input, result)
	}
	if result != nil {
		for _, warning := range result.Warnings {
			warn(j.redact(warning))
		}
		for _, skipped := range result.Skipped {
			if !slices.ContainsFunc(result.Warnings, func(warning string) bool { return strings.Contains(warning, skipped.Reason) }) {
				warn(fmt.Sprintf("the resource %q is not rendered: %s", skipped.Name, j.redact(skipped.Reason)))
			}
		}
	}
	if err != nil {
		return nil, nil, errors.New(j.redact(err.Error()))
	}
	if len(result.Resources)+len(result.Skipped) == 0 {
		warn("the Composition renders no resources")
	}
	return result, plan, nil
}

// redact leaves out what a message quotes from the input, if the Composition may make a Secret of that.
// Messages end up in the logs of CI, where the output does not.
func (j *renderJob) redact(message string) string {
	if text, _ := j.source.MarshalJSON(); !redact.MentionsSecret(text) { // it came from JSON
		return message
	}
	return redact.CompositionFailure(message, redact.TextsOf(j.source.Object)...)
}

// compile puts the line of the first problem on the error.
func (j *renderJob) compile() (*render.Program, error) {
	program, err := render.Compile(j.composition.Name, &j.composition.Spec)
	if invalid, ok := errors.AsType[*render.InvalidError](err); ok {
		return nil, j.source.Errorf(invalid.Problems[0].Field, "%w", err)
	}
	return program, err
}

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
