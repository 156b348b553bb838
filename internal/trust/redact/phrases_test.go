package redact

import (
	"errors"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	validation "k8s.io/apimachinery/pkg/util/validation/field"
)

func TestKustomizesErrorsKeepTheirOwnWords(t *testing.T) {
	for message, want := range map[string]string{
		"a new message about Hunter2": "(redacted)",
		"loading KV pairs: env source files: [db.env]: line [72 117 110 255] has invalid utf8 bytes : Hun":   "loading KV pairs: env source files: (redacted) has invalid utf8 bytes (redacted)",
		`no resource matches strategic merge patch "Secret.v1.[noGrp]/db.[noNs]": {"a":"Hunter2"}`:           `no resource matches strategic merge patch "Secret.v1.[noGrp]/db.[noNs]": (redacted)`,
		"recursed accumulation of path 'base': options.index 3 is out of bounds for value SHVudGVyMg==":      "recursed accumulation of path 'base': options.index 3 is out of bounds (redacted)",
		"trouble configuring builtin PatchTransformer with config: `\npatch: Hunter2\n`: missing kind in :!": "trouble configuring builtin PatchTransformer (redacted) missing kind (redacted)",
	} {
		if got := Kustomize(message); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	if got := Kustomize(strings.Repeat("missing kind ", 1000)); len(got) > maxExcerptBytes+len(Placeholder)+2 {
		t.Errorf("the excerpt has %d bytes", len(got))
	}
}

func TestHelmsErrorsKeepTheWordsOfHelmAndOfTheTemplates(t *testing.T) {
	const template = "{{ required \"give a size\" .Values.size }} {{ fail (printf \"the password %q is weak\" .Values.p) }} {{ printf `check %s` .Values.p | fail }} {{ $p := \"Hunter2 too\" }} {{ nope }}"
	for message, want := range map[string]string{
		"execution error at (app/templates/a.yaml:1:3): give a size":                    "execution error at (app/templates/a.yaml:1:3): give a size",
		`execution error at (app/templates/a.yaml:1:3): the password "Hunter2" is weak`: "execution error at (app/templates/a.yaml:1:3): the password (redacted) is weak",
		"execution error at (app/templates/a.yaml:1:3): Hunter2 too":                    "execution error at (app/templates/a.yaml:1:3): (redacted)",
		`parse error at (app/templates/a.yaml:1): function "nope" not defined`:          `parse error at (app/templates/a.yaml:1): function "nope" not defined`,
		`cannot parse template "{{Hunter3}}": function "Hunter3" not defined`:           "cannot parse template (redacted)",
		"- at '/db/password': 'Hunter2' does not match pattern '^x'":                    "- at '/db/password': (redacted) does not match pattern (redacted)",
	} {
		if got := Helm(message, template); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestARefusedWriteNamesFieldsAndNoValues(t *testing.T) {
	invalid := func(faults ...*validation.Error) error {
		return apierrors.NewInvalid(schema.GroupKind{Kind: "A"}, "a", faults)
	}
	data := validation.NewPath("data")
	for _, c := range []struct {
		kind string
		err  error
		want string
	}{
		{"Secret", invalid(validation.Required(data.Key("tls.key"), ""), validation.Invalid(data.Key("Hunter 2"), "Hunter 2", "no")), "data[tls.key]: Required value; data[(redacted)]: Invalid value: (redacted)"},
		{"Secret", apierrors.NewBadRequest(".Hunter2: field not declared in schema"), "Bad Request: (redacted) field not declared in schema"},
		{"App", apierrors.NewBadRequest(`.spec.env[name="Hunter2"].valu: field not declared in schema`), ".spec.env[*].valu: field not declared in schema"},
		{"App", apierrors.NewBadRequest(`admission webhook "a.example.com" denied the request: Hunter2`), `"a.example.com" denied the request: (redacted)`},
		{"Pod", invalid(validation.Invalid(validation.NewPath("metadata", "labels"), "Hunter2", "not Hunter2")), "metadata.labels: Invalid value: (redacted)"},
		{"Pod", apierrors.NewBadRequest(`pods "p" is forbidden: User "u" cannot patch resource "pods" in API group ""`), `cannot patch resource "pods" in API group ""`},
		{"Pod", apierrors.NewBadRequest(`failed to create typed patch object (n/p; /v1, Kind=Pod): .spec.env[name="a]Hunter2"].value: expected string, got &value.valueUnstructured{Value:7}`),
			".spec.env[*].value: expected string (redacted)"},
		{"Pod", apierrors.NewBadRequest("Hunter2"), "Bad Request: (redacted)"},
		{"App", errors.New("connection refused"), "connection refused"},
	} {
		if got := Refusal(c.kind, c.err); !strings.HasSuffix(got.Error(), c.want) || strings.Contains(got.Error(), "Hunter") || !errors.Is(got, c.err) {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

func TestASchemasComplaintLosesTheValue(t *testing.T) {
	at := validation.NewPath("a")
	for fault, want := range map[*validation.Error]string{
		validation.Invalid(at, "Hunter2", "a in body should match '^x'"):             "Invalid value: a in body should match '^x'",
		validation.Invalid(at, "Hunter2", `a must be of type date: "Hunter2"`):       "Invalid value: (redacted) must be of type date: (redacted)",
		validation.Invalid(at, map[string]any{"b": "Hunter2"}, "Hunter2 is weak"):    "Invalid value: (redacted)",
		validation.TypeInvalid(at, "integer", `a must be of type string: "integer"`): `Invalid value: a must be of type string: "integer"`,
	} {
		if got := FieldFault(fault); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
