package admission

import (
	"context"
	"errors"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// apply makes the cluster's policies and bindings those wanted. It writes only what differs.
func apply(ctx context.Context, live client.Reader, writer client.Writer, wanted []policy) error {
	var (
		definitions admissionv1.ValidatingAdmissionPolicyList
		bindings    admissionv1.ValidatingAdmissionPolicyBindingList
	)
	for _, list := range []client.ObjectList{&definitions, &bindings} {
		if err := live.List(ctx, list); err != nil {
			return fmt.Errorf("list admission policies and their bindings: %w", err)
		}
	}
	return errors.Join(
		applyKind(ctx, writer, definitions.Items, wanted, policy.definition,
			func(p *admissionv1.ValidatingAdmissionPolicy) *admissionv1.ValidatingAdmissionPolicySpec {
				return &p.Spec
			}),
		applyKind(ctx, writer, bindings.Items, wanted, policy.binding,
			func(b *admissionv1.ValidatingAdmissionPolicyBinding) *admissionv1.ValidatingAdmissionPolicyBindingSpec {
				return &b.Spec
			}))
}

// applyKind also deletes what has Label and is not wanted, which another release of the hub has left.
func applyKind[T, Spec any, P interface {
	*T
	client.Object
}](ctx context.Context, writer client.Writer, stored []T, wanted []policy, build func(policy) P, spec func(P) *Spec) error {
	unwanted := map[string]P{}
	for i := range stored {
		unwanted[P(&stored[i]).GetName()] = &stored[i]
	}
	var errs []error
	for _, p := range wanted {
		want := build(p)
		have, exists := unwanted[want.GetName()]
		delete(unwanted, want.GetName())
		var err error
		switch {
		case !exists:
			err = writer.Create(ctx, want)
		case !isOurs(have) || !equality.Semantic.DeepEqual(spec(have), spec(want)):
			*spec(have) = *spec(want)
			have.SetLabels(labels.Merge(have.GetLabels(), want.GetLabels()))
			err = writer.Update(ctx, have)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("write admission policy %s: %w", want.GetName(), err))
		}
	}
	for name, left := range unwanted {
		if !isOurs(left) {
			continue
		}
		if err := writer.Delete(ctx, left); client.IgnoreNotFound(err) != nil {
			errs = append(errs, fmt.Errorf("delete admission policy %s: %w", name, err))
		}
	}
	return errors.Join(errs...)
}

func isOurs(o metav1.Object) bool { return o.GetLabels()[Label] != "" }
