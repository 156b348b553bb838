package composite

import (
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestHubAndRenderCommandAgree(t *testing.T) {
	const resources = `
- name: derived
  base: {apiVersion: cloud.test.axle.dev/v1, kind: Bucket, metadata: {labels: {tier: gold}}, spec: {forProvider: {tags: [a, b]}}}
  patches:
  - {fromFieldPath: metadata.uid, toFieldPath: spec.forProvider.id}
  - {fromFieldPath: spec.size, toFieldPath: spec.forProvider.size, transforms: [{type: math, math: {type: Multiply, multiply: 2}}]}
- name: named
  base: {apiVersion: cloud.test.axle.dev/v1, kind: Bucket, spec: {forProvider: {}}}
  patches:
  - {fromFieldPath: spec.claimRef.namespace, toFieldPath: metadata.name}
`
	for mode, spec := range map[string]string{
		"Resources": "resources:" + resources,
		"Pipeline": `mode: Pipeline
pipeline:
- step: render
  functionRef: {name: function-patch-and-transform}
  input:
    apiVersion: pt.fn.crossplane.io/v1beta1
    kind: Resources
    resources:
` + indent(resources, 4),
	} {
		t.Run(mode, func(t *testing.T) {
			s := parallelScene(t)
			composition := env.Hub.Get(t, s.composition("NAME", xapp, spec))
			composite := env.Hub.WaitCondition(t, s.compositeOf(s.claim("size: 3")), "Synced", "True")
			printed := testenv.Run(t, "render",
				env.WriteFile(t, "xr.yaml", composite.String()), env.WriteFile(t, "composition.yaml", composition.String())).OK(t)

			onHub := env.Hub.List(t, bucket, "crossplane.io/composite="+composite.GetName())
			if want, got := essentials(testenv.Parse(t, printed)), essentials(onHub); len(got) != 2 || !cmp.Equal(want, got) {
				t.Errorf("axle render (-) and the hub (+), which has %d: %s", len(got), cmp.Diff(want, got))
			}
		})
	}
}

// essentials returns each Bucket but for what the API server and the hub's own records add.
func essentials(resources []testenv.Resource) map[string][]any {
	all := map[string][]any{}
	for _, r := range resources {
		annotations := r.GetAnnotations()
		maps.DeleteFunc(annotations, func(key, _ string) bool { return strings.HasPrefix(key, "state.axle.dev/") })
		if r.GetKind() == bucket.Kind {
			all[r.GetName()] = []any{r.GetLabels(), annotations, r.GetOwnerReferences(), r.Field("spec")}
		}
	}
	return all
}
