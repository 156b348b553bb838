package converge

import (
	"context"
	"fmt"

	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/deletion"
	"github.com/axle-hub/axle/internal/converge/servable"
)

var crds = deletion.CRDKind.WithVersion("v1").GroupVersion().WithResource("customresourcedefinitions")

// crdWait is the wait for a kind that the cluster does not serve.
type crdWait struct {
	backoff backoff
	// changes is how many changes of CRDs the watch had shown when the back-off began.
	changes int
}

// watch asks for a reconcile when any CRD changes, and for a few more, since discovery lags behind.
func (c *crdWait) watch(o *observer, sched *schedule) {
	feed := o.watch(cluster.Interest{Scope: cluster.Scope{Resource: crds, ChangesOnly: true}}, nil)
	if changes := feed.Changes(); changes != c.changes || sched.skipBackoff {
		*c = crdWait{changes: changes}
	}
	limit := slowRetry
	if feed.Err() != nil {
		limit = unwatchedRetry
	}
	if !sched.start.Before(c.backoff.until) {
		c.backoff.fail(sched.start, limit)
	}
	sched.requeueAt(c.backoff.until)
}

// unservedProblem says that the cluster does not serve the target's kind, and whether a CRD can change that.
func unservedProblem(ctx context.Context, client *cluster.Client, t Target) *Problem {
	lack := fmt.Sprintf("the cluster does not serve %s in %s", t.Kind, t.APIVersion)
	if other, err := client.AnyVersion(ctx, t.gvk()); err == nil && other.Version != t.gvk().Version {
		lack += fmt.Sprintf(", but in %s", other.GroupVersion())
	}
	if servable.BuiltIn(t.gvk().Group) {
		return &Problem{NotServed, lack + ". No CRD adds to Kubernetes' own groups: check the manifest's apiVersion and kind"}
	}
	return &Problem{WaitingForCRD, fmt.Sprintf("%s waits for its CRD: %s", t, lack)}
}
