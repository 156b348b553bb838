package object

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"sigs.k8s.io/yaml"

	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/internal/converge"
)

const configMapManifest = `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: settings}}`

var settings = configMapOn("dev", "settings")

func configMapOn(spoke, name string) target.Record {
	return target.Record{Spoke: spoke, Target: converge.Target{APIVersion: "v1", Kind: "ConfigMap", Namespace: "shop", Name: name}}
}

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}

// newObject returns the Object "a", which asks the spoke dev for a ConfigMap. The arguments hold further fields.
func newObject(t *testing.T, metadata, spec string) *objectv1.Object {
	t.Helper()
	return parse[*objectv1.Object](t, `{metadata: {name: a, uid: u, generation: 1, `+metadata+`},
  spec: {providerConfigRef: {name: dev}, forProvider: {manifest: `+configMapManifest+`}, `+spec+`}}`)
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// describe returns an error as the condition Synced would show it.
func describe(err error) string {
	if err == nil {
		return ""
	}
	return reasonOf(err) + ": " + err.Error()
}
