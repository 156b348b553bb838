package health

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/field"
)

// selectedNode is how the scheduler tells a provisioner that a volume claim has its first consumer.
const selectedNode = "volume.kubernetes.io/selected-node"

func unbound(live *unstructured.Unstructured) bool {
	return kindOf(live) == volumeClaim && field.Text(live.Object, "status", "phase") == "Pending" && live.GetDeletionTimestamp() == nil
}

// AwaitsConsumer returns the StorageClass of a volume claim that may be Pending only because no pod uses it.
func AwaitsConsumer(live *unstructured.Unstructured) (class string, ok bool) {
	class = field.Text(live.Object, "spec", "storageClassName")
	return class, unbound(live) && class != "" && field.Text(live.Object, "spec", "volumeName") == "" && live.GetAnnotations()[selectedNode] == ""
}

// BindsLate reports whether a StorageClass leaves its claims Pending until a pod uses them.
func BindsLate(class *unstructured.Unstructured) bool {
	return field.Text(class.Object, "volumeBindingMode") == "WaitForFirstConsumer"
}

// ProvisionerEvents returns the field selector of the Events in which a provisioner says why a volume
// claim has no volume, or a Service no load balancer. Neither has a place for that in its status.
func ProvisionerEvents(live *unstructured.Unstructured) (selector string, ok bool) {
	return "type=Warning,involvedObject.uid=" + string(live.GetUID()), unbound(live) || lacksAddress(live) && live.GetDeletionTimestamp() == nil
}

// FromWarnings adds to verdict the latest of those Events, unless it is older than since. The state
// stays, because provisioners try again, and often succeed.
func FromWarnings(verdict Verdict, events []*unstructured.Unstructured, since time.Time) (Cause, bool) {
	event := latest(events, since)
	if event == nil {
		return Cause{}, false
	}
	why := fromReason(verdict.State, event)
	return Cause{Verdict{verdict.State, verdict.Message + ": " + why.Message, verdict.Summary + ": " + why.Summary}, field.Text(event, "reason")}, true
}
