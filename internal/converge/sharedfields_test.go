package converge

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/axle-hub/axle/internal/converge/cluster"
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

func TestAFailedSearchForMutatorsNamesWhatCouldNotBeListed(t *testing.T) {
	for broken, want := range map[string]string{
		"mutatingwebhookconfigurations": "mutatingwebhookconfigurations",
		"mutatingadmissionpolicies":     "mutatingadmissionpolicies",
		"v1":                            "mutatingadmissionpolicies",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			body := `{resources: [{name: mutatingadmissionpolicies, kind: MutatingAdmissionPolicy}], items: []}`
			if path.Base(r.URL.Path) == broken {
				w.WriteHeader(http.StatusInternalServerError)
				body = `{apiVersion: v1, kind: Status, status: Failure, code: 500, message: down}`
			}
			_, _ = w.Write(toJSON(body))
		}))
		t.Cleanup(server.Close)
		client, err := cluster.Connect(&rest.Config{Host: server.URL}, time.Minute)
		if err != nil {
			t.Fatal(err)
		}
		_, err = findMutators(t.Context(), client, observed(nil))
		expect(t, broken, fmt.Sprint(err), "list "+want+".admissionregistration.k8s.io: down")
	}
}
