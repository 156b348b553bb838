package packages

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"sigs.k8s.io/yaml"

	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
)

const repository = "registry.example.com/vendor/"

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}

// newProvider returns a Provider that asks for an image in the repository. spec holds further fields.
func newProvider(t *testing.T, name, image, spec string, revisions ...pkgv1.Revision) *packageState {
	t.Helper()
	pkg := parse[*pkgv1.Provider](t, `{metadata: {name: `+name+`, uid: u}, spec: {package: "`+repository+image+`", `+spec+`}}`)
	return &packageState{key: key{pkgv1.KindProvider, name}, pkg: pkg, revisions: revisions}
}

// newRevision returns a pulled revision that is named after its image. contents holds the fields of spec.contents.
func newRevision(t *testing.T, image string, state pkgv1.RevisionState, contents string) pkgv1.Revision {
	t.Helper()
	return parse[*pkgv1.ProviderRevision](t, `{metadata: {name: "`+image+`"}, spec: {image: "`+repository+image+`", desiredState: `+string(state)+`, contents: {`+contents+`}}}`)
}

// crds returns the field of spec.contents that lists these CRDs.
func crds(names ...string) string {
	text := "objects: ["
	for _, name := range names {
		text += "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: " + name + "}, "
	}
	return text + "]"
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func message(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
