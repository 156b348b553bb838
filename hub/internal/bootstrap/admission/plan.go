package admission

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
)

// A write is one request that brings a policy or a binding to what is wanted.
type write struct {
	verb   verb
	object client.Object
}

type verb string

const (
	verbCreate verb = "create"
	verbUpdate verb = "update"
	verbDelete verb = "delete"
)

// plan returns the writes that make the stored policies and bindings those wanted, the policies' first.
func plan(wanted []policy, definitions []admissionv1.ValidatingAdmissionPolicy, bindings []admissionv1.ValidatingAdmissionPolicyBinding) []write {
	definitionSpec := func(p *admissionv1.ValidatingAdmissionPolicy) *admissionv1.ValidatingAdmissionPolicySpec {
		return &p.Spec
	}
	bindingSpec := func(b *admissionv1.ValidatingAdmissionPolicyBinding) *admissionv1.ValidatingAdmissionPolicyBindingSpec {
		return &b.Spec
	}
	return append(planKind(wanted, definitions, policy.definition, definitionSpec), planKind(wanted, bindings, policy.binding, bindingSpec)...)
}

// planKind also deletes what has the hub's label and is not wanted, which another release of the hub has left.
// It compares whole specs, and not subsets, because a field that someone adds can turn a policy off.
func planKind[T, Spec any, P interface {
	*T
	client.Object
}](wanted []policy, stored []T, build func(policy) P, spec func(P) *Spec) (writes []write) {
	unwanted := map[string]P{}
	for _, copied := range stored {
		unwanted[P(&copied).GetName()] = &copied
	}
	for _, p := range wanted {
		want := build(p)
		have, exists := unwanted[want.GetName()]
		delete(unwanted, want.GetName())
		switch {
		case !exists:
			writes = append(writes, write{verbCreate, want})
		case !isOurs(have) || !equality.Semantic.DeepEqual(spec(have), spec(want)):
			*spec(have) = *spec(want)
			have.SetLabels(labels.Merge(have.GetLabels(), want.GetLabels()))
			writes = append(writes, write{verbUpdate, have})
		}
	}
	for _, left := range unwanted {
		if isOurs(left) {
			writes = append(writes, write{verbDelete, left})
		}
	}
	return writes
}

func isOurs(o metav1.Object) bool { return o.GetLabels()[keys.LabelAdmissionPolicy] != "" }

// unavailableReason says why the cluster takes no policies. It is empty for an error that a retry may mend.
func unavailableReason(err error) string {
	switch {
	case apierrors.IsForbidden(err):
		return "the hub may not write ValidatingAdmissionPolicies"
	case meta.IsNoMatchError(err) || apierrors.IsNotFound(err):
		return "the hub's cluster does not serve ValidatingAdmissionPolicies"
	}
	return ""
}
