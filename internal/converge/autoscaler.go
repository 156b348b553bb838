package converge

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/compare"
)

var (
	autoscalers  = schema.GroupVersionResource{Group: "autoscaling", Version: "v2", Resource: "horizontalpodautoscalers"}
	replicasPath = field.Path{"spec", "replicas"}
)

// isAutoscaled reports whether an apply would change a workload's replicas, and a HorizontalPodAutoscaler
// decides them. Other resources cost no request.
func isAutoscaled(ctx context.Context, o *observer, s *spec, workload observation) (bool, error) {
	if !applyChangesReplicas(s, workload) {
		return false, nil
	}
	in := cluster.Interest{Scope: cluster.Scope{Resource: autoscalers, Namespace: workload.ref.Namespace}}
	scalesIt := func(autoscaler *unstructured.Unstructured) bool { return scales(autoscaler, workload.ref) }
	// Only a fresh list may lead to a repair: the autoscaler could be newer than the watch knows.
	repairs := !o.readOnly && !s.ReportOnly && !s.ignore.Cover(replicasPath)
	if feed := o.feeds.Serving(s.Name, in); feed != nil && !o.delegated() {
		if found := slices.ContainsFunc(feed.All(), scalesIt); found || !repairs {
			o.watch(in, nil)
			return found, nil
		}
	}
	all, err := o.client.List(ctx, in.Scope)
	if cluster.Denied(err) {
		return scaledByController(workload.live), nil
	} else if err != nil {
		return false, failed("list", autoscalers.GroupResource(), err)
	}
	found := slices.ContainsFunc(all, scalesIt)
	if !o.delegated() && (found || !repairs) {
		o.watch(in, nil)
	}
	return found, nil
}

// applyChangesReplicas reports whether applying the manifest would change the workload's replicas, by
// setting them or by ceasing to.
func applyChangesReplicas(s *spec, o observation) bool {
	want, got := field.Get(s.manifest, replicasPath...), field.Get(o.live.Object, replicasPath...)
	if _, counted := got.(int64); !counted || !s.Update || o.ref.Namespace == "" {
		return false
	}
	if want == nil {
		return manages(o.live, s.manager, replicasPath...)
	}
	return want != got
}

func scales(autoscaler *unstructured.Unstructured, workload cluster.Ref) bool {
	ref := field.Map(autoscaler.Object, "spec", "scaleTargetRef")
	target := Target{APIVersion: field.Text(ref, "apiVersion"), Kind: field.Text(ref, "kind")}
	return field.Text(ref, "name") == workload.Name && target.Kind == workload.Kind.Name &&
		(target.APIVersion == "" || target.gvk().Group == workload.Kind.Group)
}

// scaledByController reports whether an autoscaler set the replicas last. It needs no right to list autoscalers.
func scaledByController(live *unstructured.Unstructured) bool {
	return slices.ContainsFunc(compare.Managers(live.Object), func(m compare.Manager) bool {
		return m.Name == "kube-controller-manager" && m.Subresource == "scale" && m.Holds(replicasPath...)
	})
}
