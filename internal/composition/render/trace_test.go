package render

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	fnv1 "github.com/crossplane/function-sdk-go/proto/v1"
	"google.golang.org/protobuf/types/known/structpb"

	fields "github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
)

const (
	password = "Xq7&planted/zw"
	// readPassword sets $p to the password of handed.
	readPassword = `{{ $p := .observed.resources.db.connectionDetails.password | b64dec }}`
	leftOut      = "of the composite was left out, as it may hold a secret value; publish such a value as a connection detail"
)

// handed is an input with a secret that a render may or may not read.
func handed(t *testing.T) Input {
	db := existing(t, "db", `status: {host: db.example.org}`)
	db.ConnectionDetails = map[string][]byte{"password": []byte(password), "host": []byte("db.example.org"), "json": []byte(`{"key": "inner-secret"}`)}
	return Input{Composite: composite(t, "size: huge"), Observed: []Observed{db}}
}

func statusOf(status string) string {
	return "---\napiVersion: example.org/v1\nkind: XApp\nstatus: " + status + "\n"
}

func TestARenderIsWithheldIfItsResourcesDependOnASecret(t *testing.T) {
	for template, want := range map[string]fields.Patterns{
		widget(`{a: 1}`): nil,
		widget(`{a: {{ randAlphaNum 20 | quote }} }`):                                                           nil,
		widget(`{a: {{ now | unixEpoch | quote }} }`):                                                           nil,
		widget(`{a: 1, b: {{ $p | quote }} }`):                                                                  {{"spec", "b"}},
		widget(`{b: [x, {{ sha256sum $p | quote }}]}`):                                                          {{"spec", "b", "1"}},
		widget(`{b: {{ trunc 1 $p | quote }} }`):                                                                {{"spec", "b"}},
		widget(`{ {{ b64enc $p | quote }}: x}`):                                                                 {{"spec", base64.StdEncoding.EncodeToString([]byte(password))}},
		widget(`{b: {{ print (randAlpha 9) (upper $p) (randAlpha 9) | quote }} }`):                              {{"spec", "b"}},
		widget(`{a: x, b: {{ (.observed.resources.db.connectionDetails.json | b64dec | mustFromJson).key }} }`): {{"spec", "b"}},
		widget(`{a: 1}`) + "---\n{apiVersion: meta.gotemplating.fn.crossplane.io/v1alpha1, kind: CompositeConnectionDetails, data: {p: {{ b64enc $p }} }}": nil,
	} {
		result := mustRender(t, pipeline(templateStep("a", readPassword+template)), handed(t))
		same(t, []any{template, result.Withheld, result.Resources[0].Secret}, []any{template, want != nil, want})
	}
}

func TestARenderThatAsksForASecretOrComesFromOneIsWithheld(t *testing.T) {
	secret := StaticResources{object(t, `{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: ns}, data: {token: eHl6}}`)}
	plain := templateStep("a", widget("1"))
	for _, step := range []string{
		`{credentials: [{name: c, source: Secret, secretRef: {name: s, namespace: ns}}], ` + plain[1:],
		`{requirements: {requiredResources: [{requirementName: r, apiVersion: v1, kind: Secret, namespace: ns, name: s}]}, ` + plain[1:],
	} {
		same(t, mustRender(t, pipeline(step), Input{Composite: composite(t, ""), Lookup: secret, Secrets: secret}).Withheld, true)
	}

	nested := composite(t, "password: hunter2, size: small")
	nested.SetAnnotations(map[string]string{keys.AnnotationWithheld: `[["spec","password"]]`})
	for mode, spec := range modes {
		result := mustRender(t, spec(`{name: w, `+base+`, patches: [{fromFieldPath: spec.password}, {fromFieldPath: spec.size}]}`), Input{Composite: nested})
		same(t, []any{mode, result.Withheld, result.Resources[0].Secret}, []any{mode, true, fields.Patterns{{"spec", "password"}}})
	}
	_, err := mustCompile(t, pipeline(patchStep(`{name: w, `+base+`, patches: [{fromFieldPath: spec.password, transforms: [{type: map, map: {a: b}}]}]}`))).
		Render(t.Context(), Input{Composite: nested})
	failsWith(t, err, `resource "w": patches[0]: transforms[0] of spec.password: the map has no such key`)
}

func TestAFailureShowsWhereAndWhatKindButNoSecret(t *testing.T) {
	for template, want := range map[string]string{
		`{{ fail (upper $p) }}`:                                                    `step "a": template: manifests:1:73: error calling fail: (redacted)`,
		`{{ if contains "&" $p }}{{ fail $p }}{{ end }}`:                           `step "a": template: manifests:1:97: error calling fail: (redacted)`,
		`{{ mustRegexMatch (print $p "(") "" }}`:                                   `error calling mustRegexMatch: (redacted)`,
		"\napiVersion: v1\nkind: {{ b64enc $p }}":                                  `step "a": the template's output:2: the document is refused: (redacted)`,
		`{{ fail (print .observed.composite.resource.spec.size " is too much") }}`: `error calling fail: huge is too much`,
	} {
		_, err := mustCompile(t, pipeline(templateStep("a", readPassword+template))).Render(t.Context(), handed(t))
		if err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("%s gave %v, want it to end in %s", template, err, want)
		}
	}
}

func TestInvalidOutputIsNotQuoted(t *testing.T) {
	_, err := mustCompile(t, pipeline(templateStep("a", readPassword+`a: *{{ printf "%x" $p }}`))).Render(t.Context(), handed(t))
	failsWith(t, err, `step "a": the template's output`, "YAML")
	same(t, strings.Contains(fmt.Sprint(err), fmt.Sprintf("%x", password)), false)
}

func TestOnlyWhatDependsOnASecretIsKeptFromTheComposite(t *testing.T) {
	template := readPassword + statusOf(`{host: {{ .observed.resources.db.resource.status.host }}, id: {{ uuidv4 }}, url: {{ urlquery $p | quote }},
  list: [a, {{ quote $p }}], by: { {{ b64enc $p | quote }}: 1, name: 2}}`) + `---
apiVersion: meta.gotemplating.fn.crossplane.io/v1alpha1
kind: ClaimConditions
conditions:
- {type: Plain, status: "True", reason: Fine, message: all is well}
- {type: Quoting, status: "True", reason: {{ sha1sum $p }}, message: {{ upper $p | quote }} }
- {type: {{ sha1sum $p }}, status: "True"}`
	p, in := mustCompile(t, pipeline(templateStep("a", template))), handed(t)
	result := mustRender(t, pipeline(templateStep("a", template)), in)
	plan, err := p.Finish(in, result)
	if err != nil {
		t.Fatal(err)
	}
	same(t, plan.Status, parse(t, fmt.Sprintf(`{host: db.example.org, id: %q, by: {name: 2}}`, fields.Text(result.Composite, "status", "id"))))
	same(t, result.Conditions, []Condition{
		{Type: "Plain", Status: "True", Reason: "Fine", Message: "all is well"}, {Type: "Quoting", Status: "True", Reason: "Redacted", Message: "(redacted)"},
	})
	const prefix = `Composition "apps": status.`
	same(t, result.Warnings, []string{prefix + "by.(redacted) " + leftOut, prefix + "list " + leftOut, prefix + "url " + leftOut})
}

func TestASecretStillPassesThroughTheCompositeToAnotherResource(t *testing.T) {
	source := existing(t, "source", `spec: {secretValues: Mirror, forProvider: {manifest: {apiVersion: v1, kind: Secret}}},
status: {atProvider: {manifest: {metadata: {uid: u7}, data: {password: aHVudGVyMg==}}}}`)
	for mode, spec := range modes {
		plan := mustPlan(t, spec(`{name: w, `+base+`, patches: [{fromFieldPath: status.password, toFieldPath: spec.password}]},
{name: source, `+base+`, patches: [
  {type: ToCompositeFieldPath, fromFieldPath: status.atProvider.manifest.data.password, toFieldPath: status.password},
  {type: ToCompositeFieldPath, fromFieldPath: status.atProvider.manifest.data.password, toFieldPath: metadata.labels.password},
  {type: ToCompositeFieldPath, fromFieldPath: status.atProvider.manifest.metadata.uid, toFieldPath: status.id}]}`),
			Input{Composite: composite(t, ""), Observed: []Observed{source}})
		w := plan.Resources[0]
		same(t, []any{mode, w.Object.Object["spec"], w.Secret, plan.Status, len(plan.Labels)},
			[]any{mode, parse(t, "password: aHVudGVyMg=="), fields.Patterns{{"spec", "password"}}, parse(t, "id: u7"), 0})
	}
}

func TestAnOutsideFunctionIsNotCalledWithOtherSecrets(t *testing.T) {
	in := handed(t)
	in.Functions = functionFunc(func(req *fnv1.RunFunctionRequest) (*fnv1.RunFunctionResponse, error) {
		given := req.GetObserved().GetResources()["db"].GetConnectionDetails()["password"]
		same(t, string(given), password)
		written, err := structpb.NewStruct(map[string]any{"status": map[string]any{
			"url": "https://db.example.org", "phase": "Provisioning", "ready": 3,
			"hex": fmt.Sprintf("%x", given), "part": "Planted", "spelt": strings.Join(strings.Split(string(given), ""), " "),
		}})
		return &fnv1.RunFunctionResponse{Desired: &fnv1.State{Composite: &fnv1.Resource{Resource: written}}}, err
	})
	const spec = `pipeline: [{step: own, functionRef: {name: mine}, input: {scheme: https}}]`
	same(t, mustRender(t, spec, in).Withheld, true)
	same(t, mustPlan(t, spec, in).Status, parse(t, `{url: "https://db.example.org", phase: Provisioning, ready: 3}`))
}

func TestReadsMirror(t *testing.T) {
	for spec, want := range map[string]bool{
		legacy(`{` + base + `, patches: [{type: ToCompositeFieldPath, fromFieldPath: status.atProvider.arn}]}`):                 false,
		legacy(`{` + base + `, readinessChecks: [{type: NonEmpty, fieldPath: status.atProvider.manifest.status.phase}]}`):       true,
		legacy(`{` + base + `, patches: [{type: ToCompositeFieldPath, fromFieldPath: status, toFieldPath: status.all}]}`):       true,
		pipeline(templateStep("a", `{{ .observed.resources.db.resource.status | toYaml }}`)):                                    true,
		pipeline(templateStep("a", `{{ (getComposedResource . "db").status | toYaml }}`)):                                       true,
		pipeline(templateStep("a", `{{ .observed.composite.resource.status | toYaml }}`)):                                       false,
		pipeline(templateStep("a", `{{ dig "status" "atProvider" "manifest" 1 . }}`)):                                           true,
		pipeline(templateStep("a", widget("1"))):                                                                                false,
		pipeline(`{step: a, functionRef: {name: function-go-templating}, input: {source: Environment, environment: {key: k}}}`): true,
		pipeline(`{step: a, functionRef: {name: function-auto-ready}, input: {celHealthCheckCustomizationFrom: rules}}`):        true,
		pipeline(`{step: a, functionRef: {name: function-auto-ready}}`):                                                         false,
		pipeline(`{step: own, functionRef: {name: mine}}`):                                                                      true,
	} {
		same(t, []any{spec, mustCompile(t, spec).ReadsMirror()}, []any{spec, want})
	}
}
