package agent_test

import (
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestAReadOnlyAgentReportsDriftAndTheHubRepairsIt(t *testing.T) {
	t.Parallel()
	reader := dev.ServiceAccount(t, testenv.Name(t), `
- {apiGroups: ["*"], resources: ["*"], verbs: [list, watch]}
- {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
- {apiGroups: [""], resources: [secrets, namespaces], verbs: [create]}
- {apiGroups: [""], resources: [secrets], resourceNames: [axle-agent-identity], verbs: [get, update]}
- {apiGroups: [""], resources: [secrets], resourceNames: [axle-agent-store], verbs: [get]}`)
	// The hub may not watch, so all that it hears of the drift comes from the agent.
	writer := dev.ServiceAccount(t, testenv.Name(t), `
- {apiGroups: [""], resources: [configmaps], verbs: [get, create, patch, delete]}
- {apiGroups: [""], resources: [nodes, namespaces], verbs: [get, list, watch]}`)
	s := newSpoke(t, "--kubeconfig="+env.WriteFile(t, "kubeconfig", testenv.Kubeconfig(t, reader)))
	env.RegisterConfig(t, s.name, writer)
	s.agent.Start(t)
	s.waitConnected("True")
	object, resource := s.deliver("app", "wanted")

	dev.Patch(t, resource, `data: {value: found}`, client.FieldOwner("by-hand"))
	dev.WaitField(t, resource, "data.value", "wanted")
	env.Hub.WaitField(t, object, "status.drift[0].manager", "by-hand")
	got := env.Hub.WaitCondition(t, object, keys.Drifted, "False")
	if got.Str("status.drift[0].time") == "" || got.Str("status.drift[0].found") == got.Str("status.drift[0].wanted") {
		t.Errorf("the drift is not kept:\n%s", got)
	}
	dev.Delete(t, resource)
	dev.WaitField(t, resource, "data.value", "wanted")
	env.Hub.WaitCondition(t, object, keys.Healthy, "True")
	if stored := s.stored(); len(stored) > 0 {
		t.Errorf("a push agent stores %v", stored)
	}
}
