package converge

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/axle-hub/axle/internal/converge/compare"
)

func TestOnlyAPlaceholderBundleIsDropped(t *testing.T) {
	for manifest, hasPlaceholders := range map[string]bool{
		`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, webhooks: [{}, {clientConfig: {caBundle: %q}}]}`:    true,
		`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {conversion: {webhook: {clientConfig: {caBundle: %q}}}}}`: true,
		`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, spec: {caBundle: %q}}`:                                                      true,
		`{apiVersion: v1, kind: ConfigMap, data: {caBundle: %q}}`:                                                                              false,
	} {
		for _, bundle := range []string{"", "Cg==", "Y2VydA=="} {
			var parsed map[string]any
			if err := yaml.Unmarshal(fmt.Appendf(nil, manifest, bundle), &parsed); err != nil {
				t.Fatal(err)
			}
			DropPlaceholders(parsed)
			if got := string(encode(parsed)); strings.Contains(got, "caBundle") == (hasPlaceholders && bundle != "Y2VydA==") {
				t.Errorf("with the bundle %q, the manifest became %s", bundle, got)
			}
		}
	}
}

func TestRespellings(t *testing.T) {
	for _, c := range []struct {
		want, got any
		same      bool
	}{
		{"2000m", "2", true}, {"2000m", int64(2), true}, {int64(2), "2", true}, {0.5, "500m", true}, {"500m", "0.5", true},
		{"1.5Gi", "1536Mi", true}, {"90s", "1m30s", true},
		{"1.10", "1.1", false}, {"2000m", "3", false}, {"1m", "61s", false}, {"1G", "1Gi", false}, {"a", "A", false},
	} {
		live := map[string]any{"size": c.got, "metadata": map[string]any{"managedFields": []any{
			map[string]any{"manager": "ours", "fieldsV1": map[string]any{"f:other": map[string]any{}}},
			map[string]any{"manager": "operator", "fieldsV1": map[string]any{"f:size": map[string]any{}}},
		}}}
		comparison := compare.Comparison{Manager: "ours", Respelled: func(compare.Difference) bool { return true }}
		if same := len(comparison.Differences(map[string]any{"size": c.want}, live)) == 0; same != c.same {
			t.Errorf("%#v and %#v count as the same: %t", c.want, c.got, same)
		}
	}
}
