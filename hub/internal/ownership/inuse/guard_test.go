package inuse

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/axle-hub/axle/apis/apiextensions/v1beta1"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
)

func TestWhichResourcesASideOfAUsageSelects(t *testing.T) {
	childOf := func(name string) map[string]string {
		return map[string]string{lineage.AnnotationParent: "XApp.v1.example.org/" + name}
	}
	u := &v1beta1.Usage{ObjectMeta: metav1.ObjectMeta{Annotations: childOf("x")}}
	for name, tc := range map[string]struct {
		side     string
		resource metav1.ObjectMeta
		want     bool
	}{
		"by name":                {"kind: Bucket, resourceRef: {name: b}", metav1.ObjectMeta{Name: "b"}, true},
		"another kind":           {"kind: Queue, resourceRef: {name: b}", metav1.ObjectMeta{Name: "b"}, false},
		"a namespaced namesake":  {"kind: Bucket, resourceRef: {name: b}", metav1.ObjectMeta{Namespace: "dev", Name: "b"}, false},
		"a name over a selector": {"kind: Bucket, resourceRef: {name: a}, resourceSelector: {}", metav1.ObjectMeta{Name: "b"}, false},
		"by label":               {"kind: Bucket, resourceSelector: {matchLabels: {a: b}}", metav1.ObjectMeta{Labels: map[string]string{"a": "b"}}, true},
		"without the label":      {"kind: Bucket, resourceSelector: {matchLabels: {a: b}}", metav1.ObjectMeta{}, false},
		"a sibling":              {"kind: Bucket, resourceSelector: {matchControllerRef: true}", metav1.ObjectMeta{Annotations: childOf("x")}, true},
		"another's child":        {"kind: Bucket, resourceSelector: {matchControllerRef: true}", metav1.ObjectMeta{Annotations: childOf("z")}, false},
	} {
		var side v1beta1.UsageResource
		if err := yaml.UnmarshalStrict([]byte("{apiVersion: cloud.example/v1, "+tc.side+"}"), &side); err != nil {
			t.Fatal(err)
		}
		if got := Selects(u, side, schema.GroupKind{Group: "cloud.example", Kind: "Bucket"}, &tc.resource); got != tc.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
