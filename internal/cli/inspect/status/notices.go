package status

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/cli/deliver/retained"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/cli/output"
)

// maxNotices bounds each sort of notice below a table, since one change can touch every claim.
const maxNotices = 5

// notices are the lines below a table. Each names something that waits for a user, and the command to run.
type notices struct {
	held     []hubclient.Claim
	retained Retained
}

func (n notices) print(p output.Printer) {
	if len(n.held)+len(n.retained.list) > 0 {
		p.Line()
	}
	for _, claim := range n.held[:min(len(n.held), maxNotices)] {
		p.Line(output.Warn.Of(fmt.Sprintf("%s is held: a render has turned empty. If that is meant, run `axle rollout confirm %s`.",
			claim, hubclient.Argument(claim.Unstructured))))
	}
	if more := len(n.held) - maxNotices; more > 0 {
		p.Line("And ", more, " more are held.")
	}
	run, records := "Run", n.retained.list
	if n.retained.fromClaimStatus {
		run = "An administrator can run"
	}
	for _, r := range records[:min(len(records), maxNotices)] {
		p.Line(output.Warn.Of(fmt.Sprintf("%s is retained: %s. %s %s.", r.Describe(), cmp.Or(r.PendingMessage(), r.Explanation()), run, r.Commands())))
	}
	if more := max(len(records)-maxNotices, 0) + int(n.retained.omitted); more > 0 {
		p.Line("And ", more, " more are retained: see `axle retained`.")
	}
}

// Retained is what a user may see of the retained resources.
type Retained struct {
	list retained.Records
	// fromClaimStatus is true if the list was read from the claims' status, and omitted counts the
	// records that it had no room for.
	fromClaimStatus bool
	omitted         int32
}

// visibleRecords returns the records that match. A user who may not list RetainedResources gets
// those in the status of the claims.
func visibleRecords(ctx context.Context, h hubclient.Client, f retained.Filter, claims ...hubclient.Claim) (Retained, error) {
	records, err := retained.List(ctx, h, f)
	if meta.IsNoMatchError(err) {
		return Retained{}, nil
	} else if !apierrors.IsForbidden(err) {
		return Retained{list: records}, err
	}
	visible := Retained{fromClaimStatus: true}
	for _, claim := range claims {
		report := claim.Report()
		if report == nil {
			continue
		}
		visible.omitted += report.Omitted.Retained
		of := &fleetv1.ResourceName{APIVersion: claim.GetAPIVersion(), Kind: claim.GetKind(), Namespace: claim.GetNamespace(), Name: claim.GetName()}
		for _, r := range report.Retained {
			visible.list = append(visible.list, retained.Record{Name: r.Name, RetainedResourceSpec: fleetv1.RetainedResourceSpec{
				Spoke: r.Spoke, Resource: r.Resource, Claim: of, Cause: r.Cause, Data: r.Data, Action: r.Action,
			}})
		}
	}
	return visible, nil
}
