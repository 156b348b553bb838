//go:build integration

// Tracing the secrets of a chart builds it many times, each time in a child process.

package diff_test

import (
	"fmt"
	"testing"
)

func TestChartsThatMakeASecret(t *testing.T) {
	chart := func(dir, inSecret string) repo {
		return repo{
			dir + "/Chart.yaml":       "{apiVersion: v2, name: app, version: 1.0.0}",
			dir + "/values.yaml":      "{name: c, tag: one, db: {password: 'Planted&word'}}",
			dir + "/templates/s.yaml": "---\n" + fmt.Sprintf(aSecret, inSecret),
			dir + "/templates/c.yaml": "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Values.name }} }, data: {tag: {{ .Values.tag }}, " + copiesOf(".Values.db.password") + "} }",
		}
	}
	base := chart("environments/dev", ".Values.db.password | sha1sum")
	says(t, hidesCopies(t, base, base.edit(t, "environments/dev/values.yaml", "tag: one", "tag: two")), "-   tag: one", "+   tag: two")
	says(t, hidesCopies(t, repo{}, chart("environments/dev", "print (randAlpha 9) .Values.db.password")), "+   tag: (hidden)")

	// The change drops the Secret, and adds the resource with the copies.
	hidesCopies(t, base.with("environments/dev/templates/c.yaml", ""), base.with("environments/dev/templates/s.yaml", ""))
	// The Secret is in another folder.
	hidesCopies(t, repo{}, base.with("environments/dev/templates/s.yaml", "").
		with("environments/prod/s.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: 'Planted&word'}}"))

	below := chart("environments/dev/app", ".Values.db.password").with("environments/dev/plain.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: p}, data: {v: one}}")
	says(t, hidesCopies(t, repo{}, below), "+   tag: (hidden)", "+   v: one")
}

func TestKustomizationsThatMakeASecret(t *testing.T) {
	base := repo{
		"environments/dev/kustomization.yaml": "resources: [../../base]",
		"base/kustomization.yaml":             "resources: [c.yaml]\nsecretGenerator: [{name: s, literals: ['a=Planted&word']}]\n",
		"base/c.yaml":                         "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {v: one, copy0: 'pg://me:Planted%26word@db', copy1: bWU6UGxhbnRlZCZ3b3Jk}}",
	}
	says(t, hidesCopies(t, repo{}, base), "+   v: one")
	base["base/kustomization.yaml"] += "replacements: [{source: {kind: Secret, fieldPath: data.a, options: {delimiter: Z, index: 0}}, targets: [{select: {kind: ConfigMap}, fieldPaths: [data.copy0]}]}]"
	says(t, hidesCopies(t, repo{}, base), "+   v: (hidden)")
}

func TestAChartsRandomValuesAreNoChange(t *testing.T) {
	base := repo{
		"environments/dev/Chart.yaml":       "{apiVersion: v2, name: a, version: 1.0.0}",
		"environments/dev/templates/s.yaml": `{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: "{{ randAlphaNum 16 }}", at: "{{ now }}"} }`,
		"environments/dev/templates/c.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {id: "{{ randAlphaNum 16 }}", v: one} }`,
	}
	check(t, base, base)
	next := base.edit(t, "environments/dev/templates/c.yaml", "v: one", `v: "{{ randAlphaNum 16 }}"`)
	says(t, check(t, base, next, "dev: Changed ConfigMap on ").Text(false), "the hub keeps its own")
}
