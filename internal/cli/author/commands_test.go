package author

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
)

func execute(t *testing.T, cmd *cobra.Command, stdin string, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	var out, errOut bytes.Buffer
	cmd.SetArgs(args)
	cmd.SetIn(strings.NewReader(stdin))
	cmd.SetOut(&out)
	cmd.SetErr(&errOut)
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	err = cmd.ExecuteContext(t.Context())
	return out.String(), errOut.String(), err
}

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// edited copies the fixtures to a new folder, with one replacement in one file, and moves there.
func edited(t *testing.T, file, old, replacement string) {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	text := read(t, file)
	if !strings.Contains(text, old) {
		t.Fatalf("%s has no %q", file, old)
	}
	if err := os.WriteFile(filepath.Join(dir, file), []byte(strings.Replace(text, old, replacement, 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
}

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

func TestValidateNamesFileLineAndField(t *testing.T) {
	for name, c := range map[string]struct {
		file, old, replacement, want string
		fails                        bool
	}{
		"clean":         {"claim.yaml", "", "", "Checked 3 resources: 0 errors, 0 warnings.", false},
		"enum":          {"claim.yaml", "small", "huge", `claim.yaml:8: error: App shop: spec.parameters.size: Unsupported value: "huge"`, true},
		"CEL":           {"claim.yaml", "size: small", "size: small\n    replicas: 9", "claim.yaml:7: error: App shop: spec.parameters: Invalid value: a small app has at most 3 replicas", true},
		"unknown field": {"claim.yaml", "size:", "sise:", "claim.yaml:8: error: App shop: spec.parameters.sise: unknown field; the nearest is spec.parameters.size", true},
		"version":       {"claim.yaml", "org/v1", "org/v2", "claim.yaml:1: error: App shop: apiVersion: apps.example.org does not serve the version v2", true},
		"name":          {"claim.yaml", "name: shop", "name: Shop", "claim.yaml:4: error: App Shop: metadata.name", true},
		"misspelt kind": {"claim.yaml", "kind: App", "kind: Apq", "claim.yaml:2: warning: Apq shop: kind: nothing here defines Apq.example.org, but there is App.example.org", false},
		"no kind":       {"claim.yaml", "kind: App\n", "", "claim.yaml:1: error: not a Kubernetes resource: it has no kind", true},
		"syntax":        {"claim.yaml", "  name: shop", "\tname: shop", "claim.yaml:4: error: invalid YAML", true},
		"broken rule":   {"xrd.yaml", "self.replicas", "self.copies", "xrd.yaml:22: error: CompositeResourceDefinition xapps.example.org: spec.versions[0].schema.openAPIV3Schema.properties[spec].properties[parameters].x-kubernetes-validations[0].rule", true},
		"XRD's name":    {"xrd.yaml", "name: xapps.", "name: apps.", "xrd.yaml:4: error: CompositeResourceDefinition apps.example.org: metadata.name", true},
		"misspelt path": {"composition.yaml", "spec.parameters.size", "spec.paramters.size", "composition.yaml:23: warning: Composition apps: spec.resources[0].patches[1].fromFieldPath: spec.paramters.size is not in the XRD; the nearest is spec.parameters.size", false},
		"wrong level":   {"composition.yaml", "spec.parameters.replicas", "spec.replicas", "the nearest is spec.parameters.replicas", false},
		"patch":         {"composition.yaml", "type: map", "type: math", `composition.yaml:26: error: Composition apps: spec.resources[0].patches[1].transforms[0].math: is required (in resource "deployment")`, true},
		"claim's kind":  {"composition.yaml", "kind: XApp", "kind: App", "composition.yaml:8: error: Composition apps: spec.compositeTypeRef.kind: App is not a composite", true},
	} {
		t.Run(name, func(t *testing.T) {
			edited(t, c.file, c.old, c.replacement)
			out, _, err := execute(t, validateCommand(), "", ".")
			if !strings.Contains(out, c.want) || (err != nil) != c.fails {
				t.Errorf("got %serror %v; want %q, failure %v", out, err, c.want, c.fails)
			}
			if _, _, err := execute(t, validateCommand(), "", ".", "--strict"); (err == nil) != (name == "clean") {
				t.Errorf("with --strict: %v", err)
			}
		})
	}
}

func TestValidateBuildsKustomizations(t *testing.T) {
	edited(t, "claim.yaml", "", "")
	patch := "resources: [claim.yaml]\npatches:\n- target: {kind: App}\n  patch: '- {op: replace, path: /spec/parameters/size, value: huge}'\n"
	for _, err := range []error{os.Mkdir("dev", 0o700), os.Rename("claim.yaml", "dev/claim.yaml"), os.WriteFile("dev/kustomization.yaml", []byte(patch), 0o600)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	out, _, err := execute(t, validateCommand(), "", ".")
	if err == nil || !strings.HasPrefix(out, "dev") || !strings.Contains(out, `Unsupported value: "huge"`) {
		t.Errorf("got %s%v", out, err)
	}
}
