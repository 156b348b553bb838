package render

import "testing"

// combine is a patch of a type that formats some fields into one.
func combine(patchType, format, to string, from ...string) string {
	var variables string
	for _, path := range from {
		variables += `{fromFieldPath: ` + path + `},`
	}
	return `type: ` + patchType + `, toFieldPath: ` + to + `, combine: {strategy: string, string: {fmt: '` + format + `'}, variables: [` + variables + `]}`
}

// widgetWith is a resource for either mode.
func widgetWith(name, spec, patches string) string {
	return `{name: ` + name + `, base: {apiVersion: example.org/v1, kind: Widget, spec: ` + spec + `}, patches: [` + patches + `]},`
}

// specsOf returns the spec of each rendered resource by its name.
func specsOf(r *Result) any {
	specs := map[string]any{}
	for _, resource := range r.Resources {
		specs[resource.Name] = resource.Object.Object["spec"]
	}
	return specs
}

func readyOf(r *Result) (names []string) {
	for _, resource := range r.Resources {
		if resource.Ready {
			names = append(names, resource.Name)
		}
	}
	return names
}

func TestPatchSources(t *testing.T) {
	in := Input{Composite: composite(t, `s: x, port: 80, tls: true, big: 111122223333, rows: [[a], [b, {k: c}]], files: {app.ini: text, in: {a.b: deep}},
blank: "", zero: 0, disabled: false, emptyList: [], emptyMap: {}`)}
	from := func(path string) string { return `fromFieldPath: "` + path + `", toFieldPath: spec.v` }
	combined := func(format string, paths ...string) string {
		return combine("CombineFromComposite", format, "spec.v", paths...)
	}
	for _, c := range []struct{ name, patch, want string }{
		{"a key with dots", from(`spec.files[app.ini]`), `text`},
		{"a quoted key", from(`spec.files['app.ini']`), `text`},
		{"a key with dots below a field", from(`spec.files.in[a.b]`), `deep`},
		{"items of lists", from(`spec.rows[1][1].k`), `c`},
		{"a large number", from(`spec.big`), `111122223333`},
		{"an empty string", from(`spec.blank`), `""`},
		{"zero", from(`spec.zero`), `0`},
		{"false", from(`spec.disabled`), `false`},
		{"an empty list", from(`spec.emptyList`), `[]`},
		{"an empty map", from(`spec.emptyMap`), `{}`},
		{"below a missing field", from(`spec.absent.below`), `base`},
		{"past the end of a list", from(`spec.rows[7]`), `base`},
		{"missing and optional", from(`spec.absent`) + `, policy: {fromFieldPath: Optional}`, `base`},
		{"present and required", from(`spec.s`) + `, policy: {fromFieldPath: Required}`, `x`},
		{"missing before a transform", from(`spec.absent`) + `, transforms: [` + str(`type: Format, fmt: "%s!"`) + `]`, `base`},
		{"combined by index", combined(`%[2]s.%[1]s.%[2]s`, "spec.s", "metadata.name"), `shop.x.shop`},
		{"combined from several types", combined(`%s %v %t`, "spec.s", "spec.port", "spec.tls"), `x 80 true`},
		{"combined with one missing", combined(`%s%s`, "spec.s", "spec.absent"), `base`},
		{"combined and transformed", combined(`{"k": %q}`, "spec.s") + `, transforms: [` + convert(`toType: object, format: json`) + `]`, `{k: x}`},
	} {
		for mode, spec := range modes {
			t.Run(mode+"/"+c.name, func(t *testing.T) {
				same(t, field(mustRender(t, spec(widgetWith("w", `{v: base}`, `{`+c.patch+`}`)), in), "spec", "v"), parse(t, c.want))
			})
		}
	}
}

func TestOnlyAPipelineCombinesNumbersAsFloats(t *testing.T) {
	resources := widgetWith("w", `{}`, `{`+combine("CombineFromComposite", "%d/%v", "spec.v", "spec.v", "spec.v")+`}`)
	for mode, want := range map[string]string{"Resources": "7/7", "Pipeline": "%!d(float64=7)/7"} {
		same(t, field(mustRender(t, modes[mode](resources), Input{Composite: composite(t, "v: 7")}), "spec", "v"), want)
	}
}

func TestAMissingRequiredVariableHoldsBackOnlyItsResource(t *testing.T) {
	patch := `{` + combine("CombineFromComposite", "%s%s", "spec.v", "metadata.name", "spec.absent") + `, policy: {fromFieldPath: Required}}`
	for _, spec := range modes {
		result := mustRender(t, spec(widgetWith("waits", `{}`, patch)+widgetWith("other", `{}`, "")), Input{Composite: composite(t, "")})
		same(t, specsOf(result), parse(t, `other: {}`))
	}
}

func TestMergePolicies(t *testing.T) {
	const (
		replaced      = `{m: {both: new, added: new, l: [2]}, l: [2, 3]}`
		kept          = `{m: {both: old, own: old, added: new, l: [1]}, l: [1, 2]}`
		keptAppended  = `{m: {both: old, own: old, added: new, l: [1, 2]}, l: [1, 2, 3]}`
		forced        = `{m: {both: new, own: old, added: new, l: [2]}, l: [2, 3]}`
		forceAppended = `{m: {both: new, own: old, added: new, l: [1, 2]}, l: [1, 2, 3]}`
	)
	in := Input{Composite: composite(t, `m: {both: new, added: new, l: [2]}, l: [2, 3]`)}
	for _, c := range []struct{ mode, policy, want string }{
		{"Pipeline", `toFieldPath: Replace`, replaced},
		{"Pipeline", `toFieldPath: MergeObjects`, kept},
		{"Pipeline", `toFieldPath: MergeObject`, kept},
		{"Pipeline", `toFieldPath: MergeObjectsAppendArrays`, keptAppended},
		{"Pipeline", `toFieldPath: ForceMergeObjects`, forced},
		{"Pipeline", `toFieldPath: ForceMergeObjectsAppendArrays`, forceAppended},
		{"Pipeline", `toFieldPath: AppendArray`, forceAppended},
		{"Resources", ``, replaced},
		{"Resources", `mergeOptions: {keepMapValues: true}`, kept},
		{"Resources", `mergeOptions: {keepMapValues: true, appendSlice: true}`, keptAppended},
		{"Resources", `mergeOptions: {keepMapValues: false}`, forced},
		{"Resources", `mergeOptions: {appendSlice: true}`, forceAppended},
	} {
		t.Run(c.mode+"/"+c.policy, func(t *testing.T) {
			patches := `{fromFieldPath: spec.m, policy: {` + c.policy + `}}, {fromFieldPath: spec.l, policy: {` + c.policy + `}}`
			result := mustRender(t, modes[c.mode](widgetWith("w", `{m: {both: old, own: old, l: [1]}, l: [1, 2]}`, patches)), in)
			same(t, field(result, "spec"), parse(t, c.want))
		})
	}
}

func TestAWildcardPatchesOnlyFieldsThatExist(t *testing.T) {
	in := Input{Composite: composite(t, "v: new")}
	to := func(path string) string { return `{fromFieldPath: spec.v, toFieldPath: "` + path + `"}` }
	for _, c := range []struct{ base, path, want string }{
		{`{l: [{v: ""}, {v: old}]}`, `spec.l[*].v`, `{l: [{v: new}, {v: new}]}`},
		{`{l: [{k: 1}, {v: old}]}`, `spec.l[*].v`, `{l: [{k: 1}, {v: new}]}`},
		{`{l: [{l: [{v: a}, {v: b}]}, {l: [{v: c}]}]}`, `spec.l[*].l[*].v`, `{l: [{l: [{v: new}, {v: new}]}, {l: [{v: new}]}]}`},
	} {
		for _, spec := range modes {
			same(t, field(mustRender(t, spec(widgetWith("w", c.base, to(c.path))), in), "spec"), parse(t, c.want))
		}
	}
	_, err := mustCompile(t, modes["Pipeline"](widgetWith("w", `{l: [{k: 1}]}`, to(`spec.l[*].v`)))).Render(t.Context(), in)
	failsWith(t, err, `resource "w": patches[0]: toFieldPath spec.l[*].v: the wildcard matches no existing field`)
}

func TestPatchesToTheCompositeReadOnlyExistingResources(t *testing.T) {
	in := Input{Composite: composite(t, ""), Observed: []Observed{existing(t, "db", `status: {host: db, zone: eu, ports: [1, 2]}`)}}
	resources := widgetWith("db", `{}`, `{type: ToCompositeFieldPath, fromFieldPath: status.ports}, {type: ToCompositeFieldPath, fromFieldPath: status.absent},
{type: ToCompositeFieldPath, fromFieldPath: status.zone, transforms: [`+str(`type: Convert, convert: ToUpper`)+`]},
{`+combine("CombineToComposite", "%s.%s", "status.address", "status.host", "status.zone")+`}`) +
		// The composite is read as it was observed, so this render does not see the address yet.
		widgetWith("app", `{}`, `{fromFieldPath: status.address, toFieldPath: spec.db}, {type: ToCompositeFieldPath, fromFieldPath: kind, toFieldPath: status.app}`)
	for _, spec := range modes {
		result := mustRender(t, spec(resources), in)
		same(t, any(result.Composite), parse(t, `{apiVersion: example.org/v1, kind: XApp, status: {ports: [1, 2], zone: EU, address: db.eu}}`))
		same(t, specsOf(result), parse(t, `{db: {}, app: {}}`))
	}
}

func TestPatchSetsApplyInOrderWhereTheyAreIncluded(t *testing.T) {
	const sets = `patchSets: [{name: naming, patches: [{fromFieldPath: metadata.name, toFieldPath: spec.name}]},
{name: report, patches: [{type: ToCompositeFieldPath, fromFieldPath: metadata.name, toFieldPath: status.second}]}], `
	const naming, own = `{type: PatchSet, patchSetName: naming},`, `{fromFieldPath: spec.name},`
	resources := `resources: [` + widgetWith("first", `{}`, own+naming) + widgetWith("second", `{}`, naming+own+`{type: PatchSet, patchSetName: report}`) + `]`
	in := Input{Composite: composite(t, "name: own"), Observed: []Observed{existing(t, "second", "")}}
	for _, spec := range []string{sets + resources, pipeline(`{step: pt, functionRef: {name: function-patch-and-transform}, input: {` + sets + resources + `}}`)} {
		result := mustRender(t, spec, in)
		same(t, specsOf(result), parse(t, `{first: {name: shop}, second: {name: own}}`))
		same(t, result.Composite["status"], parse(t, `second: old-second`))
	}
}

func TestPatchesThroughTheEnvironmentTakeEffectInOrder(t *testing.T) {
	const selection = `environmentConfigs: [{type: Reference, ref: {name: a}}], defaultData: {rank: 0, ttl: 60}`
	patches := `patches: [{fromFieldPath: spec.tier, toFieldPath: tier}, {` + combine("CombineFromComposite", "%s-%s", "id", "metadata.name", "spec.tier") + `},
{type: ToCompositeFieldPath, fromFieldPath: rank, toFieldPath: status.rank}, {` + combine("CombineToComposite", "%s@%s", "status.at", "tier", "got.last") + `}]`
	const readHost = `{type: FromEnvironmentFieldPath, fromFieldPath: host, toFieldPath: spec.host},`
	resources := `resources: [` + widgetWith("before", `{}`, readHost) +
		widgetWith("db", `{}`, `{type: ToEnvironmentFieldPath, fromFieldPath: status.host, toFieldPath: host},
{`+combine("CombineToEnvironment", "%s/%s", "url", "status.host", "kind")+`}`) +
		widgetWith("after", `{}`, readHost+`{type: FromEnvironmentFieldPath, fromFieldPath: ttl, toFieldPath: spec.ttl},
{`+combine("CombineFromEnvironment", "%s at %s", "spec.text", "id", "url")+`}`) + `]`
	in := Input{Composite: composite(t, "tier: gold"), Lookup: configs(t), Observed: []Observed{existing(t, "db", `status: {host: h}`)}}
	for _, spec := range []string{
		`environment: {` + selection + `, ` + patches + `}, ` + resources,
		pipeline(`{step: env, functionRef: {name: function-environment-configs}, input: {spec: {`+selection+`}}}`,
			`{step: pt, functionRef: {name: function-patch-and-transform}, input: {environment: {`+patches+`}, `+resources+`}}`),
	} {
		result := mustRender(t, spec, in)
		same(t, specsOf(result), parse(t, `{before: {}, db: {}, after: {host: h, ttl: 60, text: shop-gold at h/Widget}}`))
		same(t, result.Composite["status"], parse(t, `{rank: 10, at: gold@a}`))
	}
}

func TestResourcesModeDefaultsAPatternToLiteral(t *testing.T) {
	spec := legacy(transformed(`{type: match, match: {patterns: [{literal: a., result: 1}], fallbackValue: 2}}`))
	for given, want := range map[string]int64{"a.": 1, "ab": 2} {
		same(t, field(mustRender(t, spec, Input{Composite: composite(t, "v: "+given)}), "spec", "v"), want)
	}
}

func TestAResourceIsReadyByDefaultWithItsConditionAndNeverBeforeItExists(t *testing.T) {
	in := Input{Composite: composite(t, ""), Observed: []Observed{
		existing(t, "up", `status: {conditions: [{type: Ready, status: "True"}]}`), existing(t, "down", `status: {conditions: [{type: Ready, status: "False"}]}`),
	}}
	for _, spec := range modes {
		resources := widgetWith("up", `{}`, "") + widgetWith("down", `{}`, "") + `{name: new, ` + base + `, readinessChecks: [{type: None}]}`
		same(t, readyOf(mustRender(t, spec(resources), in)), []string{"up"})
	}
}

func TestConnectionDetailsInAPipeline(t *testing.T) {
	observed := existing(t, "w", `status: {host: h}`)
	observed.ConnectionDetails = map[string][]byte{"pw": []byte("p")}
	result := mustRender(t, modes["Pipeline"](`{name: w, `+base+`, connectionDetails: [{name: password, type: FromConnectionSecretKey, fromConnectionSecretKey: pw},
{name: host, type: FromFieldPath, fromFieldPath: status.host}, {name: port, type: FromValue, value: "1"}]}`), Input{Composite: composite(t, ""), Observed: []Observed{observed}})
	same(t, result.ConnectionDetails, map[string][]byte{"password": []byte("p"), "host": []byte("h"), "port": []byte("1")})
}
