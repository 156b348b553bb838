package retainedresource

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/deletion"
	"github.com/axle-hub/axle/internal/converge/storageversion"
)

// applyOnSpoke has the spoke's engine carry out the action, unless an Object has taken the resource back.
// done is true once the resource is no longer retained.
func (r *reconciler) applyOnSpoke(ctx context.Context, record *fleetv1.RetainedResource) (done bool, _ error) {
	spoke := record.Spec.Spoke
	wantedBy, err := r.wantedBy(ctx, record)
	if err != nil {
		return false, err
	}
	if wantedBy != "" {
		r.awaitReport.Add(record.Name, wantedBy)
		if takenBack(record.Spec.Resource, r.h.Fleet.View(spoke, wantedBy).Report) {
			return true, nil
		}
	}
	hubs, err := r.h.IDs.Get(ctx)
	if err != nil {
		return false, err
	}
	request, err := planRequest(record, wantedBy, hubs)
	if request == nil {
		r.withdrawRequest(record.Name)
		return false, err
	}
	r.requested.Store(record.Name, spoke)
	r.awaitReport.Add(record.Name, request.Name)
	r.h.Fleet.Set(spoke, *request)
	view := r.h.Fleet.View(spoke, request.Name)
	if view.Obstacle != "" {
		if err = r.h.Client.Get(ctx, client.ObjectKey{Name: spoke}, &spokev1.ProviderConfig{}); client.IgnoreNotFound(err) != nil {
			return false, err
		}
	}
	return judgeRequest(record, view, apierrors.IsNotFound(err))
}

// wantedBy names an Object that may take the record's resource back, or returns "".
func (r *reconciler) wantedBy(ctx context.Context, record *fleetv1.RetainedResource) (string, error) {
	resource := target.Record{Spoke: record.Spec.Spoke, Target: converge.Target(record.Spec.Resource)}
	r.awaitWant.Add(record.Name, resource.Key())
	var holder target.Holder
	if claim := record.Spec.Claim; claim != nil {
		holder.ClaimNamespace = claim.Namespace
	}
	wants, err := r.h.Targets.WhoWants(ctx, resource, holder)
	return wants.NextHolder, err
}

func (r *reconciler) withdrawRequest(record string) {
	if spoke, ok := r.requested.LoadAndDelete(record); ok {
		r.h.Fleet.Forget(spoke.(string), requestName(record))
	}
}

// applyOnHub carries out the action on a resource of the hub. It does not look for a new holder, because
// the composite or Source that takes such a resource back deletes the record itself.
func (r *reconciler) applyOnHub(ctx context.Context, record *fleetv1.RetainedResource) (done bool, _ error) {
	if record.Spec.Action == "" {
		return false, nil
	}
	ref := lineage.Reference(record.Spec.Resource).Ref()
	r.awaitChange.Add(record.Name, ref.ID())
	item, err := r.resources.Get(ctx, ref)
	switch {
	case errors.Is(err, watched.ErrNotServed), err == nil && item == nil:
		return true, nil
	case err != nil:
		return false, err
	case item.DeletionTimestamp != nil:
		return false, blocked.Waitingf("%s is being deleted", ref)
	}
	switch fateOnHub(record, item) {
	case deletion.Deleted:
		if err := r.checkNoDuplicate(ctx, record.Name, item); err != nil {
			return false, err
		}
		if err := r.h.Store.DeleteUnchanged(ctx, item); client.IgnoreNotFound(err) != nil {
			return false, fmt.Errorf("delete %s: %w", ref, err)
		}
		return false, nil // The record stays until the watch shows that the resource has gone.
	case deletion.Left:
		if _, err := r.h.Store.PatchMetadata(ctx, item, removal.UnmarkPatch(item), fieldManager); err != nil {
			return false, fmt.Errorf("release %s: %w", ref, err)
		}
	}
	return true, nil
}

// checkNoDuplicate returns a wait while another managed resource stands for the same external resource.
func (r *reconciler) checkNoDuplicate(ctx context.Context, record string, item *store.Item) error {
	if item.Annotations[keys.AnnotationExternalName] == "" {
		return nil
	}
	all, err := storageversion.List(ctx, r.h.Reader, item.GroupVersionKind())
	other := findDuplicate(item.Unstructured(), all)
	if other == nil {
		return err
	}
	r.awaitChange.Add(record, lineage.To(item.GroupVersionKind(), other).ID())
	return blocked.Waitingf("%s %s stands for the same external resource, so it is not deleted: release it", item.Kind, other.GetName())
}
