package health_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/axle-hub/axle/internal/converge/health"
)

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	u := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{"+text+"}"), &u.Object); err != nil {
		t.Fatal(err)
	}
	return u
}

const (
	second   = "metadata: {generation: 2}, "
	onDelete = "apiVersion: apps/v1, kind: StatefulSet, " + second + "spec: {replicas: 2, updateStrategy: {type: OnDelete}}, "
	parted   = "apiVersion: apps/v1, kind: StatefulSet, " + second + "spec: {replicas: 3, updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 2}}}, "
	daemons  = "apiVersion: apps/v1, kind: DaemonSet, " + second + "spec: {updateStrategy: {type: OnDelete}}, "
	paused   = "apiVersion: apps/v1, kind: Deployment, " + second + "spec: {replicas: 2, paused: true}, "
	resting  = "apiVersion: batch/v1, kind: Job, spec: {suspend: true}, "
	balancer = "apiVersion: v1, kind: Service, spec: {type: LoadBalancer, clusterIP: 10.0.0.1"
	volume   = "apiVersion: v1, kind: PersistentVolumeClaim, "
	argo     = "apiVersion: argoproj.io/v1alpha1, kind: Rollout, "
	rollout  = argo + second
	thing    = "apiVersion: example.org/v1, kind: Thing, " + second
)

func TestKinds(t *testing.T) {
	for _, c := range []struct {
		live, want string
		// unasked is true if the manifest does not have the resource's spec.
		unasked bool
	}{
		{live: onDelete, want: "Progressing: its controller has not"},
		{live: onDelete + "status: {observedGeneration: 2, replicas: 2, readyReplicas: 1}", want: "Progressing: 1 of 2 pods are ready"},
		{live: onDelete + "status: {observedGeneration: 2, replicas: 2, readyReplicas: 2, updatedReplicas: 0}", want: "Healthy"},
		{live: parted + "status: {observedGeneration: 2, replicas: 3, readyReplicas: 3, updatedReplicas: 1}", want: "Healthy"},
		{live: parted + "status: {observedGeneration: 2, replicas: 3, readyReplicas: 3}", want: "Progressing"},
		{live: parted + "status: {observedGeneration: 2, replicas: 3, readyReplicas: 2, updatedReplicas: 1}", want: "Progressing"},
		{live: daemons + "status: {desiredNumberScheduled: 0}", want: "Progressing"},
		{live: daemons + "status: {observedGeneration: 2, desiredNumberScheduled: 3, numberAvailable: 2}", want: "Progressing: 2 of 3"},
		{live: daemons + "status: {observedGeneration: 2, desiredNumberScheduled: 3, numberAvailable: 3}", want: "Healthy"},

		{live: paused + "status: {observedGeneration: 2}", want: "Progressing: it is paused, and 0 of 2 pods are available"},
		{live: paused + "status: {observedGeneration: 2, replicas: 2, availableReplicas: 2}", want: "Healthy"},
		{live: paused + "status: {observedGeneration: 2, replicas: 2, availableReplicas: 2}", unasked: true, want: "Progressing: it is paused, and 0 of 2 pods are updated"},
		{live: paused + "status: {observedGeneration: 2, replicas: 2, availableReplicas: 2, updatedReplicas: 2}", unasked: true, want: "Healthy"},
		{live: paused + `status: {observedGeneration: 2, conditions: [{type: ReplicaFailure, status: "True", reason: FailedCreate}]}`, want: "Degraded: FailedCreate"},
		{live: resting, want: "Healthy"},
		{live: resting, unasked: true, want: "Progressing: it has been suspended"},
		{live: resting + "status: {active: 1}", want: "Progressing"},
		{live: resting + `status: {conditions: [{type: Failed, status: "True"}]}`, want: "Degraded"},
		{live: "apiVersion: batch/v1, kind: CronJob, spec: {suspend: true}", want: "Healthy"},
		{live: "apiVersion: v1, kind: Pod, status: {phase: Failed, reason: Evicted}", want: "Degraded: it has failed: Evicted"},

		{live: balancer + "}", want: "Progressing: its load balancer has no address"},
		{live: balancer + "}, status: {loadBalancer: {ingress: [{hostname: example.org}]}}", want: "Healthy"},
		{live: balancer + ", externalIPs: [192.0.2.1]}", want: "Healthy"},
		{live: "apiVersion: v1, kind: Service, spec: {type: NodePort}", want: "Healthy"},
		{live: "apiVersion: networking.k8s.io/v1, kind: Ingress", want: "Healthy"},
		{live: volume + "status: {phase: Lost}", want: "Degraded"},

		{live: rollout, want: "Progressing: its controller has not"},
		{live: rollout + `status: {observedGeneration: "1", phase: Healthy}`, want: "Progressing: its controller has not"},
		{live: rollout + `status: {observedGeneration: "2", phase: Healthy}`, want: "Healthy"},
		{live: rollout + `status: {observedGeneration: "2", phase: Paused, message: CanaryPauseStep}`, want: "Progressing: its phase is Paused: CanaryPauseStep"},
		{live: rollout + `status: {observedGeneration: "2", phase: Degraded}`, want: "Degraded: its phase is Degraded"},
		{live: rollout + `status: {observedGeneration: 7d9f8c, updatedReplicas: 1, availableReplicas: 1}`, want: "Healthy"},
		{live: rollout + `status: {observedGeneration: "8575574967", updatedReplicas: 1}`, want: "Progressing: 0 of 1"},
		{live: rollout + `status: {observedGeneration: 7d9f8c, conditions: [{type: Progressing, status: "False", reason: RolloutAborted}]}`, want: "Degraded: RolloutAborted"},
		{live: argo + `metadata: {generation: 2, annotations: {rollout.argoproj.io/workload-generation: "4"}}, spec: {workloadRef: {name: web}},
			status: {observedGeneration: "2", workloadObservedGeneration: "3", phase: Healthy}`, want: "Progressing"},
		{live: thing + `status: {observedGeneration: "2"}`, want: "Healthy"},
		{live: thing + `status: {observedGeneration: "1"}`, want: "Progressing"},
		{live: thing + `status: {observedGeneration: abc, phase: Failed}`, want: "Degraded"},
		{live: thing + `status: {observedGeneration: abc, conditions: [{type: Ready, status: "False"}]}`, want: "Progressing"},
		{live: thing + `status: {conditions: [{type: Ready, status: "True", observedGeneration: "1"}]}`, want: "Progressing"},
	} {
		live := parse(t, c.live)
		manifest := live.Object
		if c.unasked {
			manifest = nil
		}
		if v := health.Judge(live, manifest, nil); !strings.HasPrefix(fmt.Sprint(v.State, ": ", v.Message), c.want) {
			t.Errorf("%s (unasked: %t): got %+v, want %q", c.live, c.unasked, v, c.want)
		}
	}
}

func TestTheOldPodsOfASetThatKeepsThemAreACause(t *testing.T) {
	const template = "template: {spec: {containers: [{image: new}]}}"
	pods := []*unstructured.Unstructured{
		parse(t, "spec: {containers: [{image: new}]}"),
		parse(t, "spec: {containers: [{image: old}]}, status: {containerStatuses: [{name: c, state: {waiting: {reason: CrashLoopBackOff}}}]}"),
	}
	for strategy, want := range map[string]bool{"type: OnDelete": true, "rollingUpdate: {partition: 1}": true, "rollingUpdate: {partition: 0}": false} {
		if _, got := health.FromPods(parse(t, "spec: {updateStrategy: {"+strategy+"}, "+template+"}"), pods); got != want {
			t.Errorf("%s: found a cause: %t", strategy, got)
		}
	}
}

func TestOnlyAClaimThatNothingAsksToBindIsUnconsumed(t *testing.T) {
	const pending = ", status: {phase: Pending}"
	for text, want := range map[string]bool{
		"spec: {storageClassName: late}" + pending:                                                                      true,
		"spec: {storageClassName: late, volumeName: v}" + pending:                                                       false,
		"spec: {storageClassName: ''}" + pending:                                                                        false,
		"spec: {storageClassName: late}, status: {phase: Lost}":                                                         false,
		"metadata: {annotations: {volume.kubernetes.io/selected-node: node}}, spec: {storageClassName: late}" + pending: false,
	} {
		if _, got := health.AwaitsConsumer(parse(t, volume+text)); got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
}

func TestAProvisionersLatestWarningIsTheCause(t *testing.T) {
	events := []*unstructured.Unstructured{
		parse(t, `reason: Newer, message: hunter2, eventTime: "2030-01-01T00:00:02.000001Z"`),
		parse(t, `reason: Older, lastTimestamp: "2030-01-01T00:00:01Z"`),
	}
	verdict, start := health.Judge(parse(t, balancer+"}"), nil, nil), time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	cause, _ := health.FromWarnings(verdict, events, start)
	if !strings.HasSuffix(cause.Message, "no address: Newer: hunter2") || !strings.HasSuffix(cause.Summary, "no address: Newer: (redacted)") {
		t.Errorf("got %+v", cause)
	}
	if cause, found := health.FromWarnings(verdict, events, start.Add(time.Minute)); found {
		t.Errorf("a warning from before the change counts: %+v", cause)
	}
}
