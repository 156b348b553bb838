package connection

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
)

var (
	ofComposite = Secret{
		Key: client.ObjectKey{Namespace: "dev", Name: "s"}, OwnerKind: schema.FromAPIVersionAndKind("example.org/v1", "XApp"),
		Owner: &metav1.ObjectMeta{Name: "x", UID: "uid"},
	}
	ofClaim = Secret{
		Key: ofComposite.Key, OwnerKind: schema.FromAPIVersionAndKind("example.org/v1", "App"),
		Owner: &metav1.ObjectMeta{Namespace: "dev", Name: "x", UID: "uid"}, Copy: true,
	}
)

func TestWhichSecretsAnOwnerMayWriteAndDelete(t *testing.T) {
	const namesComposite = "annotations: {" + lineage.AnnotationParent + ": XApp.v1.example.org/x}"
	controller := func(kind, name, uid string) string {
		return fmt.Sprintf("ownerReferences: [{apiVersion: example.org/v1, kind: %s, name: %s, uid: %s, controller: true}]", kind, name, uid)
	}
	for name, tc := range map[string]struct {
		secret          Secret
		metadata        string
		secretType      corev1.SecretType
		writes, deletes bool
	}{
		"its own":                       {ofComposite, controller("XApp", "x", "uid"), SecretType, true, true},
		"its own, restored":             {ofComposite, controller("XApp", "x", "old"), SecretType, true, false},
		"its own, orphaned":             {ofComposite, namesComposite, corev1.SecretTypeOpaque, true, false},
		"another's":                     {ofComposite, controller("XApp", "z", "other"), SecretType, false, false},
		"nobody's connection secret":    {ofComposite, "", SecretType, true, false},
		"nobody's other Secret":         {ofComposite, "", corev1.SecretTypeOpaque, false, false},
		"a claim's, restored":           {ofClaim, controller("App", "x", "old"), SecretType, true, true},
		"a claim's, once a composite's": {ofClaim, controller("App", "x", "old") + ", " + namesComposite, SecretType, true, true},
		"a composite's, for a claim":    {ofClaim, controller("XApp", "x", "other"), SecretType, false, false},
	} {
		live := &metav1.ObjectMeta{}
		if err := yaml.UnmarshalStrict([]byte("{namespace: dev, "+tc.metadata+"}"), live); err != nil {
			t.Fatal(err)
		}
		if err := tc.secret.CheckOwner(live, tc.secretType); errors.Is(err, ErrTaken) == tc.writes || tc.secret.controls(live) != tc.deletes {
			t.Errorf("%s: a write gets %v, and it deletes: %v", name, err, tc.secret.controls(live))
		}
	}
}

func TestAKeyStaysExceptInAClaimsCopy(t *testing.T) {
	for want, s := range map[string]Secret{"map[a:MQ== b:Mg==]": ofComposite, "map[b:Mg==]": ofClaim} {
		details := map[string][]byte{"b": []byte("2")}
		first, _ := s.desired(nil, map[string][]byte{"a": []byte("1")})
		second, err := s.desired(first, details)
		if err != nil || fmt.Sprint(second.Object["data"]) != want || !metav1.IsControlledBy(second, s.Owner) {
			t.Fatalf("got %v and %v, want %s", second, err, want)
		}
		if third, err := s.desired(second, details); third != nil || err != nil {
			t.Errorf("the same details are written again: %v, %v", third, err)
		}
		if second.SetOwnerReferences(nil); !metav1.IsControlledBy(must(s.desired(second, details)), s.Owner) {
			t.Error("a stripped owner is not put back")
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
