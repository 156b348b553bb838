package retainedresource

import (
	"cmp"
	"strconv"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/field"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/apis/names"
	"github.com/axle-hub/axle/hub/internal/delivery"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// takenBack reports whether the report of an Object that wants a resource shows that it holds it. The
// report may still be about the Object's earlier target.
func takenBack(resource fleetv1.ResourceName, report *converge.Report) bool {
	live := &unstructured.Unstructured{}
	return report != nil && report.Current && live.UnmarshalJSON(report.Live) == nil &&
		live.GetKind() == resource.Kind && live.GetName() == resource.Name &&
		(resource.Namespace == "" || live.GetNamespace() == "" || live.GetNamespace() == resource.Namespace)
}

// requestName is a record's name in its spoke's engine. No Object's name has a slash.
func requestName(record string) string { return "retained/" + record }

// planRequest returns the request that carries out a record's action on its spoke, or nil if there is none
// to send. wantedBy names an Object that wants the resource again, if any.
func planRequest(record *fleetv1.RetainedResource, wantedBy string, hubs []string) (*converge.Desired, error) {
	retired := converge.Retired{Target: converge.Target(record.Spec.Resource), Removal: converge.Release, Retained: true}
	switch action := record.Spec.Action; {
	case action == "":
		return nil, nil
	case action == fleetv1.RetainedDelete && wantedBy != "":
		return nil, blocked.Waitingf("Object %s wants it again, so it is not deleted", wantedBy)
	case action == fleetv1.RetainedDelete:
		retired.Removal = converge.Delete
	}
	return &converge.Desired{
		Name: requestName(record.Name), Hubs: hubs, Retired: []converge.Retired{retired},
		Revision: names.Hash(append([]string{string(record.UID), strconv.FormatInt(record.Generation, 10)}, hubs...)...),
	}, nil
}

// judgeRequest reports whether a spoke has carried out a record's action, or else what is in the way.
func judgeRequest(record *fleetv1.RetainedResource, view delivery.View, noProviderConfig bool) (done bool, _ error) {
	switch {
	case view.Report != nil && view.Report.Removed:
		return true, nil
	case noProviderConfig && record.Spec.Action != fleetv1.RetainedDelete:
		return true, nil // Without its spoke, a resource is as released as it can be.
	case view.Obstacle != "":
		return false, blocked.Waitingf("%s", view.Obstacle)
	case view.Report != nil && view.Report.Problem != nil:
		return false, blocked.Waitingf("%s", view.Report.Problem.Message)
	}
	return false, nil
}

// fateOnHub returns what a record's action does to its resource on the hub.
func fateOnHub(record *fleetv1.RetainedResource, resource metav1.Object) deletion.Fate {
	return deletion.Decide(deletion.Facts{
		Cause: deletion.Confirmed, HoldsData: true, OrphanPolicy: record.Spec.Action != fleetv1.RetainedDelete,
		// A resource that has lost the annotation is another holder's by now.
		Wanted: resource.GetAnnotations()[removal.AnnotationRetained] != record.Name,
	})
}

// findDuplicate returns another managed resource, not itself retained, that has the same external name and
// ProviderConfig, or nil. Renaming an entry of a Composition makes one. Deleting the retained resource
// would have the provider delete the external resource of both.
func findDuplicate(retained *unstructured.Unstructured, all []*unstructured.Unstructured) *unstructured.Unstructured {
	external := func(u *unstructured.Unstructured) [2]string {
		return [2]string{u.GetAnnotations()[keys.AnnotationExternalName], cmp.Or(field.Text(u.Object, "spec", "providerConfigRef", "name"), "default")}
	}
	for _, other := range all {
		if other.GetUID() != retained.GetUID() && other.GetAnnotations()[removal.AnnotationRetained] == "" && external(other) == external(retained) {
			return other
		}
	}
	return nil
}

// setSynced records why an action has not been carried out, and reports whether that changed the status.
func setSynced(record *fleetv1.RetainedResource, why error) bool {
	if record.Spec.Action == "" {
		return meta.RemoveStatusCondition(&record.Status.Conditions, keys.Synced)
	}
	if why == nil || why.Error() == "" {
		return false
	}
	synced := status.New(keys.Synced, metav1.ConditionFalse, keys.ReasonWaiting, why.Error())
	synced.ObservedGeneration = record.Generation
	return status.Set(&record.Status.Conditions, synced)
}
