package admission

import (
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
)

// orphanPolicy keeps the finalizer "orphan" on a deleted claim or Object until the hub has let it go.
// The finalizer is the only trace of --cascade=orphan, and the garbage collector removes it within
// moments: a hub that was down would see an ordinary deletion. The collector retries.
func orphanPolicy(xrds []xpv1.CompositeResourceDefinition) policy {
	rules := append(claimRules(xrds, admissionv1.Update), rule(admissionv1.ClusterScope, objectv1.ObjectKind.Group, "objects", admissionv1.Update))
	return policy{
		name: "orphan", rules: rules, action: admissionv1.Deny, onError: admissionv1.Fail,
		conditions: []admissionv1.MatchCondition{{Name: "orphaning", Expression: fmt.Sprintf(
			"has(oldObject.metadata.deletionTimestamp) && %q in oldObject.metadata.?finalizers.orValue([])", metav1.FinalizerOrphanDependents)}},
		variables: []admissionv1.Variable{{Name: "kept", Expression: "object.metadata.?finalizers.orValue([])"}},
		validations: []admissionv1.Validation{{
			Expression: fmt.Sprintf("%q in variables.kept || !variables.kept.exists(f, f in [%q, %q])",
				metav1.FinalizerOrphanDependents, keys.FinalizerClaim, keys.FinalizerObject),
			Message: "the finalizer orphan stays until the Axle hub has seen it and removed its own; if the hub is gone for good, remove both at once",
		}},
	}
}
