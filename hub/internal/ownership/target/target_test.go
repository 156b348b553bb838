package target

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/converge"
)

func TestAnObjectHasMovedOnOnlyIfItSurelyNamesAnotherResource(t *testing.T) {
	on := func(spoke, name string) Record {
		return Record{Spoke: spoke, Target: converge.Target{APIVersion: "v1", Kind: "ConfigMap", Name: name}}
	}
	resource := on("dev", "a")
	for name, c := range map[string]struct {
		records Records
		want    bool
	}{
		"no target":                         {nil, false},
		"the same":                          {Records{resource}, false},
		"another name":                      {Records{on("dev", "b")}, true},
		"a spoke that may be the same":      {Records{on("alias", "a")}, false},
		"a spoke that it has just moved to": {Records{resource, on("prod", "a")}, true},
	} {
		if got := c.records.MovedOnFrom(resource); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestOnlyANewObjectWithoutReferencesIsStampedWithItsTarget(t *testing.T) {
	recorded := &unstructured.Unstructured{}
	recorded.SetAnnotations(map[string]string{keys.AnnotationTargets: "earlier"})
	for name, c := range map[string]struct {
		spec     string
		existing *unstructured.Unstructured
		want     string
	}{
		"new":             {want: `[{"spoke":"default","apiVersion":"v1","kind":"ConfigMap","name":"a"}]`},
		"with references": {spec: "references: []"},
		"existing":        {existing: recorded, want: "earlier"},
	} {
		desired := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(`{apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {name: a},
  spec: {forProvider: {manifest: {apiVersion: v1, kind: ConfigMap}}, `+c.spec+`}}`), desired); err != nil {
			t.Fatal(err)
		}
		Stamp(desired, c.existing)
		if got := desired.GetAnnotations()[keys.AnnotationTargets]; got != c.want || len(desired.GetFinalizers()) != 1 {
			t.Errorf("%s: the targets are %q and the finalizers %v, want %q and one", name, got, desired.GetFinalizers(), c.want)
		}
	}
}
