package definition

import (
	"context"
	"errors"
	"fmt"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/hub/internal/bootstrap/admission"
	"github.com/axle-hub/axle/internal/composition/xcrd"
)

// hubOnlyOf returns what adds xcrd.HubOnlyVersion to a CRD. That waits until a write needs it, because
// the API server keeps a cache of all resources for each version.
func (r *reconciler) hubOnlyOf(id crdName) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := admission.CheckHubOnly(ctx, r.h.Reader); err != nil {
			return err
		}
		return retry.RetryOnConflict(retry.DefaultRetry, func() error {
			crd := &extv1.CustomResourceDefinition{}
			switch err := r.h.Reader.Get(ctx, client.ObjectKey{Name: id.name}, crd); {
			case err != nil:
				return fmt.Errorf("read CRD %s: %w", id.name, err)
			case xcrd.HasHubOnly(crd):
				return nil
			case !xcrd.AddHubOnly(crd):
				return errors.New("the XRD has a conversion webhook")
			}
			return r.h.Client.Update(ctx, crd)
		})
	}
}
