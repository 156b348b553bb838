package converge

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/axle-hub/axle/internal/converge/cluster"
)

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
