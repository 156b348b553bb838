package sandbox

import (
	"context"
	"fmt"
	"sync"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// kubelet stands in for the scheduler and the kubelet of a cluster with one node. It runs nothing:
// it writes the status that each pod would have.
type kubelet struct {
	node string
	api  corev1client.CoreV1Interface
}

// startKubelet registers the node. Pods and volume claims are then simulated until stop is called,
// whatever becomes of ctx.
func startKubelet(ctx context.Context, cluster string, cfg *rest.Config) (stop func(), err error) {
	cfg.UserAgent = "simulated-kubelet"
	api, err := corev1client.NewForConfig(cfg)
	if err != nil {
		return nil, err
	}
	k := &kubelet{node: cluster + "-simulated", api: api}
	if _, err := api.Nodes().Create(ctx, simulatedNode(k.node), metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return nil, fmt.Errorf("register the simulated node: %w", err)
	}

	ctx, cancel := context.WithCancel(logr.NewContext(context.WithoutCancel(ctx), logr.Discard()))
	var running sync.WaitGroup
	running.Go(func() { control(ctx, api.RESTClient(), "pods", &corev1.Pod{}, k.advance) })
	running.Go(func() {
		control(ctx, api.RESTClient(), "persistentvolumeclaims", &corev1.PersistentVolumeClaim{}, k.bindVolumeClaim)
	})
	return func() {
		cancel()
		running.Wait()
	}, nil
}

// advance takes a pod one step on. The write brings the pod back for its next step.
func (k *kubelet) advance(ctx context.Context, pod *corev1.Pod) error {
	pods := k.api.Pods(pod.Namespace)
	switch {
	case pod.DeletionTimestamp != nil:
		if grace := pod.DeletionGracePeriodSeconds; grace == nil || *grace == 0 {
			return nil // only finalizers keep it
		}
		now := metav1.NewDeleteOptions(0)
		now.Preconditions = metav1.NewUIDPreconditions(string(pod.UID))
		return pods.Delete(ctx, pod.Name, *now)
	case pod.Spec.NodeName == "" && len(pod.Spec.SchedulingGates) == 0:
		return pods.Bind(ctx, &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
			Target:     corev1.ObjectReference{Kind: "Node", Name: k.node},
		}, metav1.CreateOptions{})
	case pod.Spec.NodeName != k.node:
		return nil
	}
	next := pod.DeepCopy()
	next.Status = simulatedStatus(pod)
	if equality.Semantic.DeepEqual(pod.Status, next.Status) {
		return nil
	}
	_, err := pods.UpdateStatus(ctx, next, metav1.UpdateOptions{})
	return err
}

func simulatedNode(name string) *corev1.Node {
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("16"),
		corev1.ResourceMemory: resource.MustParse("64Gi"),
		corev1.ResourcePods:   resource.MustParse("1000"),
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelInstanceTypeStable: "simulated",
		}},
		Status: corev1.NodeStatus{
			Capacity:    capacity,
			Allocatable: capacity,
			NodeInfo:    corev1.NodeSystemInfo{OperatingSystem: "linux", ContainerRuntimeVersion: "simulated"},
			Conditions: []corev1.NodeCondition{{
				Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now(),
				Reason: "KubeletReady", Message: "this node is simulated and runs no containers",
			}},
		},
	}
}
