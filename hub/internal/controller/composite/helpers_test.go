package composite

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/composition/render"
)

const (
	bucketType = "apiVersion: cloud.example/v1, kind: Bucket, "
	objectType = "apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, "
	// wasRestored is metadata for newComposite.
	wasRestored = "annotations: {" + keys.AnnotationFirstUID + ": earlier}"
)

// created is the creationTimestamp of newComposite.
var created = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

// parse reads the fields of a YAML flow map.
func parse(t *testing.T, fields string) *unstructured.Unstructured {
	t.Helper()
	text, err := yaml.YAMLToJSON([]byte("{" + fields + "}"))
	u := &unstructured.Unstructured{}
	if err != nil || u.UnmarshalJSON(text) != nil {
		t.Fatalf("cannot parse %s: %v", fields, err)
	}
	return u
}

// newComposite returns XApp x with more of its metadata, and more of its top-level fields.
func newComposite(t *testing.T, metadata, fields string) composite {
	t.Helper()
	u := parse(t, "apiVersion: example.org/v1, kind: XApp, metadata: {name: x, uid: uid, generation: 1, "+metadata+"}, "+fields)
	u.SetCreationTimestamp(metav1.NewTime(created))
	return composite{ref: refTo(u), object: u}
}

func bucket(t *testing.T, name, metadata string) *unstructured.Unstructured {
	t.Helper()
	return parse(t, bucketType+"metadata: {name: "+name+", "+metadata+"}, spec: {forProvider: {size: 1}}")
}

func controlledBy(name string) string {
	return "ownerReferences: [{apiVersion: example.org/v1, kind: XApp, name: " + name + ", uid: other, controller: true}]"
}

func present(u *unstructured.Unstructured) child { return child{refTo(u), u} }
func missing(u *unstructured.Unstructured) child { return child{ref: refTo(u)} }

func wants(object, existing *unstructured.Unstructured) *desired {
	return &desired{Resource: render.Resource{Name: "r", Object: object, Existing: existing}}
}

func namesOf[T any](all []T, name func(T) string) string {
	var found []string
	for _, each := range all {
		found = append(found, name(each))
	}
	return strings.Join(found, " ")
}

// checkError wants an error with the given words, or none if they are empty.
func checkError(t *testing.T, name string, err error, words string) {
	t.Helper()
	if (err == nil) != (words == "") || err != nil && !strings.Contains(err.Error(), words) {
		t.Errorf("%s: got the error %v, want %q", name, err, words)
	}
}
