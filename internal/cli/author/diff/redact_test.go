package diff_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/cli/author/diff"
)

const (
	claimFile  = "environments/dev/a.yaml"
	ofClaim    = ".observed.composite.resource.spec.password"
	ofFleet    = `(index .context "apiextensions.crossplane.io/environment").zone`
	aSecret    = `{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {password: {{ %s | quote }} } }`
	aConfigMap = `{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {%s } }`
)

// encodings are pipelines over a value, among them some that no search for the value would find.
var encodings = []string{"toString", "urlquery", "toJson", "b64enc", "b32enc", "sha256sum", "upper", `printf "me:%s" | b64enc | b64enc`, `replace "e" "3"`, "trunc 5"}

// copiesOf is the data of a ConfigMap with each encoding of a value.
func copiesOf(value string) string {
	var fields []string
	for i, encoding := range encodings {
		fields = append(fields, fmt.Sprintf("copy%d: {{ %s | %s | quote }}", i, value, encoding))
	}
	return strings.Join(fields, ", ")
}

// everyFormat compares in both directions, and returns all that is printed.
func everyFormat(t *testing.T, from, to repo) (forward *diff.Report, printed string) {
	t.Helper()
	for _, sides := range [][2]repo{{to, from}, {from, to}} {
		report, err := diff.Compare(t.Context(), sides[0].fs(), sides[1].fs(), diff.Options{})
		if err != nil {
			printed += err.Error() + "\n"
			continue
		}
		asJSON, err := json.Marshal(report)
		if err != nil {
			t.Fatal(err)
		}
		forward, printed = report, printed+report.Text(false)+report.Markdown()+string(asJSON)
	}
	return forward, printed
}

// hidesCopies checks that no copy in the ConfigMap c is shown on either side, and returns the report as text.
func hidesCopies(t *testing.T, from, to repo) string {
	t.Helper()
	report, printed := everyFormat(t, from, to)
	if report == nil || strings.Contains(strings.ToLower(printed), "plant") {
		t.Fatalf("got:\n%s", printed)
	}
	copies := 0
	for _, e := range report.Environments {
		for _, c := range e.Changes {
			for _, manifest := range []map[string]any{c.Before, c.After} {
				data, _ := manifest["data"].(map[string]any)
				for key, value := range data {
					if strings.HasPrefix(key, "copy") {
						copies++
						if !strings.HasPrefix(fmt.Sprint(value), "(hidden)") {
							t.Errorf("%s is shown as %v", key, value)
						}
					}
				}
			}
		}
	}
	if copies == 0 {
		t.Errorf("no copy is listed:\n%s", report.Text(false))
	}
	return report.Text(false)
}

func planted(t *testing.T, manifests ...string) repo {
	t.Helper()
	return templated(manifests...).edit(t, claimFile, "hunter2-old", `'Planted&"word'`)
}

func TestWhatATemplateMakesOfASecretIsHidden(t *testing.T) {
	const public = `size: {{ .observed.composite.resource.spec.size }}-{{ ` + ofFleet + ` }}, `
	for name, c := range map[string]struct{ inSecret, copied string }{
		"a claim's field":              {ofClaim, ofClaim},
		"the Secret has only its hash": {ofClaim + " | sha1sum", ofClaim},
		"the Secret has a part":        {ofClaim + " | trunc 3", ofClaim},
	} {
		t.Run(name, func(t *testing.T) {
			base := planted(t, fmt.Sprintf(aSecret, c.inSecret), fmt.Sprintf(aConfigMap, public+copiesOf(c.copied)))
			says(t, hidesCopies(t, base.with(claimFile, ""), base), "+   size: small-a")
			next := base.edit(t, claimFile, "word'", "other'").edit(t, "apis/fleet.yaml", "zone: a", "zone: b")
			says(t, hidesCopies(t, base, next), "copy1: (hidden) (changed)", "-   size: small-a", "+   size: small-b")
		})
	}
}

func TestASecretThatATemplateSpellsOutIsHidden(t *testing.T) {
	const literal = `"Planted&word"`
	whole := strings.Replace(copiesOf(literal), "trunc 5", "sha1sum", 1)
	for _, inSecret := range []string{literal, `printf "pg://me:%s@db" (urlquery ` + literal + `)`} {
		base := templated(fmt.Sprintf(aSecret, inSecret), fmt.Sprintf(aConfigMap, "v: one, "+whole))
		says(t, hidesCopies(t, base.with(claimFile, ""), base), "+   v: one")
	}
}

func TestAnInputIsSecretInEveryRenderAndOnBothSides(t *testing.T) {
	t.Run("the change adds the Secret", func(t *testing.T) {
		before := planted(t, fmt.Sprintf(aConfigMap, copiesOf(ofClaim)))
		after := planted(t, fmt.Sprintf(aConfigMap, copiesOf(ofClaim)), fmt.Sprintf(aSecret, ofClaim)).edit(t, claimFile, "word'", "other'")
		hidesCopies(t, before, after)
	})
	t.Run("another claim makes the Secret", func(t *testing.T) {
		either := `{{ if eq .observed.composite.resource.spec.password "maker" }}` + fmt.Sprintf(aSecret, ofFleet) + `{{ else }}` + fmt.Sprintf(aConfigMap, copiesOf(ofFleet)) + `{{ end }}`
		base := templated(either).edit(t, "apis/fleet.yaml", "zone: a", "zone: Planted").
			with("environments/dev/b.yaml", "{apiVersion: example.com/v1, kind: Outer, metadata: {name: b}, spec: {password: maker}}")
		hidesCopies(t, base.with(claimFile, ""), base)
	})
	t.Run("another folder has the claim without the field", func(t *testing.T) {
		value := ofClaim + ` | default ""`
		base := planted(t, fmt.Sprintf(aSecret, value+" | sha1sum"), fmt.Sprintf(aConfigMap, copiesOf(value))).
			with("environments/prod/a.yaml", "{apiVersion: example.com/v1, kind: Outer, metadata: {name: a}, spec: {}}")
		hidesCopies(t, base.with(claimFile, ""), base)
	})
	t.Run("a Secret in a folder has the value", func(t *testing.T) {
		base := planted(t, fmt.Sprintf(aConfigMap, copiesOf(ofClaim))).
			with("environments/dev/s.yaml", `{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: 'Planted&"word'}}`)
		hidesCopies(t, base.with(claimFile, ""), base)
	})
}

func TestWhatARenderReadsFromASecretIsHidden(t *testing.T) {
	const read = `(dig "s" "items" (list (dict "resource" (dict "data" (dict "a" "")))) (.extraResources | default dict) | first).resource.data.a | b64dec`
	base := templated(fmt.Sprintf(aConfigMap, "v: one, "+copiesOf(read))).
		with("environments/dev/s.yaml", `{apiVersion: v1, kind: Secret, metadata: {name: s, labels: {a: b}}, data: {a: UGxhbnQ=}}`)
	base["apis/apis.yaml"] += "          ---\n          {apiVersion: meta.gotemplating.fn.crossplane.io/v1alpha1, kind: ExtraResources, requirements: {s: {apiVersion: v1, kind: Secret, matchLabels: {a: b} } } }\n"
	says(t, hidesCopies(t, base.with(claimFile, ""), base), "+   v: one")
}

func TestConnectionDetailsAreASecret(t *testing.T) {
	base := planted(t, fmt.Sprintf(aConfigMap, "v: one, "+copiesOf(ofClaim)))
	base["apis/apis.yaml"] += "          ---\n          {apiVersion: meta.gotemplating.fn.crossplane.io/v1alpha1, kind: CompositeConnectionDetails, data: {a: {{ " + ofClaim + " | b64enc }} } }\n"
	says(t, hidesCopies(t, base.with(claimFile, ""), base), "+   v: one")
}

func TestARenderThatCannotBeTracedIsWithheld(t *testing.T) {
	for name, secret := range map[string]string{
		"a salted Secret":              fmt.Sprintf(aSecret, "print (randAlpha 9) "+ofClaim),
		"it takes no other value":      fmt.Sprintf(aSecret, ofClaim) + `{{ if not (hasPrefix "Pl" ` + ofClaim + `) }}{{ fail "no" }}{{ end }}`,
		"it waits for a live resource": `{{ if .observed.resources }}` + fmt.Sprintf(aSecret, ofClaim) + `{{ else }}{apiVersion: v1, kind: Pod, metadata: {name: p} }{{ end }}`,
	} {
		t.Run(name, func(t *testing.T) {
			base := planted(t, secret, fmt.Sprintf(aConfigMap, "v: one, "+copiesOf(ofClaim)))
			says(t, hidesCopies(t, base.with(claimFile, ""), base), "+   v: (hidden)", "+ kind: ConfigMap", "+   name: c")
		})
	}
}

func TestKeysAndLinesThatCarryASecretAreHidden(t *testing.T) {
	base := planted(t, fmt.Sprintf(aSecret, ofClaim), fmt.Sprintf(aConfigMap,
		` {{ `+ofClaim+` | trunc 5 }}: a, file: {{ printf "level = info \n token = %s" (`+ofClaim+` | sha1sum) | quote }}`))
	report, printed := everyFormat(t, base, base.edit(t, "apis/apis.yaml", "level = info", "level = debug"))
	says(t, report.Text(false), "(hidden) 1:", "level = debug")
	if strings.Contains(printed, "Plant") || strings.Contains(printed, "token") {
		t.Errorf("a secret is in:\n%s", printed)
	}
}

func TestAFailedRenderQuotesNoSecret(t *testing.T) {
	good := planted(t, fmt.Sprintf(aSecret, ofClaim))
	for broken, want := range map[string]string{
		`{{ fail (printf "the password %s is weak" (` + ofClaim + ` | replace "w" "v")) }}`: "the password (redacted) is weak",
		`{{ ` + ofClaim + ` | mustFromJson }}`:                                              "error calling mustFromJson",
		`{{ mustToDate "2006" ` + ofClaim + ` }}`:                                           "error calling mustToDate",
		`*{{ ` + ofClaim + ` | trunc 7 }} `:                                                 "the template's output:",
	} {
		_, printed := everyFormat(t, good, planted(t, fmt.Sprintf(aSecret, ofClaim), broken))
		if says(t, printed, claimFile+":1", "warning: before the change", want); strings.Contains(printed, "Plant") {
			t.Errorf("a secret is in:\n%s", printed)
		}
	}
}

func TestAChoiceAmongListedValuesDoesNotStopTheTrace(t *testing.T) {
	base := platform(`  resources:
  - name: s
    base: {apiVersion: v1, kind: Secret, metadata: {name: s, namespace: dev}}
    patches: [{fromFieldPath: spec.password, toFieldPath: stringData.a}]
  - name: c
    base: {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: dev}}
    patches:
    - {fromFieldPath: spec.size, toFieldPath: data.cpu, transforms: [{type: map, map: {small: 250m, large: 4000m}}]}
    - {fromFieldPath: spec.password, toFieldPath: data.copy, transforms: [{type: string, string: {type: Convert, convert: ToSha256}}]}
`).edit(t, "apis/apis.yaml", "patches: [{fromFieldPath: spec.password}]", "patches: [{fromFieldPath: spec.password}, {fromFieldPath: spec.size}]")
	next := base.edit(t, claimFile, "spec: {", "spec: {size: large, ")
	says(t, hidesCopies(t, base, next), "-   cpu: 250m", "+   cpu: 4000m")
}

func TestASecretHidesNothingThatIsNotItsOwn(t *testing.T) {
	configMap := "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {v: %s, port: '5432', list: [{name: a, on: true}]}}"
	report, _ := everyFormat(t, repo{}, repo{
		"environments/dev/c.yaml": fmt.Sprintf(configMap, "one"), "environments/prod/c.yaml": fmt.Sprintf(configMap, "two"),
		"environments/dev/s.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {port: '5432'}}",
	})
	text := report.Text(false)
	if says(t, text, "v: one", "v: two"); strings.Count(text, "(hidden)") != 1 {
		t.Errorf("more than the Secret's value is hidden:\n%s", text)
	}
}

// BenchmarkDiffOfClaimsWithSecrets changes a Composition under 200 claims.
func BenchmarkDiffOfClaimsWithSecrets(b *testing.B) {
	for name, kind := range map[string]string{"with": "Secret", "without": "ConfigMap"} {
		from := templated(strings.Replace(fmt.Sprintf(aSecret, ofClaim), "Secret", kind, 1), fmt.Sprintf(aConfigMap, "v: one, "+copiesOf(ofClaim)))
		for i := range 199 {
			from[fmt.Sprintf("environments/dev/%d.yaml", i)] = fmt.Sprintf("{apiVersion: example.com/v1, kind: Outer, metadata: {name: a%d}, spec: {password: hunter2-%[1]d}}", i)
		}
		to := from.with("apis/apis.yaml", strings.Replace(from["apis/apis.yaml"], "v: one", "v: two", 1))
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := diff.Compare(b.Context(), from.fs(), to.fs(), diff.Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
