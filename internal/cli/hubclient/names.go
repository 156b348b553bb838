package hubclient

import (
	"slices"
	"strings"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/field"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
)

// Argument returns the arguments that name a claim or a composite in a command, as in "webapp/shop -n prod".
func Argument(u *unstructured.Unstructured) string {
	ref := strings.ToLower(u.GetKind()) + "/" + u.GetName()
	if u.GetNamespace() == "" {
		return ref
	}
	return ref + " -n " + u.GetNamespace()
}

// Title names a resource in a message, as in "WebApp prod/shop".
func Title(u *unstructured.Unstructured) string {
	return u.GetKind() + " " + strings.TrimPrefix(u.GetNamespace()+"/"+u.GetName(), "/")
}

// SpokeOfObject returns the name of the spoke that an Object delivers to.
func SpokeOfObject(object *unstructured.Unstructured) string {
	spec := objectv1.ObjectSpec{ProviderConfigRef: &objectv1.ConfigReference{Name: field.Text(object.Object, "spec", "providerConfigRef", "name")}}
	return spec.Spoke()
}

func matchesKind(names *extv1.CustomResourceDefinitionNames, group, given string) bool {
	given = strings.TrimSuffix(strings.ToLower(given), "."+group)
	return given == strings.ToLower(names.Kind) || given == names.Plural || slices.Contains(names.ShortNames, given)
}
