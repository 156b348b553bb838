package folder

import (
	"strings"
	"testing"
)

// saysNoSecret checks errors for the password hunter2 as text, in upper case, in base64 and as bytes.
func saysNoSecret(t *testing.T, cases map[string]repo) {
	t.Helper()
	for want, r := range cases {
		_, err := documents(t.Context(), r.fs(), "dev", Options{})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "dev") {
			t.Errorf("got %v, want %q", err, want)
			continue
		}
		for _, form := range []string{"hunter", "HUNTER", "aHVudGVy", "104 117 110"} {
			if strings.Contains(err.Error(), form) {
				t.Errorf("a secret is in %v", err)
			}
		}
	}
}

func TestKustomizesErrorsShowNoSecret(t *testing.T) {
	with := func(text string) repo {
		return repo{
			"dev/kustomization.yaml": text, "dev/bad.env": "a=hunter2\xff",
			"dev/s.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: hunter2}}",
		}
	}
	patched := func(patch string) repo {
		return with("resources: [s.yaml]\npatches: [{target: {kind: Secret}, patch: '" + patch + "'}]")
	}
	const generated = "secretGenerator: [{name: g, literals: [a=hunter2]}]\n"
	saysNoSecret(t, map[string]repo{
		"has invalid utf8 bytes":                        with("secretGenerator: [{name: g, envs: [bad.env]}]"),
		"illegally repeats the key":                     with("secretGenerator: [{name: g, literals: [hunter2=, hunter2=]}]"),
		"cannot merge or replace":                       with("secretGenerator: [{name: g, behavior: merge, literals: [a=hunter2]}]"),
		"kustomization.yaml:1: it names no file":        with("secretGenerator: [{name: g, files: [a=hunter2]}]"),
		"kustomization.yaml:2: it names no file":        with("\nsecretGenerator: [{name: g, envs: [a=hunter2]}]"),
		"kustomization.yaml:3: it names no file":        with("\n\npatchesStrategicMerge: ['stringData: {a: hunter2}']"),
		"unknown field":                                 with("secretGenerator: [{name: g, literals: [a=b], hunter2}]"),
		"testing value /stringData/a failed":            patched(`[{"op": "test", "path": "/stringData/a", "value": "hunter22"}]`),
		"doc is missing path":                           patched(`[{"op": "add", "path": "/a/b", "value": "hunter2"}]`),
		"unable to parse SM or JSON patch":              patched(`stringData: {a: hunter2}`),
		"wrong node kind":                               patched(`{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: hunter2}`),
		"Secret.v1.[noGrp]/other.[noNs]":                with("patches: [{patch: '{apiVersion: v1, kind: Secret, metadata: {name: other}, stringData: {a: hunter2}}'}]"),
		"options.index 5 is out of bounds":              with(generated + "replacements: [{source: {kind: Secret, fieldPath: data.a, options: {delimiter: ':', index: 5}}, targets: [{select: {kind: Secret}}]}]"),
		"considering field 'stringData/a/b' of object":  with("resources: [s.yaml]\nlabels: [{pairs: {a: b}, fields: [{path: stringData/a/b, create: true}]}]"),
		"namespace transformation produces ID conflict": with("namespace: a\nsecretGenerator: [{name: g, namespace: b, literals: [a=hunter2]}, {name: g, namespace: c, literals: [a=hunter2]}]"),
	})
}

func TestHelmsErrorsShowNoSecret(t *testing.T) {
	with := func(name, text string) repo {
		r := repo{"dev/Chart.yaml": chartYAML, "dev/values.yaml": "{password: hunter2, odd: '{{ hunter2 }}'}"}
		r["dev/"+name] = text
		return r
	}
	printing := func(text string) repo { return with("templates/a.yaml", text) }
	saysNoSecret(t, map[string]repo{
		"dev/templates/a.yaml:1:3): (redacted)":      printing(`{{ fail (upper .Values.password) }}`),
		"the password (redacted) is weak":            printing(`{{ fail (printf "the password %s is weak" (b64enc .Values.password)) }}`),
		"give a size for (redacted)":                 printing(`{{ required (printf "give a size for %s" .Values.password) .Values.size }}`),
		"give a size, please":                        printing(`{{ required "give a size, please" .Values.size }}`),
		"error calling mustToDate":                   printing(`{{ mustToDate "2006" .Values.password }}`),
		"range can't iterate over":                   printing(`{{ range .Values.password }}{{ end }}`),
		"error calling tpl":                          printing(`{{ tpl .Values.odd . }}`),
		"at <.Values.db.host>: nil pointer":          printing(`{{ .Values.db.host }}`),
		"a.yaml:1: the value of a is a YAML alias":   printing(`a: *{{ .Values.password }}`),
		"a.yaml:2: the value of a has a YAML tag":    printing("kind: A\na: !{{ .Values.password }}"),
		"a.yaml:3: the value of a is a YAML comment": printing("kind: Secret\nstringData:\n  a: #{{ .Values.password }}"),
		"values.yaml:1: the value of password has a": with("values.yaml", "password: !hunter2"),
		"cannot load values.yaml":                    with("values.yaml", "hunter2"),
		"'/password': (redacted) does not match":     with("values.schema.json", `{"properties": {"password": {"pattern": "^x"}}}`),
		"'/password': (redacted) is not valid":       with("values.schema.json", `{"$schema": "http://json-schema.org/draft-07/schema#", "properties": {"password": {"format": "email"}}}`),
	})
}
