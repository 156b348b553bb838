package admission

import (
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
)

// mayUpdateEnvironments is true for the hub and for administrators.
var mayUpdateEnvironments = fmt.Sprintf("authorizer.group(%q).resource('environments').check('update').allowed()", fleetv1.GroupVersion.Group)

// claimStatePolicy keeps a claim's author from adding, changing or removing the hub's records on it.
// It exempts whoever may update Environments. That covers the hub, administrators and the tools that
// restore a backup, and gives none of them a power that they lack.
func claimStatePolicy(xrds []xpv1.CompositeResourceDefinition) policy {
	return policy{
		name: "claim-state", rules: claimRules(xrds, admissionv1.Create, admissionv1.Update), action: admissionv1.Deny, onError: admissionv1.Fail,
		variables: []admissionv1.Variable{{Name: "changed", Expression: changedStateKeys("labels") + " + " + changedStateKeys("annotations")}},
		validations: []admissionv1.Validation{{
			Expression: "size(variables.changed) == 0 || " + mayUpdateEnvironments,
			Message:    "only the Axle hub may change a key that starts with " + keys.StatePrefix,
			MessageExpression: `variables.changed[0] + ' is a record of the Axle hub: leave it out of a new claim, and as it is on an existing one; ` +
				`kubectl apply and kubectl edit keep it, and kubectl replace does not'`,
		}},
	}
}

// changedStateKeys lists the state keys in a map of the metadata that the request adds, changes or removes.
func changedStateKeys(field string) string {
	now := fmt.Sprintf("object.metadata.?%s.orValue({})", field)
	before := fmt.Sprintf("(oldObject == null ? {} : oldObject.metadata.?%s.orValue({}))", field)
	return fmt.Sprintf("%[1]s.filter(k, k.startsWith(%[3]q) && (!(k in %[2]s) || %[2]s[k] != %[1]s[k])) + %[2]s.filter(k, k.startsWith(%[3]q) && !(k in %[1]s))",
		now, before, keys.StatePrefix)
}
