package composite

import (
	"testing"
)

func TestWhatOthersAddIsNoDifferenceFromTheRender(t *testing.T) {
	provided := func(s string) string {
		return "apiVersion: cloud.example/v1, kind: Bucket, spec: {forProvider: {" + s + "}}"
	}
	object := func(s string) string {
		return "apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, spec: {forProvider: {manifest: {" + s + "}}}"
	}
	builtin := func(s string) string { return "apiVersion: v1, kind: Secret, " + s }
	for name, c := range map[string]struct {
		kind          func(string) string
		desired, live string
		want          bool
	}{
		"a field filled in":              {provided, "a: 1", "a: 1, b: 2", true},
		"a value changed":                {provided, "a: 1", "a: 2", false},
		"a false removed":                {provided, "a: false", "", false},
		"empty values":                   {provided, "a: {}, b: [], c: null", "", true},
		"tags added and sorted":          {provided, "tags: [{k: b}]", "tags: [{k: a}, {k: b, v: c}]", true},
		"a tag removed":                  {provided, "tags: [{k: a}, {k: b}]", "tags: [{k: a}]", false},
		"a manifest's list reordered":    {object, "args: [a, b]", "args: [b, a]", false},
		"a manifest's list extended":     {object, "args: [a]", "args: [a, b]", false},
		"a manifest's list entry edited": {object, "containers: [{name: a}]", "containers: [{name: a, command: sh}]", false},
		"a manifest's quantity edited":   {object, "cpu: 1000m", `cpu: "1"`, false},
		"a quantity made canonical":      {builtin, "spec: {cpu: 1000m, pods: 5}", `spec: {cpu: "1", pods: "5"}`, true},
		"an empty value dropped":         {builtin, `immutable: false, type: ""`, "", true},
		"stringData":                     {builtin, "stringData: {a: b}", "data: {a: Yg==}", true},
		"stringData edited":              {builtin, "stringData: {a: b}", "data: {a: Yw==}", false},
		"a label removed":                {builtin, "metadata: {labels: {a: b}}", "metadata: {}", false},
		"a finalizer added":              {builtin, "metadata: {finalizers: [a]}", "metadata: {finalizers: [a, b]}", true},
	} {
		if got := hasRenderedFields(parse(t, c.kind(c.desired)), parse(t, c.kind(c.live))); got != c.want {
			t.Errorf("%s: hasRenderedFields is %v, want %v", name, got, c.want)
		}
	}
}
