package store

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func secretAt(name, uid, version string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "n", Name: name, UID: types.UID(uid), ResourceVersion: version},
		Data:       map[string][]byte{"key": []byte("value")},
	}
}

func TestASharedSecretReadsLikeAnyOther(t *testing.T) {
	want := map[string]any{
		"apiVersion": "v1", "kind": "Secret", "data": map[string]any{"key": "dmFsdWU="},
		"metadata": map[string]any{"namespace": "n", "name": "a", "uid": "u", "resourceVersion": "1"},
	}
	if diff := cmp.Diff(want, secretItem(secretAt("a", "u", "1")).Unstructured().Object); diff != "" {
		t.Error(diff)
	}
}

func TestOwnWritesOfSecretsLastUntilTheInformerPassesThem(t *testing.T) {
	k := newKindCache()
	k.namespaced, k.shared = true, true
	h := &secretHandler{k: k}
	expect := func(step, name, want string) {
		t.Helper()
		got := ""
		if item := k.get(types.NamespacedName{Namespace: "n", Name: name}); item != nil {
			got = item.ResourceVersion
		}
		if got != want {
			t.Errorf("%s: %s has the version %q, want %q", step, name, got, want)
		}
	}
	h.OnAdd(secretAt("a", "a1", "2"), true)
	h.OnAdd(secretAt("b", "b1", "1"), true)
	h.endList()

	k.recordWrite(secretItem(secretAt("c", "c1", "5")), false)
	k.recordWrite(secretItem(secretAt("a", "a1", "2")), true)
	h.OnUpdate(nil, secretAt("b", "b1", "3"))
	expect("the informer lags", "c", "5")
	expect("the informer lags", "a", "")

	// Its watch broke. Meanwhile someone deleted c, and made a again.
	h.OnUpdate(nil, secretAt("a", "a2", "9"))
	h.OnUpdate(nil, secretAt("b", "b1", "3"))
	expect("it has listed again", "c", "")
	expect("it has listed again", "a", "9")
	k.recordWrite(secretItem(secretAt("a", "a2", "8")), false)
	expect("an older reply comes late", "a", "9")
}
