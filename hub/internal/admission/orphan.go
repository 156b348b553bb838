package admission

import (
	"cmp"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
)

// orphanPolicy keeps the finalizer "orphan" on a deleted claim or Object until the hub has let it go.
// The finalizer is the only trace of --cascade=orphan, and the garbage collector removes it within
// moments: a hub that was down would see an ordinary deletion. The collector retries.
func orphanPolicy(xrds []xpv1.CompositeResourceDefinition) policy {
	rules := []admissionv1.NamedRuleWithOperations{rule(admissionv1.Update, admissionv1.ClusterScope, objectv1.ObjectKind.Group, "objects")}
	for i := range xrds {
		if xrds[i].OffersClaim() {
			rules = append(rules, rule(admissionv1.Update, admissionv1.NamespacedScope, xrds[i].Spec.Group, xrds[i].Spec.ClaimNames.Plural))
		}
	}
	// An XRD whose names make no CRD must not make the whole policy invalid.
	rules = slices.DeleteFunc(rules, func(r admissionv1.NamedRuleWithOperations) bool { return !namesOneResource(r) })
	slices.SortFunc(rules, func(a, b admissionv1.NamedRuleWithOperations) int {
		return cmp.Or(slices.Compare(a.APIGroups, b.APIGroups), slices.Compare(a.Resources, b.Resources))
	})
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

func namesOneResource(r admissionv1.NamedRuleWithOperations) bool {
	return len(validation.IsDNS1123Subdomain(r.APIGroups[0])) == 0 && len(validation.IsDNS1035Label(r.Resources[0])) == 0
}
