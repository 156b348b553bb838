package sandbox

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
)

func TestSimulatedStatus(t *testing.T) {
	for name, tc := range map[string]struct {
		image, initImage string
		restart          corev1.RestartPolicy
		phase            corev1.PodPhase
		waiting          string
	}{
		"a server runs":            {image: "web:1", phase: corev1.PodRunning},
		"only the tag counts":      {image: "broken:5000/broken:unbroken", phase: corev1.PodRunning},
		"a broken tag":             {image: "web:broken", phase: corev1.PodPending, waiting: "ImagePullBackOff"},
		"a broken tag with digest": {image: "web:broken@sha256:0a", phase: corev1.PodPending, waiting: "ImagePullBackOff"},
		"a broken init container":  {image: "web:1", initImage: "init:broken", phase: corev1.PodPending, waiting: "PodInitializing"},
		"a job completes":          {image: "job:1", restart: corev1.RestartPolicyNever, phase: corev1.PodSucceeded},
		"a broken job waits":       {image: "job:broken", restart: corev1.RestartPolicyOnFailure, phase: corev1.PodPending, waiting: "ImagePullBackOff"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := &corev1.Pod{Spec: corev1.PodSpec{
				RestartPolicy:  corev1.RestartPolicyAlways,
				InitContainers: []corev1.Container{{Name: "init", Image: tc.initImage}},
				Containers:     []corev1.Container{{Name: "main", Image: tc.image}},
			}}
			if tc.restart != "" {
				pod.Spec.RestartPolicy = tc.restart
			}
			pod.Status = simulatedStatus(pod)
			main, waiting := pod.Status.ContainerStatuses[0], ""
			if main.State.Waiting != nil {
				waiting = main.State.Waiting.Reason
			}
			if pod.Status.Phase != tc.phase || waiting != tc.waiting || main.Ready != (tc.phase == corev1.PodRunning) {
				t.Errorf("phase %s, waiting for %q, ready %t; want %s and %q", pod.Status.Phase, waiting, main.Ready, tc.phase, tc.waiting)
			}
			if diff := cmp.Diff(pod.Status, simulatedStatus(pod)); diff != "" {
				t.Errorf("a settled pod would be written again:\n%s", diff)
			}
		})
	}
}
