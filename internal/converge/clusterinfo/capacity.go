package clusterinfo

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
	watchtools "k8s.io/client-go/tools/watch"
)

// amount is what a node offers or a pod takes. It is all that is kept of either.
type amount struct {
	node                  string
	milliCPU, bytes, pods int64
}

// tally holds the amounts of all nodes or all pods, by UID.
type tally struct {
	resource, selector string
	read               func(map[string]any) (amount, error)
	amounts            map[string]amount
}

// followCapacity reports free capacity until ctx ends or a watch breaks.
func followCapacity(ctx context.Context, client dynamic.Interface, report func(corev1.ResourceList)) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	nodes := &tally{resource: "nodes", read: nodeAllocatable}
	pods := &tally{resource: "pods", read: podRequests, selector: "status.phase!=Succeeded,status.phase!=Failed"}
	var watches []watch.Interface
	for _, t := range []*tally{nodes, pods} {
		w, err := t.open(ctx, client)
		if apierrors.IsForbidden(err) {
			report(nil)
			<-ctx.Done()
		}
		if err != nil {
			return
		}
		defer w.Stop()
		watches = append(watches, w)
	}
	report(free(nodes.amounts, pods.amounts))

	var due <-chan time.Time
	for healthy := true; healthy; {
		select {
		case event := <-watches[0].ResultChan():
			healthy = nodes.record(event) == nil
		case event := <-watches[1].ResultChan():
			healthy = pods.record(event) == nil
		case <-due:
			due = nil
			report(free(nodes.amounts, pods.amounts))
			continue
		}
		if due == nil {
			due = time.After(capacityInterval)
		}
	}
}

// open lists the resource page by page, and watches it from there. The watch ends with ctx, or when
// it cannot be renewed.
func (t *tally) open(ctx context.Context, client dynamic.Interface) (watch.Interface, error) {
	r := client.Resource(corev1.SchemeGroupVersion.WithResource(t.resource))
	t.amounts = map[string]amount{}
	var from string
	var once sync.Once
	pages := pager.New(func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
		list, err := r.List(ctx, o)
		if err == nil {
			once.Do(func() { from = list.GetResourceVersion() })
		}
		return list, err
	})
	pages.PageSize, pages.PageBufferSize = 100, 0
	err := pages.EachListItem(ctx, metav1.ListOptions{FieldSelector: t.selector}, func(o runtime.Object) error {
		return t.record(watch.Event{Type: watch.Added, Object: o})
	})
	if err != nil {
		return nil, err
	}
	ctx, broken := context.WithCancel(ctx)
	return watchtools.NewRetryWatcherWithContext(ctx, from, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			o.FieldSelector = t.selector
			w, err := r.Watch(ctx, o)
			// client-go answers a timeout or a closed connection with a watch that is already over.
			if _, streaming := w.(*watch.StreamWatcher); err != nil || !streaming {
				broken()
			}
			return w, err
		},
	})
}

func (t *tally) record(event watch.Event) error {
	u, ok := event.Object.(*unstructured.Unstructured)
	switch {
	case !ok || event.Type == watch.Error:
		return fmt.Errorf("the watch of %s ended", t.resource)
	case event.Type == watch.Deleted:
		delete(t.amounts, string(u.GetUID()))
		return nil
	}
	s, err := t.read(u.Object)
	t.amounts[string(u.GetUID())] = s
	return err
}

func nodeAllocatable(object map[string]any) (amount, error) {
	var node corev1.Node
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(object, &node)
	ready := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
	if err != nil || !ready || node.Spec.Unschedulable {
		return amount{}, err
	}
	a := node.Status.Allocatable
	return amount{node: node.Name, milliCPU: a.Cpu().MilliValue(), bytes: a.Memory().Value(), pods: a.Pods().Value()}, nil
}

func podRequests(object map[string]any) (amount, error) {
	var pod corev1.Pod
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(object, &pod)
	s := amount{node: pod.Spec.NodeName, pods: 1}
	sidecars := slices.DeleteFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.RestartPolicy == nil })
	for _, c := range append(pod.Spec.Containers, sidecars...) {
		s.milliCPU += c.Resources.Requests.Cpu().MilliValue()
		s.bytes += c.Resources.Requests.Memory().Value()
	}
	return s, err
}

// free takes from the usable nodes what their pods, and the pods that wait for a node, request.
func free(nodes, pods map[string]amount) corev1.ResourceList {
	var sum amount
	usable := map[string]bool{"": true}
	add := func(s amount, sign int64) {
		sum.milliCPU += sign * s.milliCPU
		sum.bytes += sign * s.bytes
		sum.pods += sign * s.pods
	}
	for _, n := range nodes {
		usable[n.node] = true
		add(n, 1)
	}
	for _, p := range pods {
		if usable[p.node] {
			add(p, -1)
		}
	}
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(max(sum.milliCPU, 0), resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(max(sum.bytes, 0), resource.BinarySI),
		corev1.ResourcePods:   *resource.NewQuantity(max(sum.pods, 0), resource.DecimalSI),
	}
}
