package converge

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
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
