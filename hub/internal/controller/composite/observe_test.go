package composite

import (
	"slices"
	"testing"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/connection"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
)

func TestACompositeOwnsWhatNamesItWhateverTheUID(t *testing.T) {
	const parent = lineage.AnnotationParent + ": XApp.v1.example.org/x"
	c := newComposite(t, "", "spec: {resourceRefs: [{apiVersion: cloud.example/v1, kind: Bucket, name: listed}]}")
	for name, tc := range map[string]struct {
		name, metadata string
		want           bool
	}{
		"a stale owner":                      {"b", controlledBy("x"), true},
		"a stripped owner":                   {"b", "annotations: {" + parent + "}", true},
		"another controller":                 {"listed", controlledBy("z") + ", annotations: {" + parent + "}", false},
		"retained":                           {"listed", "annotations: {" + parent + ", " + removal.AnnotationRetained + ": record}", false},
		"Crossplane's, listed":               {"listed", "annotations: {" + keys.AnnotationResourceName + ": r}", true},
		"Crossplane's, not listed":           {"b", "annotations: {" + keys.AnnotationResourceName + ": r}", false},
		"an administrator's, listed by hand": {"listed", "", false},
	} {
		if got := c.owns(bucket(t, tc.name, tc.metadata)); got != tc.want {
			t.Errorf("%s: owns is %v", name, got)
		}
	}
}

func TestOnlyAPublishedSecretIsLeftOutOfTheChildren(t *testing.T) {
	const published, composed = "type: " + string(connection.SecretType), "annotations: {" + keys.AnnotationResourceName + ": r}"
	c := newComposite(t, "", "spec: {writeConnectionSecretToRef: {namespace: ns, name: current}}")
	for name, tc := range map[string]struct {
		metadata, fields string
		listed, want     bool
	}{
		"the current one":            {"name: current", published, false, true},
		"the current one, listed":    {"name: current", published, true, true},
		"an earlier one":             {"name: earlier", published, false, true},
		"from an anonymous template": {"name: other", published, true, false},
		"composed under that name":   {"name: current, " + composed, published, false, false},
		"of another type":            {"name: other", "type: Opaque", false, false},
	} {
		secret := parse(t, "apiVersion: v1, kind: Secret, metadata: {namespace: ns, "+tc.metadata+"}, "+tc.fields)
		if got := isOwnConnectionSecret(c.object, secret, tc.listed); got != tc.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestTheIndexOutlivesACompositeOnlyForItsChildren(t *testing.T) {
	var x index
	id, a, b := newComposite(t, "", "").ref.ID(), refTo(bucket(t, "a", "")), refTo(bucket(t, "b", ""))
	x.addChild(id, a)
	x.addChild(id, b)
	x.removeChild(id, b.ID(), true)
	indexed, first := x.get(id, "uid", []lineage.Ref{a, b})
	if !slices.Equal(indexed.present, []lineage.Ref{a}) || !indexed.deleted.Has(b.ID()) {
		t.Errorf("got %+v", indexed)
	}
	if indexed, again := x.get(id, "uid", nil); again != first || len(indexed.deleted) > 0 {
		t.Errorf("the memory is new, or a deletion outlasts its reference: %+v", indexed)
	}
	x.forget(id)
	if indexed, next := x.get(id, "next", nil); next == first || len(indexed.present) != 1 {
		t.Errorf("a successor gets the old memory, or no children: %+v", indexed)
	}
	x.removeChild(id, a.ID(), true)
	if x.forget(id); len(x.entries) > 0 {
		t.Error("the entry is left")
	}
}
