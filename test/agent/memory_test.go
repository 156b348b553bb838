package agent_test

import (
	"fmt"
	"testing"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

const (
	maxAgentMemory = 40 << 20
	applications   = 66
)

// application is five manifests, but for their metadata. The argument is its name.
var application = []string{
	`apiVersion: v1, kind: ConfigMap, data: {application: %[1]s, level: info, endpoint: "https://%[1]s.example.com/api"}`,
	`apiVersion: v1, kind: Secret, stringData: {password: the-password-of-%[1]s}`,
	`apiVersion: v1, kind: ServiceAccount, imagePullSecrets: [{name: %[1]s}]`,
	`apiVersion: v1, kind: Service, spec: {selector: {app: %[1]s}, ports: [{name: http, port: 80, targetPort: 8080}]}`,
	`apiVersion: apps/v1, kind: Deployment, spec: {replicas: 2, selector: {matchLabels: {app: %[1]s}}, template: {
      metadata: {labels: {app: %[1]s}},
      spec: {serviceAccountName: %[1]s, containers: [{
        name: main, image: "registry.example.com/%[1]s:1.0", ports: [{containerPort: 8080}],
        envFrom: [{configMapRef: {name: %[1]s}}, {secretRef: {name: %[1]s}}],
        resources: {requests: {cpu: 100m, memory: 128Mi}}, readinessProbe: {httpGet: {path: /ready, port: 8080}}}]}}}`,
}

func TestTheAgentStaysWithinItsMemoryInBothModes(t *testing.T) {
	t.Parallel()
	s := pullSpoke(t)
	_, marker := s.deliver("marker", "1")
	var objects []testenv.Ref
	for i := range applications {
		name := fmt.Sprint("app-", i)
		for part, manifest := range application {
			objects = append(objects, env.Hub.Applyf(t, `
apiVersion: kubernetes.crossplane.io/v1alpha2
kind: Object
metadata: {name: %[1]s-%[2]s-%[3]d}
spec:
  providerConfigRef: {name: %[1]s}
  forProvider:
    manifest: {metadata: {namespace: %[1]s, name: %[2]s}, %[4]s}`, s.name, name, part, fmt.Sprintf(manifest, name)))
		}
	}
	for _, object := range objects {
		env.Hub.WaitCondition(t, object, keys.Ready, "True")
	}
	t.Logf("peak memory after pull mode: %.1f MiB", float64(s.agent.PeakMemory(t))/(1<<20))

	s.push()
	s.waitMetric("axle_agent_pull_mode", 0)
	s.waitMetric("axle_agent_objects", float64(len(objects)+1))
	s.expectRepair(marker, "1")

	peak := s.agent.PeakMemory(t)
	t.Logf("peak memory after push mode too: %.1f MiB", float64(peak)/(1<<20))
	if peak > maxAgentMemory {
		t.Errorf("that is more than %d MiB", maxAgentMemory>>20)
	}
}
