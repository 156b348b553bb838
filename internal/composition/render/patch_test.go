package render

import (
	"fmt"
	"strings"
	"testing"
)

func transformed(transforms string) string {
	return `{name: w, ` + base + `, patches: [{fromFieldPath: spec.v, transforms: [` + transforms + `]}]}`
}

func str(fields string) string        { return `{type: string, string: {` + fields + `}}` }
func convert(fields string) string    { return `{type: convert, convert: {` + fields + `}}` }
func arithmetic(fields string) string { return `{type: math, math: {` + fields + `}}` }

func TestTransforms(t *testing.T) {
	const match = `{type: match, match: {patterns: [{type: literal, literal: a, result: 1}, {type: regexp, regexp: ^b, result: [x]}], `
	for _, c := range []struct{ in, transforms, want, inPipeline string }{
		// Where the modes differ.
		{`20`, str(`type: Format, fmt: "%dGi"`), `20Gi`, `"%!d(float64=20)Gi"`},
		{`20`, str(`type: Format, fmt: "%.0f"`), `"%!f(int64=20)"`, `"20"`},
		{`111122223333`, str(`type: Format, fmt: "%v"`), `"111122223333"`, `"1.11122223333e+11"`},
		{`[a, b]`, str(`type: Join, join: {separator: ", "}`), `a, b`, `a, b,`},
		{`20`, str(`type: Format, fmt: "%s"`), `"%!s(int64=20)"`, `"%!s(float64=20)"`},
		{`4000000`, str(`type: Format, fmt: "%vm"`), `4000000m`, `4e+06m`},

		{`[a, 1]`, str(`type: Join, join: {separator: "-"}`), `a-1`, ""},
		{`20`, convert(`toType: int`) + "," + str(`type: Format, fmt: "%03d"`), `"020"`, ""},
		{`aB`, str(`type: Convert, convert: ToUpper`), `AB`, ""},
		{`aB`, str(`type: Convert, convert: ToLower`), `ab`, ""},
		{`abc`, str(`type: Convert, convert: ToBase64`), `YWJj`, ""},
		{`YWJj`, str(`type: Convert, convert: FromBase64`), `abc`, ""},
		{`{a: 1}`, str(`type: Convert, convert: ToJson`), `'{"a":1}'`, ""},
		{`abc`, str(`type: Convert, convert: ToSha1`), `a9993e364706816aba3e25717850c26c9cd0d89d`, ""},
		{`abc`, str(`type: Convert, convert: ToSha256`) + "," + str(`type: Format, fmt: "%.8s"`), `ba7816bf`, ""},
		{`abc`, str(`type: Convert, convert: ToSha512`) + "," + str(`type: Format, fmt: "%.8s"`), `ddaf35a1`, ""},
		{`abc`, str(`type: Convert, convert: ToAdler32`), `"38600999"`, ""},
		{`aab`, str(`type: TrimPrefix, trim: a`), `ab`, ""},
		{`abb`, str(`type: TrimSuffix, trim: b`), `ab`, ""},
		{`eu-west-1`, str(`type: Regexp, regexp: {match: "-(.+)-", group: 1}`), `west`, ""},
		{`a.b.c`, str(`type: Replace, replace: {search: ., replace: "-"}`), `a-b-c`, ""},
		{`3`, arithmetic(`type: Multiply, multiply: 4`), `12`, ""},
		{`0.5`, arithmetic(`type: Multiply, multiply: 3`), `1.5`, ""},
		{`3`, arithmetic(`type: ClampMin, clampMin: 4`), `4`, ""},
		{`9`, arithmetic(`type: ClampMax, clampMax: 4`), `4`, ""},
		{`a`, `{type: map, map: {a: {b: 1}}}`, `{b: 1}`, ""},
		{`a`, match + `}}`, `1`, ""},
		{`bc`, match + `}}`, `[x]`, ""},
		{`z`, match + `fallbackValue: other}}`, `other`, ""},
		{`z`, match + `fallbackTo: Input}}`, `z`, ""},
		{`"true"`, convert(`toType: bool`), `true`, ""},
		{`1`, convert(`toType: bool`), `true`, ""},
		{`true`, convert(`toType: float64`), `1`, ""},
		{`"12"`, convert(`toType: int64`), `12`, ""},
		{`1.5`, convert(`toType: string`), `"1.5"`, ""},
		{`500m`, convert(`toType: float64, format: quantity`), `0.5`, ""},
		{`'{"a":1}'`, convert(`toType: object, format: json`), `{a: 1}`, ""},
		{`'[1]'`, convert(`toType: array, format: json`), `[1]`, ""},
		{`20`, str(`type: Format, fmt: "%vGi"`), `20Gi`, ""},
		{`0.126`, str(`type: Format, fmt: "%.2f"`), `"0.13"`, ""},
		{`false`, str(`type: Format, fmt: "tls=%t"`), `tls=false`, ""},
		{`[a, 2]`, str(`type: Format, fmt: "%v"`), `"[a 2]"`, ""},
		{`{b: 2, a: x}`, str(`type: Format, fmt: "%v"`), `"map[a:x b:2]"`, ""},
		{`true`, str(`type: Convert, convert: ToUpper`), `"TRUE"`, ""},
		{`12`, str(`type: Convert, convert: ToBase64`), `MTI=`, ""},
		{`a"b`, str(`type: Convert, convert: ToJson`), `'"a\"b"'`, ""},
		{`{a: 1}`, str(`type: Convert, convert: ToSha256`) + "," + str(`type: Format, fmt: "%.8s"`), `015abd7f`, ""},
		{`éa`, str(`type: Convert, convert: ToUpper`), `ÉA`, ""},
		{`{b: [true], a: <}`, str(`type: Convert, convert: ToJson`), `'{"a":"\u003c","b":[true]}'`, ""},
		{`[a, true]`, str(`type: Join, join: {separator: ""}`), `atrue`, ""},
		{`abc`, str(`type: TrimPrefix, trim: b`), `abc`, ""},
		{`abc`, str(`type: TrimSuffix, trim: b`), `abc`, ""},
		{`eu-west-1`, str(`type: Regexp, regexp: {match: "w[a-z]+"}`), `west`, ""},
		{`[]`, str(`type: Join, join: {separator: "-"}`), `""`, ""},
		{`a.b`, str(`type: Replace, replace: {search: ., replace: ""}`), `ab`, ""},
		{`-3`, arithmetic(`type: Multiply, multiply: 5`), `-15`, ""},
		{`3`, arithmetic(`type: Multiply, multiply: 0`), `0`, ""},
		{`4`, arithmetic(`type: ClampMin, clampMin: 4`), `4`, ""},
		{`-2`, arithmetic(`type: ClampMax, clampMax: 0`), `-2`, ""},
		{`4.5`, arithmetic(`type: ClampMax, clampMax: 4`), `4.5`, ""},
		{`4.5`, arithmetic(`type: ClampMin, clampMin: 5`), `5`, ""},
		{`true`, convert(`toType: string`) + "," + `{type: map, map: {"true": Up, "false": Down}}`, `Up`, ""},
		{`z`, match + `}}`, `null`, ""},
		{`ab`, `{type: match, match: {patterns: [{type: regexp, regexp: b, result: first}, {type: literal, literal: ab, result: second}]}}`, `first`, ""},
		{`"0"`, convert(`toType: bool`), `false`, ""},
		{`3`, convert(`toType: bool`), `false`, ""},
		{`"7"`, convert(`toType: string`), `"7"`, ""},
		{`"2.25"`, convert(`toType: float64`), `2.25`, ""},
		{`2.75`, convert(`toType: int64`), `2`, ""},
		{`true`, convert(`toType: int64`), `1`, ""},
		{`111122223333`, convert(`toType: string`), `"111122223333"`, ""},
		{`2Ki`, convert(`toType: float64, format: quantity`), `2048`, ""},
		{`3M`, convert(`toType: float64, format: quantity`), `3000000`, ""},
		{`"6"`, convert(`toType: float64, format: quantity`), `6`, ""},
	} {
		for mode, spec := range modes {
			t.Run(mode+" "+c.transforms, func(t *testing.T) {
				want := c.want
				if mode == "Pipeline" && c.inPipeline != "" {
					want = c.inPipeline
				}
				result := mustRender(t, spec(transformed(c.transforms)), Input{Composite: composite(t, "v: "+c.in)})
				same(t, field(result, "spec", "v"), parse(t, want))
			})
		}
	}
}

func TestAFailedTransformSkipsALegacyResourceAndFailsAPipeline(t *testing.T) {
	for in, transform := range map[string]string{
		`huge`:            `{type: map, map: {small: 1}}`,
		`text`:            arithmetic(`type: Multiply, multiply: 2`),
		`1e308`:           arithmetic(`type: Multiply, multiply: 9`),
		`abc`:             str(`type: Regexp, regexp: {match: x}`),
		`"2"`:             convert(`toType: int, format: quantity`),
		`{a: 1}`:          convert(`toType: object`),
		`"NaN"`:           convert(`toType: float64`),
		`"1e-999999999m"`: convert(`toType: float64, format: quantity`),
	} {
		resources := transformed(transform) + `, {name: other, ` + base + `}`
		input := Input{Composite: composite(t, "v: "+in), Observed: []Observed{existing(t, "w", "")}}
		plan := mustPlan(t, legacy(resources), input)
		same(t, []any{len(plan.Resources), plan.Resources[0].Name, len(plan.Keep), len(plan.Prune), plan.Unready}, []any{1, "other", 1, 0, []string{"other", "w"}})
		_, err := mustCompile(t, modes["Pipeline"](resources)).Render(t.Context(), input)
		failsWith(t, err, `Composition "apps": step "pt": resource "w": patches[0]: transforms[0] of spec.v`)
	}
}

func TestAMissingRequiredSource(t *testing.T) {
	patches := func(first string) string {
		return `{name: w, ` + base + `, patches: [{` + first + `fromFieldPath: spec.absent, policy: {fromFieldPath: Required}}, {fromFieldPath: spec.v}]}`
	}
	fresh := Input{Composite: composite(t, "v: 1")}
	exists := Input{Composite: fresh.Composite, Observed: []Observed{existing(t, "w", "")}}
	t.Run("holds back creation", func(t *testing.T) {
		for _, spec := range modes {
			plan := mustPlan(t, spec(patches("")), fresh)
			same(t, []any{len(plan.Resources), plan.Ready, plan.Unready}, []any{0, false, []string{"w"}})
		}
	})
	t.Run("of an existing resource", func(t *testing.T) {
		plan := mustPlan(t, legacy(patches("")), exists)
		same(t, []int{len(plan.Resources), len(plan.Keep), len(plan.Prune)}, []int{0, 1, 0})
		result := mustRender(t, modes["Pipeline"](patches("")), exists)
		same(t, field(result, "spec"), parse(t, "v: 1"))
		same(t, len(result.Warnings), 1)
	})
	t.Run("of a patch to the composite", func(t *testing.T) {
		resources := patches("type: ToCompositeFieldPath, ")
		same(t, field(mustRender(t, modes["Pipeline"](resources), exists), "spec"), parse(t, "v: 1"))
		same(t, len(mustRender(t, legacy(resources), fresh).Resources), 1)

		p, in := mustCompile(t, legacy(resources)), Input{Composite: fresh.Composite, Observed: []Observed{existing(t, "w", ""), existing(t, "gone", "")}}
		result, err := p.Render(t.Context(), in)
		failsWith(t, err, `resource "w": patches[0]: fromFieldPath spec.absent is required`)
		plan, err := p.Finish(in, result)
		same(t, []any{err, len(plan.Resources), len(plan.Prune)}, []any{nil, 1, 0})
	})
}

func TestOnlyAPipelineKeepsTheNameOfABase(t *testing.T) {
	resources := `{name: w, base: {apiVersion: v1, kind: Widget, metadata: {name: a, namespace: b}}}`
	in := Input{Composite: composite(t, "")}
	same(t, field(mustRender(t, legacy(resources), in), "metadata"), parse(t, `{}`))
	same(t, field(mustRender(t, modes["Pipeline"](resources), in), "metadata"), parse(t, `{name: a, namespace: b}`))
}

func TestReadinessChecks(t *testing.T) {
	in := Input{Composite: composite(t, ""), Observed: []Observed{existing(t, "w", `status: {s: up, e: "", i: 3, b: true, f: false, conditions: [{type: Up, status: "True"}, {type: Busy, status: "False"}]}`)}}
	for checks, want := range map[string][2]bool{
		`{type: MatchInteger, fieldPath: status.i, matchInteger: 3}`: {true, false},
		`{type: MatchInteger, fieldPath: status.i, matchInteger: 4}`: {},
		``:                                      {},
		`{type: None}`:                          {true, true},
		`{type: NonEmpty, fieldPath: status.s}`: {true, true},
		`{type: NonEmpty, fieldPath: status.x}`: {},
		`{type: NonEmpty, fieldPath: status.e}`: {true, true},
		`{type: MatchString, fieldPath: status.s, matchString: UP}`:             {},
		`{type: MatchTrue, fieldPath: status.s}`:                                {},
		`{type: MatchFalse, fieldPath: status.f}`:                               {true, true},
		`{type: MatchCondition, matchCondition: {type: Busy, status: "False"}}`: {true, true},
		`{type: MatchString, fieldPath: status.s, matchString: up}`:             {true, true},
		`{type: MatchString, fieldPath: status.i, matchString: up}`:             {},
		`{type: MatchTrue, fieldPath: status.b}`:                                {true, true},
		`{type: None}, {type: MatchFalse, fieldPath: status.b}`:                 {},
		`{type: MatchString, fieldPath: status.e, matchString: ""}`:             {true, true},
		`{type: MatchCondition, matchCondition: {type: Up, status: "True"}}`:    {true, true},
	} {
		resources := `{name: w, ` + base + `, readinessChecks: [` + checks + `]}`
		got := [2]bool{mustRender(t, legacy(resources), in).Resources[0].Ready, mustRender(t, modes["Pipeline"](resources), in).Resources[0].Ready}
		if got != want {
			t.Errorf("%s: ready in Resources and Pipeline mode is %v, want %v", checks, got, want)
		}
	}
}

func TestPatchDestinations(t *testing.T) {
	in := Input{Composite: composite(t, `m: {a: new, b: new, l: [2]}, s: x`)}
	for patch, want := range map[string]string{
		`fromFieldPath: spec.m`: `m: {a: new, b: new, l: [2]}`,
		`fromFieldPath: spec.m, policy: {mergeOptions: {keepMapValues: true}}`:   `m: {a: old, b: new, c: old, l: [1]}`,
		`fromFieldPath: spec.m, policy: {mergeOptions: {appendSlice: true}}`:     `m: {a: new, b: new, c: old, l: [1, 2]}`,
		`fromFieldPath: spec.m, policy: {toFieldPath: ForceMergeObjects}`:        `m: {a: new, b: new, c: old, l: [2]}`,
		`fromFieldPath: spec.m, policy: {toFieldPath: MergeObjectsAppendArrays}`: `m: {a: old, b: new, c: old, l: [1, 2]}`,
		`fromFieldPath: spec.s, toFieldPath: "spec.m[*]"`:                        `m: {a: x, c: x, l: x}`,
		`fromFieldPath: spec.s, toFieldPath: "spec.m.l[2][a.b/c]"`:               `m: {a: old, c: old, l: [1, null, {a.b/c: x}]}`,
		`fromFieldPath: spec.absent, toFieldPath: spec.m`:                        `m: {a: old, c: old, l: [1]}`,
		`type: CombineFromComposite, toFieldPath: spec.m, combine: {strategy: string, string: {fmt: "%s-%s"}, variables: [{fromFieldPath: spec.s}, {fromFieldPath: metadata.name}]}`: `m: x-shop`,
	} {
		for mode, spec := range modes {
			if mode == "Pipeline" && strings.Contains(patch, "mergeOptions") {
				_, err := compile(t, spec(`{name: w, `+base+`, patches: [{`+patch+`}]}`))
				failsWith(t, err, "policy.mergeOptions: belongs to Resources mode")
				continue
			}
			t.Run(mode+" "+patch, func(t *testing.T) {
				resources := `{name: w, base: {apiVersion: v1, kind: Widget, spec: {m: {a: old, c: old, l: [1]}}}, patches: [{` + patch + `}]}`
				same(t, field(mustRender(t, spec(resources), in), "spec"), parse(t, want))
			})
		}
	}
}

func TestLegacyDefaultsPatchSetsAndConnectionDetails(t *testing.T) {
	observed := existing(t, "resource-0", `status: {port: 5432}`)
	observed.ConnectionDetails = map[string][]byte{"password": []byte("p"), "unlisted": []byte("u")}
	result := mustRender(t, `patchSets: [{name: s, patches: [{fromFieldPath: spec.v, transforms: [{type: math, math: {multiply: 2}}, {type: string, string: {fmt: "%dGi"}}]}]}], `+
		legacy(`{`+base+`, patches: [{type: PatchSet, patchSetName: s}, {type: ToCompositeFieldPath, fromFieldPath: status.port}],
connectionDetails: [{fromConnectionSecretKey: password}, {fromConnectionSecretKey: absent}, {name: port, fromFieldPath: status.port}, {name: tls, value: "on"}]}`),
		Input{Composite: composite(t, "v: 2"), Observed: []Observed{observed}})
	same(t, field(result, "spec", "v"), "4Gi")
	same(t, result.Composite["status"], parse(t, "port: 5432"))
	same(t, result.ConnectionDetails, map[string][]byte{"password": []byte("p"), "port": []byte("5432"), "tls": []byte("on")})
}

func TestCompileNamesEachFault(t *testing.T) {
	patched := func(patch string) string { return legacy(`{name: w, ` + base + `, patches: [` + patch + `]}`) }
	for spec, want := range map[string]string{
		`mode: Resources`: `spec.resources: is required`,
		`mode: Pipeline`:  `spec.pipeline: is required`,
		legacy(`{name: w, ` + base + `}, {name: w, ` + base + `}`):            `resource "w": spec.resources[1].name: is the name of an earlier`,
		patched(`{type: PatchSet, patchSetName: s}`):                          `patches[0].patchSetName: no patch set is called "s"`,
		patched(`{fromFieldPath: "spec[a"}`):                                  `patches[0].fromFieldPath: "spec[a" is not a field path`,
		patched(`{type: CombineFromComposite}`):                               `patches[0].combine: is required`,
		legacy(transformed(str(`type: Regexp, regexp: {match: "("}`))):        `transforms[0].string.regexp.match: error parsing regexp`,
		pipeline(patchStep(transformed(str(`fmt: "%s"`)))):                    `step "pt": resource "w": spec.pipeline[0].input.resources[0].patches[0].transforms[0].string.type: is required`,
		pipeline(patchStep(`{name: w, ` + base + `, patchs: []}`)):            `input.resources[0].patchs: is not a field`,
		pipeline(templateStep("a", "{{ if }}")):                               `step "a": spec.pipeline[0].input.inline.template: template: manifests:1`,
		pipeline(templateStep("a", "x"), templateStep("a", "x")):              `spec.pipeline[1].step: is the name of an earlier step`,
		`patchSets: [{name: s, patches: [{type: PatchSet}]}], ` + patched(""): `a patch set cannot include another`,
		legacy(strings.Repeat(`{`+base+`},`, 1001)):                           `limit of 1000`,
	} {
		_, err := compile(t, spec)
		failsWith(t, err, `Composition "apps": `, want)
	}
}

func TestALatentFaultFailsOnlyTheRenderThatReachesIt(t *testing.T) {
	const combine = `type: CombineFromComposite, toFieldPath: spec.v, combine: {strategy: string, string: {fmt: "%s"}, variables: [{fromFieldPath: spec.v}]}`
	const from = `fromFieldPath: spec.v, transforms: `
	for patch, want := range map[string]string{
		`fromFieldPath: spec.v, toFieldPath: "spec..v"`:                        `patches[0].toFieldPath: "spec..v" is not a field path`,
		combine + `, transforms: [` + str(`fmt: "%s"`) + `]`:                   `string.type: is required in Pipeline mode`,
		from + `[` + str(`type: Convert, convert: ToTitle`) + `]`:              `string.convert: is "ToTitle"`,
		from + `[` + str(`type: Regexp, regexp: {match: a, group: 1}`) + `]`:   `regexp.group: is 1`,
		from + `[{type: match, match: {patterns: [{literal: a, result: b}]}}]`: `patterns[0].type: is required in Pipeline mode`,
	} {
		p := mustCompile(t, modes["Pipeline"](`{name: w, `+base+`, patches: [{`+patch+`}]}`))
		failsWith(t, p.DeferredProblems(), `Composition "apps": step "pt": resource "w": `, want)
		_, err := p.Render(t.Context(), Input{Composite: composite(t, "")})
		same(t, err, nil)
		_, err = p.Render(t.Context(), Input{Composite: composite(t, "v: a")})
		failsWith(t, err, `resource "w": patches[0]: `, want)
	}
	same(t, mustCompile(t, legacy(transformed(`{type: match, match: {patterns: [{literal: a, result: b}]}}`))).DeferredProblems(), nil)
}

func TestQuirksOfTheFunction(t *testing.T) {
	in := Input{Composite: composite(t, "v: 1, w: 2")}
	twice := patchStep(transformed("") + `, {name: w, patches: [{fromFieldPath: spec.w}]}`)
	same(t, field(mustRender(t, pipeline(twice), in), "spec"), parse(t, "{v: 1, w: 2}"))

	overNull := patchStep(`{name: w, base: {apiVersion: v1, kind: Widget, spec: {l: null}}, patches: [{fromFieldPath: spec.v, toFieldPath: "spec.l[*].v"}]}`)
	same(t, field(mustRender(t, pipeline(overNull), in), "spec"), parse(t, "{l: null}"))
}

func TestRunawayPatchesAreRefused(t *testing.T) {
	for _, transforms := range []string{
		strings.Repeat(str(`type: Format, fmt: "%[1]s%[1]s"`)+",", 60),
		str(fmt.Sprintf(`type: Format, fmt: %q`, strings.Repeat("%999999[1]s", 9000))),
		strings.Repeat(str(`type: Replace, replace: {search: a, replace: `+strings.Repeat("a", 5000)+`}`)+",", 4),
		strings.Repeat(str(`type: Convert, convert: ToBase64`)+",", 200),
	} {
		for _, spec := range modes {
			_, err := mustCompile(t, spec(transformed(transforms))).Render(t.Context(), Input{Composite: composite(t, "v: a")})
			failsWith(t, err, `resource "w"`, "the limit of")
		}
	}
}
