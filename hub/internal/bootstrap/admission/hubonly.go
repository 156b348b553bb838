package admission

import (
	"context"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/composition/xcrd"
)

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
