package render

import "testing"

// document is a template's document for a Widget. ready is the value of its annotation, or empty for none.
func document(name, ready, spec string) string {
	text := "---\napiVersion: example.org/v1\nkind: Widget\nmetadata:\n  annotations:\n    gotemplating.fn.crossplane.io/composition-resource-name: " + name + "\n"
	if ready != "" {
		text += "    gotemplating.fn.crossplane.io/ready: '" + ready + "'\n"
	}
	return text + "spec: " + spec + "\n"
}

const autoReadyStep = `{step: ready, functionRef: {name: function-auto-ready}}`

func TestWhatTemplatesPrint(t *testing.T) {
	in := Input{Composite: composite(t, `count: 4, big: 31000000, ratio: 0.25, release: "2.30", answer: "off", title: " My Shop ", tags: {b: 2, a: 1}, raw: "l: [p, q]"`)}
	const prelude = `{{ $s := .observed.composite.resource.spec }}{{ define "id" }}{{ .count }}x{{ end }}`
	for _, c := range []struct{ name, text, want string }{
		{"whole numbers are integers", `{{ printf "%d-%s-%s" $s.count (kindOf $s.count) (kindOf $s.ratio) }}`, `4-int64-float64`},
		{"a large number has no exponent", `"{{ $s.big }}"`, `"31000000"`},
		{"numbers compare and multiply", `[{{ gt $s.count 3 }}, {{ mul $s.count 256 }}, {{ $s.ratio }}]`, `[true, 1024, 0.25]`},
		{"text without quotes is read as YAML 1.1", `[{{ $s.release }}, {{ $s.answer }}]`, `[2.3, false]`},
		{"a missing field", `{{ $s.absent }}`, `<no value>`},
		{"below a missing field", `{{ $s.absent.below }}`, `<no value>`},
		{"a missing field in quote", `{{ $s.absent | quote }}`, `null`},
		{"a missing field with a default", `[{{ $s.absent | default "d" }}, {{ dig "absent" "below" "e" $s }}]`, `[d, e]`},
		{"a choice", `[{{ ternary "a" "b" (hasKey $s "title") }}, {{ if $s.absent }}c{{ else }}d{{ end }}]`, `[a, d]`},
		{"edited text", `{{ $s.title | trim | lower | replace " " "-" }}.{{ regexReplaceAll "[0-9]+" $s.release "v" }}`, `my-shop.v.v`},
		{"encoded text", `[{{ b64enc "abc" }}, {{ sha256sum "abc" | trunc 6 }}]`, `[YWJj, ba7816]`},
		{"a nested block", `{{- toYaml $s.tags | nindent 2 }}`, `{a: 1, b: 2}`},
		{"JSON", `{{ merge (dict "a" 0.5) $s.tags | toJson }}`, `{a: 0.5, b: 2}`},
		{"parsed YAML", `{{ (fromYaml $s.raw).l | join "+" }}`, `p+q`},
		{"a map in the order of its keys", `[{{ range $k, $v := $s.tags }}{{ $k }}={{ $v }},{{ end }}]`, `[a=1, b=2]`},
		{"named templates", `[{{ template "id" $s }}, {{ include "id" $s | upper }}]`, `[4x, 4X]`},
	} {
		t.Run(c.name, func(t *testing.T) {
			same(t, field(mustRender(t, pipeline(templateStep("a", prelude+widget(c.text))), in), "spec"), parse(t, c.want))
		})
	}
}

func TestATemplateMakesAResourceForEachItem(t *testing.T) {
	text := "{{ $s := .observed.composite.resource.spec }}{{ range $i, $zone := $s.zones }}{{ if not $zone.skip }}\n" +
		document("{{ $zone.name }}", "", "{{ $i }}") + "{{ end }}{{ end }}{{ range until (int $s.copies) }}\n" + document("copy-{{ . }}", "", "{{ add1 . }}") + "{{ end }}"
	result := mustRender(t, pipeline(templateStep("a", text)), Input{Composite: composite(t, "zones: [{name: eu}, {name: us, skip: true}, {name: ap}], copies: 2")})
	same(t, specsOf(result), parse(t, `{eu: 0, ap: 2, copy-0: 1, copy-1: 2}`))
	same(t, field(result, "metadata"), parse(t, `annotations: {}`))
}

func TestATemplateCanWaitForAnotherResourceAndOverrideReadiness(t *testing.T) {
	const up = `status: {host: h, conditions: [{type: Ready, status: "True"}]}`
	text := document("db", "", "1") + document("forced", "True", "2") + document("held", "False", "3") +
		"{{ if eq (getResourceCondition \"Ready\" .observed.resources.db).Status \"True\" }}\n" +
		document("app", "", `{{ (getComposedResource . "db").status.host }}`) + "{{ end }}"
	spec := pipeline(templateStep("a", text), autoReadyStep)

	first := mustRender(t, spec, Input{Composite: composite(t, "")})
	same(t, []any{specsOf(first), readyOf(first)}, []any{parse(t, `{db: 1, forced: 2, held: 3}`), []string{"forced"}})
	later := mustRender(t, spec, Input{Composite: composite(t, ""), Observed: []Observed{existing(t, "db", up), existing(t, "held", up)}})
	same(t, []any{specsOf(later), readyOf(later)}, []any{parse(t, `{db: 1, forced: 2, held: 3, app: h}`), []string{"db", "forced"}})
}

func TestLaterStepsKeepPatchReplaceAndReadEarlierResources(t *testing.T) {
	const fields = `{a: template, b: template}`
	result := mustRender(t, pipeline(
		templateStep("first", document("kept", "True", fields)+document("patched", "True", fields)+document("replaced", "", fields)),
		patchStep(`{name: patched, patches: [{fromFieldPath: spec.a}]}, `+widgetWith("replaced", `{}`, `{fromFieldPath: spec.a}`)),
		templateStep("last", document("report", "", `[{{ keys .desired.resources | join "+" }}, {{ .desired.resources.patched.resource.spec.a }}]`)),
	), Input{Composite: composite(t, "a: patch")})
	same(t, specsOf(result), parse(t, `{kept: `+fields+`, patched: {a: patch, b: template}, replaced: {a: patch}, report: [kept+patched+replaced, patch]}`))
	// As upstream, patching a resource forgets what an earlier step said of its readiness.
	same(t, readyOf(result), []string{"kept"})
}

func TestATemplateReadsTheEnvironmentAndMergesIntoTheContext(t *testing.T) {
	const key = `apiextensions.crossplane.io/environment`
	result := mustRender(t, pipeline(
		`{step: env, functionRef: {name: function-environment-configs}, input: {spec: {environmentConfigs: [{ref: {name: a}}]}}}`,
		templateStep("write", meta+"Context\ndata: {"+key+": {got: {last: changed}}}\n"),
		templateStep("read", widget(`{{ (index .context "`+key+`").got | toJson }}`)),
	), Input{Composite: composite(t, ""), Lookup: configs(t)})
	same(t, field(result, "spec"), parse(t, `{a: 1, last: changed}`))
}
