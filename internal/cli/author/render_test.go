package author

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestRenderAClaimWithDefaults(t *testing.T) {
	out, warnings, err := execute(t, renderCommand(), read(t, "claim.yaml"), "-", "testdata/composition.yaml", "--xrd", "testdata/xrd.yaml")
	if err != nil || warnings != "" {
		t.Fatal(err, warnings)
	}
	if diff := cmp.Diff(read(t, "rendered.txt"), out); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestRenderFlagsAndFaults(t *testing.T) {
	plain := []string{"claim.yaml", "composition.yaml"}
	for name, c := range map[string]struct {
		file, old, replacement string
		args                   []string
		want                   string // in the output, the warnings or the error
		fails                  bool
	}{
		"a claim without its XRD":    {args: plain, want: "crossplane.io/claim-name: shop"},
		"JSON":                       {args: append(plain, "-o", "json"), want: `"kind": "List"`},
		"the whole composite":        {args: append(plain, "-x"), want: "claimRef:"},
		"context":                    {args: append(plain, "-c", "--context-values", `team={"a":1}`), want: "team:\n    a: 1"},
		"selection from a folder":    {args: []string{"claim.yaml", ".", "--xrd", "."}, want: "replicas: 2"},
		"a field that the XRD lacks": {"claim.yaml", "size:", "sise:", append(plain, "--xrd", "xrd.yaml"), "claim.yaml:8: spec.parameters.sise is not in the XRD", false},
		"another kind":               {"claim.yaml", "example.org/v1", "other.org/v1", plain, "is for XApp.example.org, not App.other.org", true},
		"two claims":                 {"claim.yaml", "spec:", "---\napiVersion: v1\nkind: B\nspec:", plain, "holds 2 resources", true},
		"an invalid Composition":     {"composition.yaml", "type: map", "type: mop", plain, `composition.yaml:26: Composition "apps": resource "deployment": spec.resources[0].patches[1].transforms[0].type`, true},
		"an invalid name":            {"claim.yaml", "name: shop", "name: Shöp", plain, `claim.yaml:4: the name "Shöp"`, true},
		"arguments swapped":          {args: []string{"composition.yaml", "claim.yaml"}, want: "claim.yaml holds no Composition", fails: true},
		"standard input twice":       {args: []string{"-", "-"}, want: "only one file", fails: true},
	} {
		t.Run(name, func(t *testing.T) {
			if c.file == "" {
				c.file = "claim.yaml"
			}
			edited(t, c.file, c.old, c.replacement)
			out, warnings, err := execute(t, renderCommand(), "", c.args...)
			if out += warnings; err != nil {
				out += err.Error()
			}
			if !strings.Contains(out, c.want) || (err != nil) != c.fails {
				t.Errorf("got %s\nerror %v; want %q, failure %v", out, err, c.want, c.fails)
			}
		})
	}
}

func TestRenderUsesAnEnvironmentAmongItsInputs(t *testing.T) {
	environment := func(name string) string {
		return "---\n{apiVersion: fleet.axle.dev/v1alpha1, kind: Environment, metadata: {name: " + name + "}, spec: " +
			"{spokes: {matchLabels: {for: " + name + "}}, placement: {}, values: {zone: " + name + "-a}, drift: {policy: Report}}}\n"
	}
	spoke := func(name string) string {
		return "---\n{apiVersion: kubernetes.crossplane.io/v1alpha1, kind: ProviderConfig, metadata: {name: " + name + ", labels: {for: dev}}}\n"
	}
	const plain, anywhere = "claim.yaml composition.yaml -x -e e.yaml", "{apiVersion: example.org/v1, kind: App, metadata: {name: shop}}"
	fleet := with("e.yaml", environment("dev")+spoke("eu")+spoke("us"))
	used := []string{"zone: dev-a", "  drift:\n    policy: Report", "providerConfigRef:\n    name: dev"}
	tryAll(t, renderCommand, map[string]use{
		"as an extra resource":  {with("e.yaml", environment("prod")+environment("dev")), plain, append(used, `"dev" stands for each`), false},
		"in a folder, twice":    {with("e.yaml", environment("dev")), "claim.yaml . --xrd . -x", used, false},
		"beside the claim":      {with("c.yaml", anywhere+"\n"+environment("dev")), "c.yaml composition.yaml -x", used, false},
		"chosen by namespace":   {map[string]string{"claim.yaml": anywhere, "e.yaml": environment("prod") + environment("dev")}, plain + " -n dev", used, false},
		"for another namespace": {with("e.yaml", environment("prod")), plain, []string{"no Environment among the inputs has the namespace dev"}, false},
		"the first spoke":       {fleet, plain, []string{"providerConfigRef:\n    name: eu", "--spoke gives that for us"}, false},
		"a chosen spoke":        {fleet, plain + " --spoke us", []string{"providerConfigRef:\n    name: us"}, false},
		"a wrong spoke":         {fleet, plain + " --spoke asia", []string{"not placed on asia, but on eu, us"}, true},
		"an empty file":         {with("e.yaml", ""), plain, []string{"e.yaml holds no resources"}, false},
	})
}

func TestAFailedRenderQuotesItsInputOnlyIfItMakesNoSecret(t *testing.T) {
	const xr = "---\n{apiVersion: example.com/v1, kind: XApp, metadata: {name: a}, spec: {password: Hunter2}}"
	const composition = `
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: app}
spec:
  compositeTypeRef: {apiVersion: example.com/v1, kind: XApp}
  mode: Pipeline
  pipeline:
  - step: render
    functionRef: {name: function-go-templating}
    input:
      apiVersion: gotemplating.fn.crossplane.io/v1beta1
      kind: GoTemplate
      source: Inline
      inline:
        template: |
          {{ fail (printf "the password %s is weak" (upper .observed.composite.resource.spec.password)) }}
          kind: `
	for kind, want := range map[string]string{"Secret": "the password (redacted) is weak", "ConfigMap": "the password HUNTER2 is weak"} {
		file := filepath.Join(t.TempDir(), "composition.yaml")
		if err := os.WriteFile(file, []byte(composition+kind), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, _, err := execute(t, renderCommand(), xr, "-", file); err == nil || !strings.Contains(err.Error(), `step "render"`) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", kind, err, want)
		}
	}
}
