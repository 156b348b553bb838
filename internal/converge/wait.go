package converge

import (
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/compare"
	"github.com/axle-hub/axle/internal/converge/servable"
)

// Limits of back-off.
const (
	// blindRetry is for a wait whose end cannot be watched for.
	blindRetry = 10 * time.Second
	// brokenRetry is for a cluster that gives no answer.
	brokenRetry = 15 * time.Second
	// refusedRetry is for a refusal that someone may lift at any time, such as a quota.
	refusedRetry = 30 * time.Second
	// slowRetry is for what is not expected to change.
	slowRetry = 5 * time.Minute
)

var (
	crds       = crdKind.WithVersion("v1").GroupVersion().WithResource("customresourcedefinitions")
	namespaces = cluster.Kind{GroupVersionResource: schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}, Name: namespaceKind.Kind}
)

// awaitCRD waits for the manifest's kind to be served, and says whether a CRD can bring that about.
func (p *pass) awaitCRD() *Problem {
	p.watchCRDs()
	t := p.plan.target
	lack := fmt.Sprintf("the cluster does not serve %s in %s", t.Kind, t.APIVersion)
	if other, err := p.engine.client.AnyVersion(p.ctx, t.gvk()); err == nil && other.Version != t.gvk().Version {
		lack += fmt.Sprintf(", but in %s", other.GroupVersion())
	}
	if servable.BuiltIn(t.gvk().Group) {
		return &Problem{NotServed, lack + ". No CRD adds to Kubernetes' own groups: check the manifest's apiVersion and kind"}
	}
	return &Problem{WaitingForCRD, fmt.Sprintf("%s waits for its CRD: %s", t, lack)}
}

// watchCRDs asks for a pass when any CRD changes, and for a few more, since discovery lags behind.
func (p *pass) watchCRDs() {
	m := p.memory
	feed := p.watch(cluster.Interest{Scope: cluster.Scope{Resource: crds, ChangesOnly: true}}, nil)
	if changes := feed.Changes(); changes != m.crdChanges || p.news.retry {
		m.crd, m.crdChanges = backoff{}, changes
	}
	limit := slowRetry
	if feed.Err() != nil {
		limit = blindRetry
	}
	if !p.start.Before(m.crd.until) {
		m.crd.fail(p.start, limit)
	}
	p.at(m.crd.until)
}

// unlessInVain returns problem, or a fault in the place of a wait for a namespace that cannot be made.
func (p *pass) unlessInVain(problem *Problem) *Problem {
	if problem.is(WaitingForNamespace) && len(validation.IsDNS1123Label(p.ref.Namespace)) > 0 {
		return &Problem{InvalidDesired, "the manifest's metadata.namespace cannot be a namespace's name, which has at most 63 lower-case letters, digits and hyphens"}
	}
	return problem
}

func (p *pass) namespaceFeed() *cluster.Feed {
	return p.watch(byName(namespaces.Ref("", p.ref.Namespace)), nil)
}

// namespaceWatched reports whether the namespace's arrival will start a pass.
func (p *pass) namespaceWatched() bool {
	err := p.namespaceFeed().Err()
	return errors.Is(err, cluster.ErrPending) || err == nil && p.openNamespace() == ""
}

// openNamespace returns the UID of the resource's namespace, if that is seen to take resources.
func (p *pass) openNamespace() string {
	ns := p.namespaceFeed().Get(namespaces.Ref("", p.ref.Namespace).Key())
	if ns == nil || ns.GetDeletionTimestamp() != nil {
		return ""
	}
	return string(ns.GetUID())
}

// world sums up what a refused write depends on, and leaves out what merely churns.
func (p *pass) world() string {
	if p.memory.stall.reason == WaitingForNamespace && p.live == nil {
		return p.openNamespace()
	}
	if p.live == nil {
		return ""
	}
	parts := []any{p.live.GetUID(), p.live.GetGeneration()}
	for _, m := range compare.Managers(p.live.Object) {
		if object, ok := objectBehind(m.Name, p.live); ok {
			parts = append(parts, m.Name, m.Fields, markOn(p.live, object).String())
		}
	}
	return hash(encode(parts))
}
