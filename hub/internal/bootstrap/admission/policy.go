// Package admission keeps the ValidatingAdmissionPolicies on the hub's cluster. The API server
// enforces them, so they hold while the hub is down. The function policies lists them: usage.go
// has those of Usages, and guards.go the others. controller.go installs them.
package admission

import (
	"cmp"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/keys"
)

// policies returns all that a hub with these XRDs keeps.
func policies(xrds []xpv1.CompositeResourceDefinition) []policy {
	all := []policy{usagePolicy(), heldDeletionPolicy(), orphanPolicy(xrds), claimStatePolicy(xrds), hubOnlyPolicy()}
	return slices.DeleteFunc(all, func(p policy) bool { return len(p.rules) == 0 })
}

// A policy is a ValidatingAdmissionPolicy with its one binding.
type policy struct {
	name  string
	rules []admissionv1.NamedRuleWithOperations
	// exact leaves out requests for versions that the rules do not name.
	exact bool
	// params, if set, has the policy evaluated once for each resource of that kind.
	params      *admissionv1.ParamKind
	conditions  []admissionv1.MatchCondition
	variables   []admissionv1.Variable
	validations []admissionv1.Validation
	action      admissionv1.ValidationAction
	// onError is what becomes of a request for which the policy cannot be evaluated.
	onError admissionv1.FailurePolicyType
}

func rule(scope admissionv1.ScopeType, group, resource string, operations ...admissionv1.OperationType) admissionv1.NamedRuleWithOperations {
	return admissionv1.NamedRuleWithOperations{RuleWithOperations: admissionv1.RuleWithOperations{
		Operations: operations,
		Rule:       admissionv1.Rule{APIGroups: []string{group}, APIVersions: []string{"*"}, Resources: []string{resource}, Scope: &scope},
	}}
}

// claimRules matches operations on the claims of every XRD.
func claimRules(xrds []xpv1.CompositeResourceDefinition, operations ...admissionv1.OperationType) (rules []admissionv1.NamedRuleWithOperations) {
	for i := range xrds {
		if !xrds[i].OffersClaim() {
			continue
		}
		// An XRD whose names make no CRD must not make the whole policy invalid.
		group, plural := xrds[i].Spec.Group, xrds[i].Spec.ClaimNames.Plural
		if len(validation.IsDNS1123Subdomain(group)) == 0 && len(validation.IsDNS1035Label(plural)) == 0 {
			rules = append(rules, rule(admissionv1.NamespacedScope, group, plural, operations...))
		}
	}
	slices.SortFunc(rules, func(a, b admissionv1.NamedRuleWithOperations) int {
		return cmp.Or(slices.Compare(a.APIGroups, b.APIGroups), slices.Compare(a.Resources, b.Resources))
	})
	return rules
}

func (p policy) metadata() metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: p.name + ".axle.dev", Labels: map[string]string{keys.LabelAdmissionPolicy: "true"}}
}

// definition spells out the API server's defaults, so that what is stored compares as equal.
func (p policy) definition() *admissionv1.ValidatingAdmissionPolicy {
	validations := slices.Clone(p.validations)
	for i := range validations {
		validations[i].Reason = new(metav1.StatusReasonForbidden)
	}
	match := admissionv1.Equivalent
	if p.exact {
		match = admissionv1.Exact
	}
	return &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: p.metadata(), Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{
			ResourceRules: p.rules, MatchPolicy: &match,
			NamespaceSelector: &metav1.LabelSelector{}, ObjectSelector: &metav1.LabelSelector{},
		},
		ParamKind: p.params, MatchConditions: p.conditions, Variables: p.variables, Validations: validations, FailurePolicy: &p.onError,
	}}
}

func (p policy) binding() *admissionv1.ValidatingAdmissionPolicyBinding {
	b := &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: p.metadata()}
	b.Spec.PolicyName, b.Spec.ValidationActions = b.Name, []admissionv1.ValidationAction{p.action}
	if p.params != nil {
		b.Spec.ParamRef = &admissionv1.ParamRef{Selector: &metav1.LabelSelector{}, ParameterNotFoundAction: new(admissionv1.AllowAction)}
	}
	return b
}
