package health

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/field"
)

// The kinds that have rules of their own, as schema.GroupKind prints them.
const (
	daemonSet   = "DaemonSet.apps"
	deployment  = "Deployment.apps"
	replicaSet  = "ReplicaSet.apps"
	statefulSet = "StatefulSet.apps"
	job         = "Job.batch"
	barePod     = "Pod"
	service     = "Service"
	volumeClaim = "PersistentVolumeClaim"
	argoRollout = "Rollout.argoproj.io"
)

func kindOf(live *unstructured.Unstructured) string {
	return live.GroupVersionKind().GroupKind().String()
}

// byKind judges the states that kstatus gets wrong for our purpose. Kstatus says whether to stop
// waiting, so it accepts a failed Pod and any StatefulSet with OnDelete, and never what is paused on purpose.
func byKind(live *unstructured.Unstructured, manifest map[string]any) (verdict Verdict, decided bool) {
	spec, status := live.Object["spec"], live.Object["status"]
	switch kind := kindOf(live); {
	case kind == statefulSet && onDelete(live):
		return byPodCount(live, "ready", count(status, "readyReplicas"), count(spec, "replicas")), true
	case kind == daemonSet && onDelete(live):
		return byPodCount(live, "available", count(status, "numberAvailable"), count(status, "desiredNumberScheduled")), true
	case kind == deployment && field.Get(spec, "paused") == true:
		return pausedDeployment(live, field.Get(manifest, "spec", "paused") == true), true
	case kind == job && field.Get(spec, "suspend") == true && Ended(live.Object) == "":
		return suspendedJob(live, field.Get(manifest, "spec", "suspend") == true), true
	case lacksAddress(live):
		return plain(Progressing, "its load balancer has no address"), true
	case kind == volumeClaim && field.Text(status, "phase") == "Lost":
		return plain(Degraded, "it has lost its volume"), true
	case kind == barePod && field.Text(status, "phase") == "Failed":
		return fromReason(Degraded, field.Map(status)).withHeading("it has failed"), true
	case kind == argoRollout:
		return rollout(live)
	}
	if _, text := field.Get(status, "observedGeneration").(string); text {
		return byPhase(live)
	}
	return Verdict{}, false
}

func count(of any, name string) int64 {
	n, _ := field.Get(of, name).(int64)
	return n
}

func onDelete(set *unstructured.Unstructured) bool {
	return field.Text(set.Object, "spec", "updateStrategy", "type") == "OnDelete"
}

// keepsOldPods reports whether a workload leaves pods of an older template running until somebody acts.
func keepsOldPods(live *unstructured.Unstructured) bool {
	return onDelete(live) || count(field.Get(live.Object, "spec", "updateStrategy", "rollingUpdate"), "partition") > 0 ||
		field.Get(live.Object, "spec", "paused") == true
}

// byPodCount judges a workload by one count of its pods.
func byPodCount(live *unstructured.Unstructured, state string, has, wants int64) Verdict {
	switch {
	case field.Get(live.Object, "status", "observedGeneration") == nil:
		return notObserved
	case has < wants:
		return plain(Progressing, fmt.Sprintf("%d of %d pods are %s", has, wants, state))
	}
	return Verdict{State: Healthy}
}

// pausedDeployment lets a pause hold a change back only if the manifest asks for it. After a pause by
// hand, a rollout would otherwise go on to the next spoke with a version that has never run.
func pausedDeployment(live *unstructured.Unstructured, asked bool) Verdict {
	status, wants := live.Object["status"], count(live.Object["spec"], "replicas")
	verdict := byPodCount(live, "available", count(status, "availableReplicas"), wants)
	if verdict.State == Healthy && !asked {
		verdict = byPodCount(live, "updated", count(status, "updatedReplicas"), max(wants, count(status, "replicas")))
	}
	if verdict.State == Healthy {
		return verdict
	}
	if c := condition(live.Object, "ReplicaFailure"); field.Text(c, "status") == "True" {
		return fromReason(Degraded, c)
	}
	return verdict.withPrefix("it is paused, and ")
}

// suspendedJob tells a Job that is meant to rest from one that waits its turn in a queue such as Kueue's.
func suspendedJob(live *unstructured.Unstructured, asked bool) Verdict {
	switch {
	case !asked:
		return plain(Progressing, "it has been suspended, which its manifest does not ask for")
	case count(live.Object["status"], "active") > 0:
		return plain(Progressing, "it is suspended, and its pods have yet to stop")
	}
	return Verdict{State: Healthy}
}

// lacksAddress reports whether a Service waits for its load balancer. An Ingress is not held to this,
// since many controllers serve one and never write its status.
func lacksAddress(live *unstructured.Unstructured) bool {
	return kindOf(live) == service && field.Text(live.Object, "spec", "type") == "LoadBalancer" &&
		len(field.List(live.Object, "status", "loadBalancer", "ingress"))+len(field.List(live.Object, "spec", "externalIPs")) == 0
}

// rollout judges a Rollout of Argo Rollouts, which has none of the conditions that kstatus reads.
func rollout(live *unstructured.Unstructured) (verdict Verdict, decided bool) {
	status := live.Object["status"]
	// One that takes its template from a Deployment says which generation of that it has seen.
	template := live.GetAnnotations()["rollout.argoproj.io/workload-generation"]
	if field.Get(status, "observedGeneration") == nil ||
		field.Get(live.Object, "spec", "workloadRef") != nil && template != field.Text(status, "workloadObservedGeneration") {
		return notObserved, true
	}
	if field.Text(status, "phase") != "" {
		return byPhase(live)
	}
	// Versions before 1.0 have no phase.
	if c := condition(live.Object, "InvalidSpec"); field.Text(c, "status") == "True" {
		return fromReason(Degraded, c), true
	}
	if c := condition(live.Object, "Progressing"); field.Text(c, "status") == "False" {
		return fromReason(Degraded, c), true
	}
	wants, set := field.Get(live.Object, "spec", "replicas").(int64)
	if !set {
		wants = 1
	}
	return byPodCount(live, "updated and available", min(count(status, "updatedReplicas"), count(status, "availableReplicas")), wants), true
}

// byPhase judges by a phase that shows a failure or work under way.
func byPhase(live *unstructured.Unstructured) (verdict Verdict, decided bool) {
	words := map[string]any{"message": field.Text(live.Object, "status", "message")}
	switch phase := field.Text(live.Object, "status", "phase"); phase {
	case "Degraded", "Failed", "Error":
		return fromReason(Degraded, words).withHeading("its phase is " + phase), true
	case "Progressing", "Pending", "Paused":
		return fromReason(Progressing, words).withHeading("its phase is " + phase), true
	}
	return Verdict{}, false
}
