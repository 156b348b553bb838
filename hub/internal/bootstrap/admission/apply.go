package admission

import (
	"context"
	"errors"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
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
	var errs []error
	for _, w := range plan(wanted, definitions.Items, bindings.Items) {
		var err error
		action := "write"
		switch w.verb {
		case verbCreate:
			err = writer.Create(ctx, w.object)
		case verbUpdate:
			err = writer.Update(ctx, w.object)
		case verbDelete:
			action, err = "delete", client.IgnoreNotFound(writer.Delete(ctx, w.object))
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s admission policy %s: %w", action, w.object.GetName(), err))
		}
	}
	return errors.Join(errs...)
}
