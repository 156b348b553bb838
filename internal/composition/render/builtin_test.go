package render

import (
	"fmt"
	"strings"
	"testing"
)

func configs(t *testing.T) StaticResources {
	var all StaticResources
	for i, name := range []string{"c", "a", "b"} {
		all = append(all, object(t, fmt.Sprintf(`{apiVersion: apiextensions.crossplane.io/v1alpha1, kind: EnvironmentConfig,
metadata: {name: %[1]s, labels: {tier: gold, id: %[1]s}}, data: {rank: %d, got: {last: %[1]s, %[1]s: 1}}}`, name, 9+i)))
	}
	return all
}

func TestEnvironmentSelection(t *testing.T) {
	const gold = `environmentConfigs: [{type: Selector, selector: {matchLabels: [{key: tier, valueFromFieldPath: spec.tier}], `
	for _, c := range []struct{ environment, want, fails string }{
		{environment: `defaultData: {got: {last: d, d: 1}}, environmentConfigs: [{ref: {name: b}}, {ref: {name: a}}]`, want: `{last: a, a: 1, b: 1, d: 1}`},
		{environment: `environmentConfigs: [{ref: {name: a}, toFieldPath: got.in}]`, want: `in: {rank: 10, got: {last: a, a: 1}}`},
		{environment: `environmentConfigs: [{ref: {name: x}}]`, fails: `EnvironmentConfig "x" does not exist`},
		{environment: `environmentConfigs: [{ref: {name: x}}], policy: {resolution: Optional}`, want: `null`},
		{environment: gold + `}}]`, fails: `exactly one`},
		{environment: gold + `mode: Multiple}}]`, want: `{last: c, a: 1, b: 1, c: 1}`},
		{environment: gold + `mode: Multiple, sortByFieldPath: data.rank, maxMatch: 2}}]`, want: `{last: a, a: 1, c: 1}`},
		{environment: gold + `mode: Multiple, minMatch: 4}}]`, fails: `minMatch needs 4`},
		{environment: `environmentConfigs: [{type: Selector, selector: {matchLabels: [{type: Value, key: id, value: b}]}}]`, want: `{last: b, b: 1}`},
		{environment: `environmentConfigs: [{type: Selector, selector: {matchLabels: [{key: id, valueFromFieldPath: spec.x}]}}]`, fails: `no string at spec.x`},
		{environment: `environmentConfigs: [{type: Selector, selector: {matchLabels: [{key: id, valueFromFieldPath: spec.x, fromFieldPathPolicy: Optional}]}}]`, want: `null`},
	} {
		const resources = `{name: w, ` + base + `, patches: [{type: FromEnvironmentFieldPath, fromFieldPath: got}]}`
		for _, spec := range []string{
			`environment: {` + c.environment + `}, ` + legacy(resources),
			pipeline(`{step: env, functionRef: {name: upbound-function-environment-configs}, input: {spec: {`+c.environment+`}}}`, patchStep(resources)),
		} {
			result, err := mustCompile(t, spec).Render(t.Context(), Input{Composite: composite(t, "tier: gold"), Lookup: configs(t)})
			if c.fails != "" {
				failsWith(t, err, "environmentConfigs[0]", c.fails)
			} else if same(t, err, nil); err == nil {
				same(t, field(result, "got"), parse(t, c.want))
			}
		}
	}
}

func TestOnlyResourcesModeTakesDefaultsWithoutAConfig(t *testing.T) {
	const defaults, resources = `{defaultData: {got: d}}`, `{name: w, ` + base + `, patches: [{type: FromEnvironmentFieldPath, fromFieldPath: got}]}`
	in := Input{Composite: composite(t, "")}
	same(t, field(mustRender(t, `environment: `+defaults+`, `+legacy(resources), in), "got"), "d")
	result := mustRender(t, pipeline(`{step: env, functionRef: {name: environment-configs}, input: {spec: `+defaults+`}}`, patchStep(resources)), in)
	same(t, []any{field(result, "got"), len(result.Warnings)}, []any{nil, 1})
}

func TestAnAliasBombInATemplateIsRefused(t *testing.T) {
	const nested = "a0: &a0 [x, x]\n{{ range $i := until 60 }}a{{ add1 $i }}: &a{{ add1 $i }} [*a{{ $i }}, *a{{ $i }}]\n{{ end }}"
	const wide = "a: &a {{ repeat 500000 \"x\" }}\nb: [{{ repeat 9999 \"*a,\" }}]\n"
	parsed := func(bomb string) string {
		return `{{ define "bomb" }}` + bomb + `{{ end }}{{ include "bomb" . | fromYaml | toJson }}`
	}
	for text, want := range map[string]string{
		nested: "excessive aliasing", parsed(nested): "excessive aliasing", wide: "aliases expand", parsed(wide): "exceeds the limit",
	} {
		_, err := mustCompile(t, pipeline(templateStep("a", text))).Render(t.Context(), Input{Composite: composite(t, "")})
		failsWith(t, err, `step "a": `, want)
	}
}

func TestEnvironmentPatchesAndFleetValues(t *testing.T) {
	result := mustRender(t, `environment: {environmentConfigs: [{ref: {name: a}}], patches: [{fromFieldPath: spec.v, toFieldPath: got.v}, {type: ToCompositeFieldPath, fromFieldPath: rank, toFieldPath: status.rank}]}, `+
		legacy(`{name: w, `+base+`, patches: [{type: ToEnvironmentFieldPath, fromFieldPath: kind, toFieldPath: got.kind}, {type: FromEnvironmentFieldPath, fromFieldPath: got}]}`),
		Input{Composite: composite(t, "v: 1, fleet: {values: {got: {last: fleet}}}"), Lookup: configs(t), Observed: []Observed{existing(t, "w", "")}})
	same(t, field(result, "got"), parse(t, `{last: fleet, a: 1, v: 1, kind: Widget}`))
	same(t, result.Composite["status"], parse(t, `rank: 10`))
}

const meta = "---\napiVersion: meta.gotemplating.fn.crossplane.io/v1alpha1\nkind: "

func TestTemplateHelpers(t *testing.T) {
	observed := existing(t, "db", `status: {conditions: [{type: Ready, status: "True", reason: Up}]}`)
	observed.ConnectionDetails = map[string][]byte{"user": []byte("abc")}
	in := Input{Composite: composite(t, "v: 3"), Observed: []Observed{observed}, Lookup: configs(t)}
	const extra = meta + "ExtraResources\nrequirements:\n  gold: {apiVersion: apiextensions.crossplane.io/v1beta1, kind: EnvironmentConfig, matchLabels: {tier: gold}}\n" +
		"  none: {apiVersion: v1, kind: ConfigMap, matchName: x}\n"
	for expression, want := range map[string]string{
		`(getCompositeResource .).spec.v | add 1`:                            `4`,
		`(getComposedResource . "db").metadata.name`:                         `old-db`,
		`getComposedResource . "absent" | empty`:                             `true`,
		`(getComposedConnectionDetails . "db").user | b64dec`:                `abc`,
		`(.observed.resources.db | getResourceCondition "Ready").Reason`:     `Up`,
		`(.observed.resources.absent | getResourceCondition "Up").Status`:    `Unknown`,
		`getExtraResources . "gold" | len`:                                   `3`,
		`getExtraResources . "none" | len`:                                   `0`,
		`(first (getExtraResourcesFromContext . "gold")).resource.data.rank`: `10`,
		`dict "a" (list 1) | toYaml | quote`:                                 `"a:\n    - 1\n"`,
		`(fromYaml "a: [x]").a | first`:                                      `x`,
		`randomChoice "a" "a"`:                                               `a`,
		`.context.team.name`:                                                 `ops`,
		`.input.source`:                                                      `Inline`,
		`(set .observed.composite.resource.spec "v" 9).v`:                    `9`,
	} {
		t.Run(expression, func(t *testing.T) {
			first := templateStep("first", extra+meta+"Context\ndata: {team: {name: ops}}\n")
			same(t, field(mustRender(t, pipeline(first, templateStep("second", extra+widget("{{ "+expression+" }}"))), in), "spec"), parse(t, want))
			same(t, in.Composite, composite(t, "v: 3"))
		})
	}
}

func TestTemplateDocuments(t *testing.T) {
	const xr = "---\napiVersion: example.org/v1\nkind: XApp\n"
	result := mustRender(t, pipeline(templateStep("a", xr+"status: {a: {b: 1}}\nspec: {ignored: 1}\n"+
		xr+"metadata: {annotations: {gotemplating.fn.crossplane.io/ready: 'True'}}\nstatus: {a: {c: 2}}\n"+
		meta+"CompositeConnectionDetails\ndata: {user: YWJj, early: {{ .absent }} }\n"+
		meta+"ClaimConditions\nconditions: [{type: Up, status: 'False', reason: Slow, target: CompositeAndClaim}]\n")), Input{Composite: composite(t, "")})
	same(t, any(result.Composite), parse(t, `status: {a: {b: 1, c: 2}}`))
	same(t, string(result.Ready), "True")
	same(t, result.ConnectionDetails, map[string][]byte{"user": []byte("abc")})
	same(t, result.Conditions, []Condition{{Type: "Up", Status: "False", Reason: "Slow", Claim: true}})

	for text, want := range map[string]string{
		"apiVersion: v1\nkind: Widget":                  "Widget: needs the annotation",
		"kind: Widget\nmetadata: {annotations: {a: 1}}": "the annotation a is a number",
		"a: b\n c: d": "the template's output:2: invalid YAML",
		meta + "ClaimConditions\nconditions: [{type: Ready}]": "only the hub sets the condition Ready",
		meta + "Other": "is not one of",
		meta + "ExtraResources\nrequirements: {a: {apiVersion: v1, kind: A, matchName: n{{ uuidv4 }} }}": "after 5 rounds",
		`{{ range until 1001 }}` + strings.Replace(widget("1"), `"w"`, `(print "w" .)`, 1) + `{{ end }}`: "limit of 1000",
		`{{ range until 999999999 }}{{ end }}`: "the limit of",
	} {
		_, err := mustCompile(t, pipeline(templateStep("a", text))).Render(t.Context(), Input{Composite: composite(t, "")})
		failsWith(t, err, `Composition "apps": step "a": `, want)
	}
}

func TestTemplateSourcesAndOptions(t *testing.T) {
	custom := strings.NewReplacer("{{", "[[", "}}", "]]").Replace(widget("{{ add 1 1 }}"))
	in := Input{Composite: composite(t, fmt.Sprintf("fleet: {values: {text: %q}}", widget("2")))}
	stepWith := func(input string) string {
		return pipeline(`{step: a, functionRef: {name: function-go-templating}, input: {` + input + `}}`)
	}
	for _, input := range []string{
		fmt.Sprintf(`source: Inline, delims: {left: "[[", right: "]]"}, inline: {template: %q}`, custom),
		fmt.Sprintf(`source: Inline, inline: {templates: ['{{ define "n" }}2{{ end }}', %q]}`, widget(`{{ include "n" . }}`)),
		`source: Environment, environment: {key: text}`,
	} {
		same(t, field(mustRender(t, stepWith(input), in), "spec"), int64(2))
	}
	_, err := mustCompile(t, stepWith(`source: Inline, options: [missingkey=error], inline: {template: "{{ .absent }}"}`)).Render(t.Context(), in)
	failsWith(t, err, `no entry for key "absent"`)
	_, err = compile(t, stepWith(`source: FileSystem, fileSystem: {dirPath: /templates}`))
	failsWith(t, err, "FileSystem is not supported")
}

func TestAutoReady(t *testing.T) {
	const available = `conditions: [{type: Available, status: "True"}]`
	const rules = `celHealthCheckCustomization: {example.org_v1_Ruled: "object.spec.up", example.org_v1_Halved: "object.spec.size / 2.0 == 1.5"}, celHealthCheckCustomizationFrom: "[apiextensions.crossplane.io/environment].rules"`
	spec := pipeline(templateStep("a", widget("1")), `{step: b, functionRef: {name: function-auto-ready}, input: {`+rules+`}}`)
	xr := composite(t, `fleet: {values: {rules: {example_org_v1_Shared: "object.spec.up"}}}`)
	for fields, want := range map[string]bool{
		`example.org/v1, kind: Widget`: false,
		`example.org/v1, kind: Widget, status: {conditions: [{type: Ready, status: "True"}]}`:                   true,
		`example.org/v1, kind: Ruled, spec: {up: true}`:                                                         true,
		`example.org/v1, kind: Ruled, spec: {up: false}, status: {conditions: [{type: Ready, status: "True"}]}`: false,
		`example.org/v1, kind: Halved, spec: {size: 3}`:                                                         true, // the function gets every number as a double
		`example.org/v1, kind: Ruled`:                                                                           false,
		`example.org/v1, kind: Shared, spec: {up: true}`:                                                        true,
		`v1, kind: ConfigMap`:                                                                              true,
		`v1, kind: Service`:                                                                                true,
		`v1, kind: Service, spec: {type: LoadBalancer}`:                                                    false,
		`v1, kind: PersistentVolumeClaim, status: {phase: Bound}`:                                          true,
		`v1, kind: Pod, status: {phase: Running}`:                                                          false,
		`v1, kind: Pod, status: {phase: Succeeded}`:                                                        true,
		`networking.k8s.io/v1, kind: Ingress, status: {loadBalancer: {ingress: [{}]}}`:                     true,
		`apps/v1, kind: Deployment, status: {updatedReplicas: 1, availableReplicas: 1, ` + available + `}`: true,
		`apps/v1, kind: Deployment, spec: {replicas: 2}, status: {updatedReplicas: 2, availableReplicas: 1, ` + available + `}`: false,
		`apps/v1, kind: StatefulSet, status: {readyReplicas: 1, currentReplicas: 1, currentRevision: a, updateRevision: a}`:     true,
		`apps/v1, kind: StatefulSet, status: {readyReplicas: 1, currentReplicas: 1, currentRevision: a, updateRevision: b}`:     false,
		`apps/v1, kind: DaemonSet`: false,
		`apps/v1, kind: DaemonSet, status: {desiredNumberScheduled: 1, numberReady: 1, updatedNumberScheduled: 1, numberAvailable: 1}`: true,
		`apps/v1, kind: ReplicaSet, status: {availableReplicas: 1}`:                                                                    true,
		`batch/v1, kind: Job, status: {conditions: [{type: Complete, status: "True"}]}`:                                                true,
		`batch/v1, kind: CronJob`:                        false,
		`batch/v1, kind: CronJob, spec: {suspend: true}`: true,
		`autoscaling/v2, kind: HorizontalPodAutoscaler, status: {conditions: [{type: ScalingActive, status: "True"}]}`: true,
	} {
		observed := object(t, `{metadata: {annotations: {crossplane.io/composition-resource-name: w}}, apiVersion: `+fields+`}`)
		if got := mustRender(t, spec, Input{Composite: xr, Observed: []Observed{{Resource: observed}}}).Resources[0].Ready; got != want {
			t.Errorf("%s: ready is %v", fields, got)
		}
	}
}

func TestARunawayRuleIsStopped(t *testing.T) {
	rule := strings.Repeat("[0,1,2,3,4,5,6,7,8,9].all(x, ", 10) + "true" + strings.Repeat(")", 10)
	result, err := mustCompile(t, pipeline(templateStep("a", widget("1")), `{step: b, functionRef: {name: function-auto-ready}, input: {celHealthCheckCustomization: {example.org_v1_Widget: "`+rule+`"}}}`)).
		Render(t.Context(), Input{Composite: composite(t, ""), Observed: []Observed{existing(t, "w", "")}})
	if err == nil { // the cost limit came before the time limit
		same(t, result.Resources[0].Ready, false)
		err = fmt.Errorf("%s", result.Warnings)
	}
	failsWith(t, err, `resource "w"`, "limit")
}
