package agent_test

import (
	"testing"

	"google.golang.org/grpc/codes"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/internal/sandbox"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// Where a test needs a second cluster, the hub's own plays it.

func (s *spoke) agentOn(c *testenv.Cluster) *testenv.Process {
	return env.NewAgent(s, s.name, c, testenv.AgentOptions{Flags: []string{"--namespace=" + s.name}})
}

func TestAPushAgentOnAnotherClusterIsNotBelieved(t *testing.T) {
	t.Parallel()
	s := newSpoke(t)
	dev.Applyf(t, "{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", s.name)
	s.push()
	object, resource := s.deliver("app", "wanted")

	stray := s.agentOn(env.Hub)
	stray.Start(t)
	env.Hub.WaitCondition(t, s.config, keys.AgentConnected, "False", spokev1.ReasonAgentOnAnotherCluster)
	s.expectRepair(resource, "wanted") // The hub still watches for itself.
	env.Hub.WaitCondition(t, object, keys.Healthy, "True")
	env.Hub.WaitCondition(t, s.config, spokev1.Identified, "True")

	stray.Stop(t)
	s.agentOn(dev).Start(t)
	s.waitConnected("True")
}

func TestAPullAgentOnAnotherClusterGetsNothingUntilItIsAccepted(t *testing.T) {
	t.Parallel()
	s := pullSpoke(t)
	object, resource := s.deliver("app", "1")
	s.agent.Stop(t)

	// A restore of the spoke's Secrets brings the agent's certificate and its store along.
	env.Hub.Applyf(t, "{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", s.name)
	for _, name := range append(s.stored(), "axle-agent-identity") {
		secret := dev.Get(t, testenv.Secret.In(s.name, name))
		secret.SetResourceVersion("")
		must(t, env.Hub.Client.Create(t.Context(), secret.Unstructured))
	}
	moved := s.agentOn(env.Hub)
	moved.Start(t)
	moved.WaitLog(t, "was for another cluster")
	env.Hub.WaitCondition(t, s.config, spokev1.Identified, "False", "axle spoke accept")
	env.Hub.WaitCondition(t, s.config, keys.Reachable, "False", spokev1.ReasonClusterChanged)
	s.ask("app", "2")
	env.Hub.WaitCondition(t, object, keys.Synced, "False", "another cluster")
	if env.Hub.Exists(t, resource) {
		t.Error("the resource was delivered to the other cluster")
	}

	env.Run(t, "spoke", "accept", s.name).OK(t)
	env.Hub.WaitField(t, resource, "data.value", "2")
	env.Hub.WaitCondition(t, object, keys.Synced, "True")
	env.Hub.WaitCondition(t, s.config, keys.Reachable, "True")
	dev.WaitField(t, resource, "data.value", "1")
}

func TestAPullAgentDoesNotRefillAClusterThatWasWipedUnderIt(t *testing.T) {
	t.Parallel()
	s, cluster := newSpoke(t), env.StartCluster(t, sandbox.Spec{})
	s.pull()
	s.agentOn(cluster).Start(t)
	resource := testenv.ConfigMap.In("default", s.name)
	object := env.Hub.Applyf(t, `{apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {name: %[1]s},
  spec: {providerConfigRef: {name: %[1]s}, forProvider: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default}}}}}`, s.name)
	env.Hub.WaitCondition(t, object, keys.Ready, "True")

	must(t, cluster.Wipe(t.Context()))
	env.Hub.WaitCondition(t, s.config, spokev1.Identified, "False")
	env.Hub.WaitCondition(t, object, keys.Synced, "False", "another cluster")
	if cluster.Exists(t, resource) {
		t.Error("the agent applied to the new cluster")
	}
	env.Run(t, "spoke", "accept", s.name).OK(t)
	cluster.WaitExists(t, resource)
}

func TestAnAgentThatStatesNoClusterIsServedUnchecked(t *testing.T) {
	t.Parallel()
	name := testenv.Name(t)
	config, p := testenv.ProviderConfig.Named(name), joinedPeer(t, name)
	p.connect(&agentv1.Hello{ClusterId: "first"})
	env.Hub.WaitCondition(t, config, spokev1.Identified, "True")
	_, err := p.tryConnect(&agentv1.Hello{ClusterId: "not\na UID"})
	expectCode(t, "a malformed identity", err, codes.InvalidArgument)

	stream := p.connect(&agentv1.Hello{})
	ask(t, name, "app", "1")
	for sent := false; !sent; {
		m, err := stream.Recv()
		must(t, err)
		sent = len(m.GetChanges().GetSet()) > 0
	}
	env.Hub.WaitCondition(t, config, spokev1.Identified, "Unknown", spokev1.ReasonCheckOff, "upgrade the agent")
}
