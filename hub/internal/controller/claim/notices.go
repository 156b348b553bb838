package claim

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
)

// notices returns the conditions that call for a person, though nothing has failed.
func (p *pass) notices(records []fleetv1alpha1.RetainedResource) (conditions []metav1.Condition) {
	if len(records) > 0 {
		message := records[0].Spec.Describe()
		if len(records) > 1 {
			message += fmt.Sprintf(" (and %d more)", len(records)-1)
		}
		conditions = append(conditions, status.New(fleetv1alpha1.Retained, metav1.ConditionTrue, records[0].Spec.Cause,
			message+" holds data, and stays until it is wanted again or a person decides: see `axle retained`"))
	}
	// A copy's condition counts at any generation, or this one would come and go with each change.
	var theirs *metav1.Condition
	if primary := p.primaryCopy(); primary != nil {
		theirs = primary.unsupported
	}
	_, publishes, _ := unstructured.NestedFieldNoCopy(p.claim.Object, "spec", "publishConnectionDetailsTo")
	switch {
	case publishes && theirs != nil:
		conditions = append(conditions, status.New(theirs.Type, theirs.Status, theirs.Reason, theirs.Message+", spec.publishConnectionDetailsTo"))
	case publishes:
		own, _ := status.Unsupported("spec.publishConnectionDetailsTo")
		conditions = append(conditions, own)
	case theirs != nil:
		conditions = append(conditions, *theirs)
	}
	return conditions
}

func (c *controller) recordChanged(before, after *fleetv1alpha1.RetainedResource) {
	for _, record := range []*fleetv1alpha1.RetainedResource{before, after} {
		if record != nil && record.Spec.Claim != nil && lineage.Reference(*record.Spec.Claim).Ref().GroupKind() == c.kind.Claim.GroupKind() {
			c.queue.Add(types.NamespacedName{Namespace: record.Spec.Claim.Namespace, Name: record.Spec.Claim.Name})
		}
	}
}
