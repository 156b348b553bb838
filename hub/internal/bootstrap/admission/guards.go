package admission

import (
	"context"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/composition/xcrd"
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

// hubOnlyPolicy keeps everyone but the hub from evading an XRD's rules through xcrd.HubOnlyVersion, which has none.
// The field manager tells the hub's own writes from the manifests that it applies for a Source or a
// Composition. The policy names no kind, so that it is in force before any CRD has that version.
func hubOnlyPolicy() policy {
	everything := rule(admissionv1.AllScopes, "*", "*/*", admissionv1.Create, admissionv1.Update)
	everything.APIVersions = []string{xcrd.HubOnlyVersion}
	return policy{
		name: "hub-only", rules: []admissionv1.NamedRuleWithOperations{everything}, exact: true, action: admissionv1.Deny, onError: admissionv1.Fail,
		validations: []admissionv1.Validation{{
			Expression: fmt.Sprintf("request.?options.?fieldManager.orValue('') in [%q, %q] && %s", xcrd.HubOnlyManager, xcrd.RestoreManager, mayUpdateEnvironments),
			Message:    "only the Axle hub writes to the version " + xcrd.HubOnlyVersion + ": use one of the XRD's own versions",
		}},
	}
}

// CheckHubOnly fails unless the policy that guards xcrd.HubOnlyVersion is installed.
func CheckHubOnly(ctx context.Context, live client.Reader) error {
	key := client.ObjectKey{Name: hubOnlyPolicy().metadata().Name}
	for _, part := range []client.Object{&admissionv1.ValidatingAdmissionPolicy{}, &admissionv1.ValidatingAdmissionPolicyBinding{}} {
		if err := live.Get(ctx, key, part); err != nil {
			return fmt.Errorf("the admission policy %s is not in force: %w", key.Name, err)
		}
	}
	return nil
}
