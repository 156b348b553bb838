package converge

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/compare"
)

var autoscalers = schema.GroupVersionResource{Group: "autoscaling", Version: "v2", Resource: "horizontalpodautoscalers"}

// replicasAtStake reports whether applying the manifest would change the workload's replicas, by
// setting them or by ceasing to.
func (p *pass) replicasAtStake() bool {
	want, got := field.Get(p.plan.manifest, replicasPath...), field.Get(p.live.Object, replicasPath...)
	if _, counted := got.(int64); !counted || !p.plan.Update || p.ref.Namespace == "" {
		return false
	}
	if want == nil {
		return holds(p.live, managerOf(p.plan.Name), replicasPath...)
	}
	return want != got
}

// autoscaled reports whether the replicas are at stake and a HorizontalPodAutoscaler decides them.
// Other workloads cost no request.
func (p *pass) autoscaled() (bool, error) {
	if !p.replicasAtStake() {
		return false, nil
	}
	in := cluster.Interest{Scope: cluster.Scope{Resource: autoscalers, Namespace: p.ref.Namespace}}
	// Only a fresh list may lead to a repair: the autoscaler could be newer than the watch knows.
	repairs := !p.readOnly() && !p.plan.ReportOnly && !p.plan.ignore.Cover(replicasPath)
	if feed := p.engine.feeds.Serving(p.plan.Name, in); feed != nil && !p.delegated() {
		if found := slices.ContainsFunc(feed.All(), p.scales); found || !repairs {
			p.watch(in, nil)
			return found, nil
		}
	}
	all, err := p.engine.client.List(p.ctx, in.Scope)
	if cluster.Denied(err) {
		return scaledByController(p.live), nil
	} else if err != nil {
		return false, failed("list", autoscalers.GroupResource(), err)
	}
	found := slices.ContainsFunc(all, p.scales)
	if !p.delegated() && (found || !repairs) {
		p.watch(in, nil)
	}
	return found, nil
}

func (p *pass) scales(autoscaler *unstructured.Unstructured) bool {
	ref := field.Map(autoscaler.Object, "spec", "scaleTargetRef")
	target := Target{APIVersion: field.Text(ref, "apiVersion"), Kind: field.Text(ref, "kind")}
	return field.Text(ref, "name") == p.ref.Name && target.Kind == p.ref.Kind.Name &&
		(target.APIVersion == "" || target.gvk().Group == p.ref.Kind.Group)
}

// scaledByController is what can be told without the right to list autoscalers.
func scaledByController(live *unstructured.Unstructured) bool {
	return slices.ContainsFunc(compare.Managers(live.Object), func(m compare.Manager) bool {
		return m.Name == "kube-controller-manager" && m.Subresource == "scale" && m.Holds(replicasPath...)
	})
}
