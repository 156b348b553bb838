package agent_test

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestAPullAgentRepairsWithoutTheHubAfterARestartAndCatchesUp(t *testing.T) {
	t.Parallel()
	s := pullSpoke(t)
	kept, keptResource := s.deliver("kept", "1")
	dropped, droppedResource := s.deliver("dropped", "1")

	s.link.Cut()
	s.expectRepair(keptResource, "1")
	s.agent.Kill()
	dev.Delete(t, keptResource)
	s.agent.Launch(t)
	dev.WaitField(t, keptResource, "data.value", "1")

	s.ask("kept", "2")
	_, addedResource := s.ask("added", "1")
	env.Hub.Delete(t, dropped)
	s.expectRepair(droppedResource, "1")

	s.link.Heal()
	dev.WaitField(t, keptResource, "data.value", "2")
	dev.WaitExists(t, addedResource)
	dev.WaitGone(t, droppedResource)
	env.Hub.WaitGone(t, dropped)
	env.Hub.WaitCondition(t, kept, keys.Healthy, "True")
	s.waitMetric("axle_agent_objects", 2)
}

func TestAPullAgentKeepsMoreThanOneSecretHolds(t *testing.T) {
	t.Parallel()
	s := pullSpoke(t)
	values := map[testenv.Ref]string{}
	for i := range 4 {
		noise := make([]byte, 300<<10)
		_, _ = rand.Read(noise)
		value := base64.StdEncoding.EncodeToString(noise)
		_, resource := s.deliver(fmt.Sprint("large-", i), value)
		values[resource] = value
	}
	s.link.Cut()
	s.agent.Kill()
	for resource := range values {
		dev.Delete(t, resource)
	}
	s.agent.Launch(t)
	for resource, value := range values {
		if dev.WaitExists(t, resource).Str("data.value") != value {
			t.Errorf("%s came back with another value", resource)
		}
	}
}

func TestNothingIsAppliedBeforeItIsStored(t *testing.T) {
	t.Parallel()
	account := testenv.Name(t)
	const rules = `[{apiGroups: [""], resources: [configmaps, namespaces, nodes], verbs: ["*"]}, {apiGroups: [""], resources: [secrets], verbs: [%s]}]`
	rights := dev.ServiceAccount(t, account, fmt.Sprintf(rules, "get, create, update"))
	s := newSpoke(t, "--kubeconfig="+env.WriteFile(t, "kubeconfig", testenv.Kubeconfig(t, rights)))
	s.pull()
	s.agent.Start(t)

	dev.ServiceAccount(t, account, fmt.Sprintf(rules, "get"))
	object, resource := s.ask("app", "1")
	env.Hub.WaitCondition(t, object, keys.Synced, "False", "cannot store", "forbidden")
	if dev.Exists(t, resource) {
		t.Error("the resource was applied")
	}

	dev.ServiceAccount(t, account, fmt.Sprintf(rules, "get, create, update"))
	env.Hub.WaitCondition(t, object, keys.Synced, "True")
	dev.WaitExists(t, resource)
}

func TestASpokeChangesModeWithNothingRecreated(t *testing.T) {
	t.Parallel()
	s := newSpoke(t)
	s.push()
	s.agent.Start(t)
	_, resource := s.deliver("app", "push")
	uid := dev.Get(t, resource).GetUID()

	s.pull()
	s.waitMetric("axle_agent_pull_mode", 1)
	s.deliver("app", "pull")
	s.expectRepair(resource, "pull")
	if len(s.stored()) == 0 {
		t.Error("the agent stores nothing in pull mode")
	}

	s.push()
	s.waitNothingStored()
	s.deliver("app", "push again")
	s.expectRepair(resource, "push again")
	if dev.Get(t, resource).GetUID() != uid {
		t.Error("the resource was recreated")
	}
}

func TestAnAgentThatMissedTheChangeToPushDoesNotApplyItsStore(t *testing.T) {
	t.Parallel()
	s := pullSpoke(t)
	_, resource := s.deliver("app", "stored")
	s.agent.Kill()
	s.push()
	s.deliver("app", "newer")
	version := dev.Get(t, resource).GetResourceVersion()

	s.agent.Start(t)
	s.waitNothingStored()
	if got := dev.Get(t, resource); got.GetResourceVersion() != version {
		t.Errorf("the resource was written:\n%s", got)
	}
}

func TestAJobThatEndedWhileTheHubWasAwayDoesNotRunAgainAfterARestart(t *testing.T) {
	t.Parallel()
	s := pullSpoke(t)
	_, marker := s.deliver("marker", "1")
	object := env.Hub.Applyf(t, `
apiVersion: kubernetes.crossplane.io/v1alpha2
kind: Object
metadata: {name: %[1]s-job}
spec:
  providerConfigRef: {name: %[1]s}
  forProvider:
    manifest:
      apiVersion: batch/v1
      kind: Job
      metadata: {namespace: %[1]s, name: migrate}
      spec:
        template: {spec: {restartPolicy: Never, containers: [{name: main, image: migrate}]}}`, s.name)
	job, head := testenv.Job.In(s.name, "migrate"), testenv.Secret.In(s.name, "axle-agent-store")
	env.Hub.WaitCondition(t, object, keys.Ready, "True")

	s.link.Cut()
	before := dev.Get(t, head).GetResourceVersion()
	dev.PatchStatus(t, job, `
status:
  startTime: "2026-01-01T00:00:00Z"
  completionTime: "2026-01-01T00:01:00Z"
  succeeded: 1
  conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]`)
	dev.Wait(t, head, func(r testenv.Resource) error {
		return testenv.Expect(r.GetResourceVersion() != before, "the Job's end is not stored")
	})
	s.agent.Kill()
	dev.Delete(t, job)
	s.agent.Launch(t)
	s.expectRepair(marker, "1")

	s.link.Heal()
	s.deliver("marker", "2")
	env.Hub.WaitCondition(t, object, keys.Healthy, "True")
	if dev.Exists(t, job) {
		t.Error("the Job was made again")
	}
}
