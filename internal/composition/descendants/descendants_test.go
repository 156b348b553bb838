package descendants

import (
	"context"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"
)

func TestWhatAMoveWouldDestroy(t *testing.T) {
	const object = "apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object"
	var hub map[string]*unstructured.Unstructured
	if err := yaml.Unmarshal([]byte(`
config: {`+object+`, spec: {providerConfigRef: {name: eu}, forProvider: {manifest: {kind: ConfigMap}}}, status: {atProvider: {manifest: {}}}}
volume: {`+object+`, spec: {forProvider: {manifest: {kind: PersistentVolumeClaim, metadata: {name: data}}}}}
database: {`+object+`, spec: {forProvider: {manifest: {kind: StatefulSet, spec: {volumeClaimTemplates: [{}]}}}}}
bucket: {apiVersion: s3.example.org/v1, kind: Bucket, spec: {forProvider: {}}}
nested: {apiVersion: example.org/v1, kind: XStore, spec: {resourceRefs: [
  {apiVersion: example.org/v1, kind: XStore, name: nested}, {apiVersion: s3.example.org/v1, kind: Bucket, name: bucket}]}}
`), &hub); err != nil {
		t.Fatal(err)
	}
	read := func(_ context.Context, _ schema.GroupVersionKind, key types.NamespacedName) (*unstructured.Unstructured, error) {
		return hub[key.Name], nil
	}
	for name, want := range map[string]Summary{
		"config":   {Spoke: "eu", Delivered: true},
		"volume":   {Spoke: "default", State: "PersistentVolumeClaim data"},
		"database": {Spoke: "default", State: "the volumes of StatefulSet database"},
		"nested":   {State: "the cloud resource Bucket bucket"},
		"absent":   {State: "Bucket absent, which cannot be found"},
	} {
		ref := map[string]any{"kind": "Bucket", "name": name}
		if child := hub[name]; child != nil {
			ref["apiVersion"], ref["kind"] = child.GetAPIVersion(), child.GetKind()
		}
		got, err := Of(t.Context(), read, &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"resourceRefs": []any{ref}}}})
		if err != nil || got != want {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, want)
		}
	}
}
