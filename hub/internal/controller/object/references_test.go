package object

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/trust/redact"
)

func TestReferencesCopyValues(t *testing.T) {
	const (
		configMap  = `{apiVersion: v1, kind: ConfigMap, data: {a: plain}}`
		secret     = `{apiVersion: v1, kind: Secret, metadata: {uid: u, resourceVersion: "7"}, data: {a: aGlkZGVu}}`
		fromSecret = "patchesFrom: {apiVersion: v1, kind: Secret, namespace: shop, name: b, fieldPath: data.a}"
		fromMirror = "patchesFrom: {name: b, fieldPath: status.atProvider.manifest.data.a}, toFieldPath: data.a"
	)
	object := func(atProvider string) string {
		return `{apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, status: {atProvider: {` + atProvider + `}}}`
	}
	truncated, redacted := object("omitted: [data], manifest: {kind: ConfigMap}"), object("manifest: {data: {a: '"+redact.Placeholder+"'}}")
	for name, c := range map[string]struct {
		reference, source string
		report            converge.Report
		value, version    string
		sensitive         bool
		err               string
	}{
		"to the same path":  {reference: "patchesFrom: {apiVersion: v1, kind: ConfigMap, name: b, fieldPath: data.a}", source: configMap, value: "plain", version: `"plain"`},
		"from a mirror":     {reference: fromMirror, source: object("manifest: {data: {a: plain}}"), value: "plain", version: `"plain"`},
		"as fromObject":     {reference: "fromObject: {name: b, fieldPath: data.a}, toFieldPath: spec.forProvider.manifest.data.a", source: configMap, value: "plain", version: `"plain"`},
		"only a dependency": {reference: "dependsOn: {name: b}", source: configMap},
		"a secret is known by its resource's version": {reference: fromSecret, source: secret, value: "aGlkZGVu", version: "u7", sensitive: true},
		"an omitted value comes from the report": {
			reference: fromMirror, source: truncated, report: converge.Report{Live: []byte(`{"data": {"a": "large"}}`)}, value: "large", version: `"large"`,
		},
		"a redacted value comes from the report": {
			reference: fromMirror, source: redacted, report: converge.Report{Unredacted: []byte(`{"metadata": {"uid": "u", "resourceVersion": "8"}, "data": {"a": "hidden"}}`)},
			value: "hidden", version: "u8", sensitive: true,
		},
		"an omitted value is waited for": {reference: fromMirror, source: truncated, err: describe(errNotReported)},
		"a redacted value is waited for": {reference: fromMirror, source: redacted, err: describe(errNotReported)},
		"a missing field is waited for":  {reference: fromMirror, source: object(""), err: "Waiting: waiting for the field status.atProvider.manifest.data.a of Object b"},
		"a secret cannot name the resource": {
			reference: fromSecret + ", toFieldPath: metadata.name", source: secret,
			err: "InvalidSpec: a secret value of Secret shop/b cannot go to metadata.name, which is shown in the status",
		},
		"fromObject stays inside the manifest": {
			reference: "fromObject: {name: b, fieldPath: data.a}, toFieldPath: spec.providerConfigRef.name",
			err:       "InvalidSpec: references[0].toFieldPath must lead into spec.forProvider.manifest",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var got resolved
			references, err := referencesOf(newObject(t, "", "references: [{"+c.reference+"}]").Spec.References)
			if err == nil {
				found := referent{reference: references[0], resource: parse[*unstructured.Unstructured](t, c.source)}
				if found.needsReport(found.resource) {
					found.report = &c.report
				}
				got, err = resolveManifest(parse[*unstructured.Unstructured](t, configMapManifest), "a", []referent{found})
			}
			if equal(t, "the error", describe(err), c.err); err == nil {
				equal(t, "the value", field.Text(got.manifest.Object, "data", "a"), c.value)
				equal(t, "its version", strings.Join(got.versions, ","), c.version)
				equal(t, "whether it is sensitive", len(got.sensitive) > 0, c.sensitive)
			}
		})
	}
}

func TestAResolvedManifestIsCheckedAndNamed(t *testing.T) {
	for manifest, want := range map[string]string{
		configMapManifest:                   "settings",
		`{apiVersion: v1, kind: ConfigMap}`: "a",
		`{apiVersion: v1}`:                  "InvalidSpec: spec.forProvider.manifest needs an apiVersion and a kind",
	} {
		r, err := resolveManifest(&unstructured.Unstructured{Object: parse[map[string]any](t, manifest)}, "a", nil)
		equal(t, manifest, r.manifest.GetName()+describe(err), want)
	}
}
