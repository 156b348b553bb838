package mark

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestTheStoredFormatDoesNotChange(t *testing.T) {
	for text, m := range map[string]Mark{
		"a d1":             {Holder: "a", Digest: "d1"},
		"a d1 handed-over": {Holder: "a", Digest: "d1", State: HandedOver},
		"a d1 guest yielded adopted hub=h namespace=n pull-secrets=p,q retained": {
			Holder: "a", Digest: "d1", Guest: true, Yielded: true, Adopted: true, Hub: "h", ClaimNamespace: "n", PullSecrets: "p,q", State: Retained,
		},
	} {
		if m.String() != text || Parse(text+" newer=flag") != m {
			t.Errorf("%q is read as %+v, and written as %q", text, Parse(text), m)
		}
	}
	if got := Key("a") + " " + Manager("a"); got != "object.axle.dev/ca978112ca1bbdcafac2 object.axle.dev/a" {
		t.Errorf("the key and the manager are %s", got)
	}
}

func TestHoldersAreThoseThatManageFields(t *testing.T) {
	long := strings.Repeat("long.", 50) + "one"
	live := &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{
		"annotations": map[string]any{Key("a"): "a d1", Key("b"): "b d1 retained", Key(long): long + " d1", Key("copied"): "copied d1"},
		"managedFields": []any{
			map[string]any{"manager": Manager(long)}, map[string]any{"manager": "kubectl"},
			map[string]any{"manager": Manager("b")}, map[string]any{"manager": Manager("a")},
		},
	}}}
	if got := Holders(live); !slices.Equal(got, []string{"a", "b", long}) || len(Manager(long)) > maxManagerLength {
		t.Errorf("the holders are %q, and a manager is %q", got, Manager(long))
	}
	if got := OtherHolders(live, long); !slices.Equal(got, []string{"a"}) {
		t.Errorf("the others that want it are %q", got)
	}
	if got := HolderInState(live, Retained); got != "b" {
		t.Errorf("it is retained by %q", got)
	}
}
