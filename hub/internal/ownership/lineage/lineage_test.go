package lineage

import (
	"errors"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var appKind = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "App"}

// dependent returns a resource with that AnnotationParent, and with the App of that name as its controller.
func dependent(namespace, parent, controller string) *metav1.ObjectMeta {
	o := &metav1.ObjectMeta{Namespace: namespace, Annotations: map[string]string{AnnotationParent: parent}}
	if controller != "" {
		o.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "App", Name: controller, Controller: new(true)}}
	}
	return o
}

func TestTheStoredParentReadsBack(t *testing.T) {
	for stored, ref := range map[string]Ref{
		"App.v1.example.com/shop":     {appKind, "", "shop"},
		"App.v1.example.com/dev/shop": {appKind, "dev", "shop"},
	} {
		if got, ok := Parent(dependent("", stored, "")); ref.Mark() != stored || got != ref || !ok {
			t.Errorf("%s is stored as %s, and %s reads as %s", ref, ref.Mark(), stored, got)
		}
	}
}

func TestParentAndControllerCarryTheNamespace(t *testing.T) {
	for name, c := range map[string]struct {
		o                  metav1.Object
		parent, controller string
	}{
		"no owner":                      {dependent("dev", "", ""), " ", " "},
		"a cluster-scoped composite":    {dependent("dev", "App.v1.example.com/shop", "shop"), "App shop", "App shop"},
		"a namespaced composite":        {dependent("dev", "App.v1.example.com/dev/shop", "shop"), "App dev/shop", "App dev/shop"},
		"a parent in another namespace": {dependent("dev", "App.v1.example.com/prod/shop", "shop"), "App prod/shop", "App shop"},
		"another controller":            {dependent("dev", "App.v1.example.com/dev/shop", "other"), "App dev/shop", "App other"},
		"a damaged annotation":          {dependent("", "shop", "shop"), "App shop", "App shop"},
	} {
		parent, _ := Parent(c.o)
		controller, _ := Controller(c.o)
		if parent.String() != c.parent || controller.String() != c.controller {
			t.Errorf("%s: the parent is %q and the controller %q, want %q and %q", name, parent, controller, c.parent, c.controller)
		}
	}
}

func TestAnOwnerOfANamespacedKindIsBesideItsDependent(t *testing.T) {
	for name, c := range map[string]struct {
		stated     string
		namespaced bool
		err        error
		want       string
	}{
		"a namespaced kind":     {namespaced: true, want: "dev"},
		"a cluster-scoped kind": {},
		"an unknown kind":       {err: errors.New("not served")},
		"a stated namespace":    {stated: "prod", namespaced: true, want: "prod"},
	} {
		scope := func(schema.GroupVersionKind) (bool, error) { return c.namespaced, c.err }
		if got := Locate(Ref{appKind, c.stated, "shop"}, dependent("dev", "", "shop"), scope); got.Namespace != c.want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestANamesakeInAnotherNamespaceIsNotTheParent(t *testing.T) {
	for _, o := range []metav1.Object{dependent("dev", "", "shop"), dependent("dev", "App.v1.example.com/dev/shop", "")} {
		for namespace, want := range map[string]bool{"dev": true, "prod": false} {
			if got := IsChild(o, Ref{appKind, namespace, "shop"}.ID()); got != want {
				t.Errorf("%v is a child of %s/shop: %v", o, namespace, got)
			}
		}
	}
}
