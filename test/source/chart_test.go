package source_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"k8s.io/client-go/discovery"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

const chartFile = "{apiVersion: v2, name: app, version: 1.0.0}"

func TestAChartSeesWhatTheHubServes(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	group := tm.name + ".example.com"
	tm.Commit(files{"dev/Chart.yaml": chartFile, "dev/templates/a.yaml": fmt.Sprintf(`
{{- $apis := .Capabilities.APIVersions }}
apiVersion: v1
kind: ConfigMap
metadata: {name: a}
data:
  version: {{ .Capabilities.KubeVersion.Version }}
  has: {{ $apis.Has "policy/v1/PodDisruptionBudget" }} {{ $apis.Has "fleet.axle.dev/v1alpha1" }} {{ $apis.Has "extensions/v1beta1" }} {{ $apis.Has "%[1]s/v1/Note" }}
{{- if not ($apis.Has "%[1]s/v1/Own") }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: owns.%[1]s}
spec: {group: %[1]s, scope: Cluster, names: {kind: Own, plural: owns}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object} } }]}
{{- end }}`, group)})
	src := tm.synced("dev")
	version, err := discovery.NewDiscoveryClientForConfigOrDie(env.Hub.Config()).ServerVersion()
	if err != nil {
		t.Fatal(err)
	}
	if got := env.Hub.Get(t, tm.configMap("a")); got.Str("data.has") != "true true false false" || got.Str("data.version") != version.GitVersion {
		t.Errorf("the hub is %s, and the chart saw %s", version.GitVersion, got)
	}
	crd := testenv.KindOf("apiextensions.k8s.io/v1", "CustomResourceDefinition").Named("owns." + group)
	uid := env.Hub.Get(t, crd).GetUID()

	env.Hub.ApplyAll(t, tm.platform())
	env.Hub.WaitField(t, tm.configMap("a"), "data.has", "true true false true")
	if got := tm.wake(src); env.Hub.Get(t, crd).GetUID() != uid || got.Str("status.resources.total") != "2" {
		t.Errorf("the chart lost the CRD that it brings where it is missing: %s", got)
	}
}

// generating has a password and a certificate.
var generating = files{"dev/Chart.yaml": chartFile, "dev/templates/a.yaml": `
{{- $cert := genSelfSignedCertWithKey "a" nil nil 9 (genPrivateKey "ecdsa") }}
apiVersion: v1
kind: Secret
metadata: {name: generated}
data: {password: {{ randAlphaNum 20 | b64enc }}, cert: {{ b64enc $cert.Cert }}, key: {{ b64enc $cert.Key }} }`}

func TestGeneratedValuesOutlastRestartsCommitsAndTheirRecord(t *testing.T) {
	tm := newTeam(t)
	tm.Commit(generating)
	src := tm.synced("dev")
	secret, sum := testenv.Secret.In(tm.name, "generated"), sha256.Sum256([]byte(src.Name))
	record := testenv.Secret.In(testenv.HubNamespace, fmt.Sprintf("axle-generated-%x", sum[:8]))
	first := env.Hub.Get(t, secret)
	unchanged := func(by string) {
		t.Helper()
		if env.Hub.Get(t, secret).GetResourceVersion() != first.GetResourceVersion() {
			t.Fatalf("%s changed the Secret", by)
		}
	}

	before := env.Hub.Requests(t)
	env.Axle.Restart(t)
	tm.wake(src)
	unchanged("a restart")
	if got := env.Hub.Requests(t).Since(before).Writes().Of("secrets"); got.Total() > 0 {
		t.Errorf("a restart wrote %v", got)
	}
	tm.push(src, files{"dev/templates/z.yaml": configMap("z", "{{ randAlphaNum 20 }}")})
	unchanged("a commit with another such value")

	// An earlier release applied the Secret, and kept no record.
	remake := func(gone ...testenv.Ref) {
		env.Run(t, "source", "suspend", src.Name).OK(t)
		for _, ref := range gone {
			env.Hub.Delete(t, ref)
		}
		env.Run(t, "source", "resume", src.Name).OK(t)
		env.Hub.WaitExists(t, record)
	}
	remake(record)
	unchanged("the loss of the record")

	text := env.Hub.Get(t, tm.configMap("z")).Str("data.text")
	remake(record, secret)
	if env.Hub.Get(t, secret).Str("data.password") == first.Str("data.password") || env.Hub.Get(t, tm.configMap("z")).Str("data.text") != text {
		t.Error("deleting the record and the Secret did not renew just the Secret")
	}
	if strings.Contains(env.Axle.Log()+env.Hub.Get(t, src).String(), text) {
		t.Error("a generated value is in the log or the status")
	}
}
