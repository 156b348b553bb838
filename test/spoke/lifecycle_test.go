package spoke_test

import (
	"strings"
	"testing"

	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestASpokeIsAddedChangedAndRemovedWhileTheHubRuns(t *testing.T) {
	t.Parallel()
	name := testenv.Name(t)
	object, resource := applyObject(t, name, name, "1") // before its spoke exists
	config := env.Register(t, name, dev)
	dev.WaitExists(t, resource)
	env.Hub.WaitCondition(t, config, keys.Synced, "True")
	env.Hub.WaitCondition(t, config, keys.AgentConnected, "False")
	if got := env.Hub.WaitCondition(t, config, keys.Reachable, "True"); !strings.HasPrefix(got.Str("status.version"), "v1.") {
		t.Errorf("no version in\n%s", got)
	}

	env.Hub.Patch(t, config, `spec: {credentials: {source: InjectedIdentity, secretRef: null}}`)
	env.Hub.WaitCondition(t, config, spokev1.Identified, "False")
	env.Run(t, "spoke", "accept", name).OK(t)
	env.Hub.WaitExists(t, resource)

	env.Hub.Delete(t, object)
	env.Hub.WaitGone(t, resource)
	env.Hub.Delete(t, config)
	env.Hub.WaitGone(t, config)
	testenv.Eventually(t, func() error {
		return testenv.Expect(!env.Axle.Metrics(t).Has("axle_drift_total", "spoke="+name), "the hub still has the spoke")
	})
}

func TestCapacityIsWhatReadyNodesHaveFree(t *testing.T) {
	t.Parallel()
	name := testenv.Name(t)
	node := dev.Applyf(t, "apiVersion: v1\nkind: Node\nmetadata: {name: %s}", name)
	dev.PatchStatus(t, node, `status: {allocatable: {cpu: "4", memory: 8Gi, pods: "10"}, conditions: [{type: Ready, status: "True"}]}`)
	dev.Applyf(t, `
apiVersion: v1
kind: ServiceAccount
metadata: {name: %[1]s}
---
apiVersion: v1
kind: Pod
metadata: {name: %[1]s}
spec:
  nodeName: %[1]s
  serviceAccountName: %[1]s
  containers: [{name: main, image: app, resources: {requests: {cpu: 1500m, memory: 2Gi}}}]`, name)

	pull := applyConfig(t, name+"-pull", "credentials: {source: Agent}")
	env.StartAgent(t, pull.Name, dev)
	for _, config := range []testenv.Ref{env.Register(t, name, dev), pull} {
		env.Hub.WaitField(t, config, "status.capacity", map[string]any{"cpu": "2500m", "memory": "6Gi", "pods": "9"})
	}
}

func TestALostSpokeSaysSoAndCatchesUp(t *testing.T) {
	t.Parallel()
	// The hub watches nodes on the first. It may not on the second, where a delivery has to tell.
	for mode, rules := range map[string]string{
		"watched": everything,
		"narrow":  `[{apiGroups: [""], resources: [configmaps], verbs: ["*"]}]`,
	} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			name := testenv.Name(t)
			link, via := dev.Proxy(t)
			cfg := dev.ServiceAccount(t, name, rules)
			cfg.Host = via.Host
			config := env.RegisterConfig(t, name, cfg)
			_, resource := deliver(t, name, "1")

			link.Cut()
			if mode == "watched" {
				env.Hub.WaitCondition(t, config, keys.Reachable, "False")
			}
			applyObject(t, name, name, "2")
			env.Hub.WaitCondition(t, config, keys.Reachable, "False", "Unreachable", link.Address)

			link.Heal()
			env.Hub.WaitCondition(t, config, keys.Reachable, "True")
			dev.WaitField(t, resource, "data.value", "2")
		})
	}
}

func TestASpokeAndItsCredentialsOutlastItsObjects(t *testing.T) {
	t.Parallel()
	name := testenv.Name(t)
	link, cfg := dev.Proxy(t)
	config, secret := env.RegisterConfig(t, name, cfg), testenv.Secret.In(testenv.HubNamespace, name)
	object, resource := deliver(t, name, "1")
	waitFinalizers(t, secret, 1)

	link.Stall()
	for _, ref := range []testenv.Ref{secret, config, object} {
		env.Hub.Delete(t, ref)
	}
	env.Hub.WaitCondition(t, config, keys.Synced, "False", "InUse", "--orphan")
	if !env.Hub.Exists(t, secret) {
		t.Error("the credentials went before the Object")
	}

	link.Heal()
	dev.WaitGone(t, resource)
	for _, ref := range []testenv.Ref{object, config, secret} {
		env.Hub.WaitGone(t, ref)
	}
}

func TestASpokeThatAnObjectHasLeftStaysUntilTheResourceIsRemoved(t *testing.T) {
	t.Parallel()
	old, next := testenv.Name(t), testenv.Name(t)
	link, cfg := dev.Proxy(t)
	config := env.RegisterConfig(t, old, cfg)
	applyConfig(t, next, "credentials: {source: InjectedIdentity}")
	_, resource := deliver(t, old, "1")

	link.Stall()
	applyObject(t, next, old, "1")
	env.Hub.WaitExists(t, resource)
	env.Hub.Delete(t, config)
	env.Hub.WaitCondition(t, config, keys.Synced, "False", "InUse")

	link.Heal()
	env.Hub.WaitGone(t, config)
	if dev.Exists(t, resource) {
		t.Error("the resource is still on the old spoke")
	}
}

func TestSharedCredentialsAreHeldOnlyWhileOneOfTheirSpokesHasObjects(t *testing.T) {
	t.Parallel()
	first, second := testenv.Name(t), testenv.Name(t)
	idle, secret := env.Register(t, first, dev), testenv.Secret.In(testenv.HubNamespace, first)
	applyConfig(t, second, "credentials: {"+inSecret(first)+"}")
	object, _ := deliver(t, second, "1")

	env.Hub.Delete(t, idle)
	env.Hub.WaitGone(t, idle)
	waitFinalizers(t, secret, 1)
	env.Hub.Delete(t, object)
	waitFinalizers(t, secret, 0)
}

func waitFinalizers(t *testing.T, ref testenv.Ref, want int) {
	t.Helper()
	env.Hub.Wait(t, ref, func(r testenv.Resource) error {
		return testenv.Expect(len(r.GetFinalizers()) == want, "want %d finalizers", want)
	})
}
