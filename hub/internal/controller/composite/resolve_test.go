package composite

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
)

func TestWhichExistingResourcesAreTakenOver(t *testing.T) {
	const (
		retained  = "annotations: {" + removal.AnnotationRetained + ": record, " + lineage.AnnotationParent + ": XApp.v1.example.org/z}"
		composed  = "annotations: {" + keys.AnnotationResourceName + ": r}, labels: {" + keys.LabelComposite + ": "
		namespace = "labels: {" + keys.LabelClaimNamespace + ": dev}"
	)
	c := newComposite(t, namespace, "")
	claimed := parse(t, bucketType+"metadata: {name: b, labels: {"+keys.LabelComposite+": b}}, spec: {claimRef: {name: c}}")
	for name, tc := range map[string]struct {
		live            *unstructured.Unstructured
		fenced, leaving bool
		want            takeover
		refusal         string
	}{
		"nobody's":                      {live: bucket(t, "b", ""), want: adopt},
		"nobody's, behind the fence":    {live: bucket(t, "b", namespace), fenced: true, refusal: "takes over nothing"},
		"another composite's":           {live: bucket(t, "b", controlledBy("z")), refusal: "XApp z controls it"},
		"one that another lets go":      {live: bucket(t, "b", controlledBy("z")), leaving: true, want: inherit},
		"retained":                      {live: bucket(t, "b", retained), want: inherit},
		"retained in the namespace":     {live: bucket(t, "b", retained+", "+namespace), fenced: true, want: inherit},
		"retained across the fence":     {live: bucket(t, "b", retained), fenced: true, refusal: "XApp z controls it"},
		"Crossplane's, of the same top": {live: bucket(t, "b", composed+"x}"), want: noTakeover},
		"Crossplane's, of another top":  {live: bucket(t, "b", composed+"z}"), refusal: "was composed for z"},
		"a claim's composite":           {live: claimed, refusal: "belongs to a claim"},
		"the composite itself":          {live: c.object, leaving: true, refusal: "would compose itself"},
	} {
		got, err := decideTakeover(c, "x", tc.live, tc.fenced, func(_, _ lineage.ID) bool { return tc.leaving })
		if checkError(t, name, err, tc.refusal); got != tc.want || err != nil && !blocked.IsStalled(err) {
			t.Errorf("%s: got %v and %v, want %v", name, got, err, tc.want)
		}
	}
}

func TestNestingRefusesACycleAndTooMuchDepth(t *testing.T) {
	for path, refusal := range map[string]string{
		"a b":                   "",
		"a b a":                 "Composition a composes itself: a > b > a",
		"a b c d e f g h i j":   "",
		"a b c d e f g h i j k": "deeper than the limit of 10",
	} {
		checkError(t, path, nestingError(strings.Fields(path)), refusal)
	}
}
