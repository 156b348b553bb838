package status

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/cli/deliver/retained"
	"github.com/axle-hub/axle/internal/cli/hubclient"
)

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
