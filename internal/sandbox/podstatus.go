package sandbox

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// simulatedStatus is where a pod would settle: stuck if an image is tagged "broken", finished if it
// is not meant to restart, and otherwise Ready. Every time in it is the pod's creation, so the same
// pod always gives the same status.
func simulatedStatus(pod *corev1.Pod) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	if status.Phase == corev1.PodSucceeded || status.Phase == corev1.PodFailed {
		return status
	}
	at := pod.CreationTimestamp
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: at}}
	completed := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: at, FinishedAt: at}}

	initialized := !slices.ContainsFunc(pod.Spec.InitContainers, isBroken)
	state, unready := running, ""
	switch {
	case !initialized:
		status.Phase, unready = corev1.PodPending, "ContainersNotReady"
		state = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "PodInitializing"}}
	case slices.ContainsFunc(pod.Spec.Containers, isBroken):
		status.Phase, unready = corev1.PodPending, "ContainersNotReady"
	case pod.Spec.RestartPolicy != corev1.RestartPolicyAlways:
		status.Phase, unready, state = corev1.PodSucceeded, "PodCompleted", completed
	default:
		status.Phase = corev1.PodRunning
	}

	status.StartTime = &at
	status.InitContainerStatuses = containerStatuses(pod.Spec.InitContainers, completed)
	status.ContainerStatuses = containerStatuses(pod.Spec.Containers, state)
	status.Conditions = []corev1.PodCondition{
		podCondition(corev1.PodScheduled, true, "", at),
		podCondition(corev1.PodInitialized, initialized, "ContainersNotInitialized", at),
		podCondition(corev1.ContainersReady, unready == "", unready, at),
		podCondition(corev1.PodReady, unready == "", unready, at),
	}
	return status
}

func isBroken(c corev1.Container) bool {
	image, _, _ := strings.Cut(c.Image, "@")
	return strings.HasSuffix(image, ":broken")
}

func containerStatuses(containers []corev1.Container, state corev1.ContainerState) []corev1.ContainerStatus {
	var statuses []corev1.ContainerStatus
	for _, c := range containers {
		s := corev1.ContainerStatus{Name: c.Name, Image: c.Image, State: state}
		if isBroken(c) {
			s.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{
				Reason:  "ImagePullBackOff",
				Message: fmt.Sprintf("Back-off pulling image %q: ErrImagePull: image not found", c.Image),
			}}
		}
		s.Ready = s.State.Running != nil
		s.Started = new(s.Ready)
		statuses = append(statuses, s)
	}
	return statuses
}

func podCondition(kind corev1.PodConditionType, holds bool, whyNot string, at metav1.Time) corev1.PodCondition {
	if holds {
		return corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: at}
	}
	return corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, Reason: whyNot, LastTransitionTime: at}
}
