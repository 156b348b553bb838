package converge

import (
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/field"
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

// awaitCRD asks for a pass when any CRD changes, and for a few more, since discovery lags behind.
func (p *pass) awaitCRD() *Problem {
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
	t := p.plan.target
	return &Problem{WaitingForCRD, fmt.Sprintf("%s waits for its CRD: the cluster does not serve %s in %s", t, t.Kind, t.APIVersion)}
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
	for _, m := range field.Managers(p.live.Object) {
		if object, ok := objectBehind(m.Name, p.live); ok {
			parts = append(parts, m.Name, m.Fields, markOn(p.live, object).String())
		}
	}
	return hash(encode(parts))
}
