package health

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/axle-hub/axle/apis/field"
)

// Cause is why a workload is unhealthy.
type Cause struct {
	Verdict
	// Key stays the same while the cause does, though the kubelet's words for it alternate.
	Key string
}

// PodsToInspect returns the selector of a workload's pods if they may know more than verdict does.
func PodsToInspect(live *unstructured.Unstructured, verdict Verdict) (selector string, ok bool) {
	if live.GetDeletionTimestamp() != nil || statusIsOutdated(live) {
		return "", false
	}
	switch kindOf(live) {
	case deployment, replicaSet, statefulSet, daemonSet, argoRollout:
		// One that no controller has seen yet has no pods.
		ok = verdict.State != Healthy && field.Get(live.Object, "status", "observedGeneration") != nil &&
			field.Text(condition(live.Object, "ReplicaFailure"), "status") != "True"
	case job:
		// To kstatus a Job is healthy from its start, even if no pod of it can run.
		ok = Ended(live.Object) == "" && count(live.Object["status"], "ready") == 0 && field.Get(live.Object, "spec", "suspend") != true
	}
	var labels metav1.LabelSelector
	if !ok || runtime.DefaultUnstructuredConverter.FromUnstructured(field.Map(live.Object, "spec", "selector"), &labels) != nil {
		return "", false
	}
	parsed, err := metav1.LabelSelectorAsSelector(&labels)
	if err != nil || parsed.Empty() {
		return "", false
	}
	return parsed.String(), true
}

// TrimPod drops, in place, the bulk of a pod that FromPods does not read.
func TrimPod(pod map[string]any) {
	var containers []any
	for _, image := range images(pod["spec"]) {
		containers = append(containers, map[string]any{"image": image})
	}
	pod["spec"] = map[string]any{"containers": containers}
	field.Put(pod, nil, "metadata", "managedFields")
	field.Put(pod, nil, "metadata", "annotations")
}

// FromPods returns the first fault of the pods of a workload's current template, or of older ones that it keeps.
func FromPods(live *unstructured.Unstructured, pods []*unstructured.Unstructured) (Cause, bool) {
	pods = slices.DeleteFunc(slices.Clone(pods), func(p *unstructured.Unstructured) bool { return p.GetDeletionTimestamp() != nil })
	suspects := currentPods(live, slices.Clone(pods))
	if keepsOldPods(live) {
		suspects = append(suspects, pods...)
	}
	for _, pod := range suspects {
		if cause, ok := FromPod(pod); ok {
			return cause, true
		}
	}
	return Cause{}, false
}

// currentPods leaves out the pods that a rollout is replacing, whose faults are an older generation's.
func currentPods(live *unstructured.Unstructured, pods []*unstructured.Unstructured) []*unstructured.Unstructured {
	wanted := images(field.Get(live.Object, "spec", "template", "spec"))
	matching := slices.DeleteFunc(slices.Clone(pods), func(p *unstructured.Unstructured) bool {
		has := images(p.Object["spec"])
		return slices.ContainsFunc(wanted, func(image string) bool { return !slices.Contains(has, image) })
	})
	// None match if admission rewrites images, or if an old pod blocks a StatefulSet.
	if len(matching) > 0 {
		pods = matching
	}
	if len(pods) == 0 {
		return nil
	}
	slices.SortFunc(pods, func(a, b *unstructured.Unstructured) int {
		return cmp.Or(b.GetCreationTimestamp().Compare(a.GetCreationTimestamp().Time), cmp.Compare(a.GetName(), b.GetName()))
	})
	newest := revision(pods[0])
	return slices.DeleteFunc(pods, func(p *unstructured.Unstructured) bool { return revision(p) != newest })
}

func revision(pod *unstructured.Unstructured) string {
	labels := field.Map(pod.Object, "metadata", "labels")
	return field.Text(labels, "pod-template-hash") + field.Text(labels, "controller-revision-hash") + field.Text(labels, "rollouts-pod-template-hash")
}

func images(podSpec any) []string {
	var all []string
	for _, c := range slices.Concat(field.List(podSpec, "initContainers"), field.List(podSpec, "containers")) {
		all = append(all, field.Text(c, "image"))
	}
	return all
}

// FromPod returns what keeps a pod from running.
func FromPod(pod *unstructured.Unstructured) (Cause, bool) {
	status := pod.Object["status"]
	for _, c := range slices.Concat(field.List(status, "initContainerStatuses"), field.List(status, "containerStatuses")) {
		if cause, ok := fromContainer(c); ok {
			return cause, true
		}
	}
	// An autoscaler may yet bring a node, so this is no failure.
	if c := condition(pod.Object, "PodScheduled"); field.Text(c, "status") == "False" {
		return Cause{fromReason(Progressing, c).withPrefix("a pod cannot be scheduled: "), "schedule"}, true
	}
	return Cause{}, false
}

func fromContainer(status any) (Cause, bool) {
	name, image := field.Text(status, "name"), field.Text(status, "image")
	waiting, last := field.Map(status, "state", "waiting"), field.Map(status, "lastState", "terminated")
	degraded := func(key string, v Verdict) (Cause, bool) {
		return Cause{v.withPrefix("container " + name + " "), key + " " + name + " " + image}, true
	}
	why := fromReason(Degraded, waiting)
	switch reason := field.Text(waiting, "reason"); reason {
	case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName":
		return degraded("pull", Verdict{Degraded, fmt.Sprintf("cannot pull image %q: %s", image, why.Message), "cannot pull its image: " + why.Summary})
	case "", "ContainerCreating", "PodInitializing", "CrashLoopBackOff":
		// Between two back-offs the container runs for a moment, and is no better for it.
		between := count(status, "restartCount") > 1 && last != nil && field.Get(status, "ready") != true
		if reason != "CrashLoopBackOff" && !between {
			return Cause{}, false
		}
		if last == nil {
			return degraded("crash", plain(Degraded, "is in CrashLoopBackOff"))
		}
		return degraded("crash", plain(Degraded, fmt.Sprintf("is in CrashLoopBackOff: it ended with %s, exit code %v", field.Text(last, "reason"), last["exitCode"])))
	default:
		return degraded(reason, why.withPrefix("cannot start: "))
	}
}

// FailedCreateEvents returns the field selector of the Events in which a workload's controller says that
// it could not create a pod. Those that work through ReplicaSets say so in a condition instead.
func FailedCreateEvents(live *unstructured.Unstructured) (selector string, ok bool) {
	kind := kindOf(live)
	return "reason=FailedCreate,involvedObject.uid=" + string(live.GetUID()), kind == statefulSet || kind == daemonSet || kind == job
}

// FromEvents returns the latest of those Events, unless it is older than since or than any pod.
func FromEvents(events, pods []*unstructured.Unstructured, since time.Time) (Cause, bool) {
	for _, pod := range pods {
		if created := pod.GetCreationTimestamp().Time; created.After(since) {
			since = created
		}
	}
	if event := latest(events, since); event != nil {
		return Cause{fromReason(Degraded, event), "create"}, true
	}
	return Cause{}, false
}

// latest returns the newest Event, or nil if all are older than since.
func latest(events []*unstructured.Unstructured, since time.Time) (newest map[string]any) {
	for _, event := range events {
		// Events of the newer API have no lastTimestamp.
		last := cmp.Or(field.Text(event.Object, "lastTimestamp"), field.Text(event.Object, "series", "lastObservedTime"), field.Text(event.Object, "eventTime"))
		if at, err := time.Parse(time.RFC3339, last); err == nil && !at.Before(since) {
			since, newest = at, event.Object
		}
	}
	return newest
}

// selectedNode is how the scheduler tells a provisioner that a volume claim has its first consumer.
const selectedNode = "volume.kubernetes.io/selected-node"

func unbound(live *unstructured.Unstructured) bool {
	return kindOf(live) == volumeClaim && field.Text(live.Object, "status", "phase") == "Pending" && live.GetDeletionTimestamp() == nil
}

// AwaitsConsumer returns the StorageClass of a volume claim that may be Pending only because no pod uses it.
func AwaitsConsumer(live *unstructured.Unstructured) (class string, ok bool) {
	class = field.Text(live.Object, "spec", "storageClassName")
	return class, unbound(live) && class != "" && field.Text(live.Object, "spec", "volumeName") == "" && live.GetAnnotations()[selectedNode] == ""
}

// BindsLate reports whether a StorageClass leaves its claims Pending until a pod uses them.
func BindsLate(class *unstructured.Unstructured) bool {
	return field.Text(class.Object, "volumeBindingMode") == "WaitForFirstConsumer"
}

// ProvisionerEvents returns the field selector of the Events in which a provisioner says why a volume
// claim has no volume, or a Service no load balancer. Neither has a place for that in its status.
func ProvisionerEvents(live *unstructured.Unstructured) (selector string, ok bool) {
	return "type=Warning,involvedObject.uid=" + string(live.GetUID()), unbound(live) || lacksAddress(live) && live.GetDeletionTimestamp() == nil
}

// FromWarnings adds to verdict the latest of those Events, unless it is older than since. The state
// stays, because provisioners try again, and often succeed.
func FromWarnings(verdict Verdict, events []*unstructured.Unstructured, since time.Time) (Cause, bool) {
	event := latest(events, since)
	if event == nil {
		return Cause{}, false
	}
	why := fromReason(verdict.State, event)
	return Cause{Verdict{verdict.State, verdict.Message + ": " + why.Message, verdict.Summary + ": " + why.Summary}, field.Text(event, "reason")}, true
}
