package definition

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/bootstrap/admission"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/internal/composition/xcrd"
)

// write returns the CRD as the API server then has it.
func (c *crdChange) write(ctx context.Context, to client.Writer) (*extv1.CustomResourceDefinition, error) {
	switch crd := c.want.DeepCopy(); {
	case c.live == nil:
		return crd, to.Create(ctx, crd)
	case !xcrd.SameJSON(c.live, crd):
		return crd, to.Update(ctx, crd)
	}
	return c.live, nil
}

// apply carries out a plan that is not refused.
func (c crdClient) apply(ctx context.Context, p plan) (outcome, error) {
	composites, err := p.composite.write(ctx, c.client)
	if err != nil {
		return outcome{}, fmt.Errorf("write CRD %s: %w", p.composite.ref.name, err)
	}
	out := outcome{problemOf(composites, p.composite.ref), p.claimConflict}
	if out.composite.reason == reasonConflict {
		return bothKinds(out.composite), nil // Claims of a kind that is somebody else's could never be bound.
	}
	if p.claim != nil {
		claims, err := p.claim.write(ctx, c.client)
		if err != nil {
			return outcome{}, fmt.Errorf("write CRD %s: %w", p.claim.ref.name, err)
		}
		out.claim = problemOf(claims, p.claim.ref)
	}
	if !serves(composites, p.composite.ref.kind) {
		out.claim = cmp.Or(out.claim, out.composite)
	}
	return out, nil
}

// problemOf says what keeps a CRD that has been written from serving its kind for good.
func problemOf(crd *extv1.CustomResourceDefinition, ref crdRef) problem {
	switch accepted := apihelpers.FindCRDCondition(crd, extv1.NamesAccepted); {
	case accepted != nil && accepted.Status == extv1.ConditionFalse:
		return problem{reasonConflict, fmt.Sprintf("CRD %s: %s", ref.name, accepted.Message)}
	case crd.DeletionTimestamp != nil:
		return problem{keys.ReasonWaiting, fmt.Sprintf("CRD %s is being deleted, and will be made again", ref.name)}
	case !serves(crd, ref.kind):
		return problem{keys.ReasonWaiting, "waiting for the API server to serve " + ref.name}
	}
	return problem{}
}

// untrack takes the tracking keys of Argo CD and Flux off every CRD that was made for an XRD. That
// includes those which no edit reaches: of a refused or deleted XRD, or of a claim no longer offered.
func (c crdClient) untrack(ctx context.Context, xrd string) error {
	crds, err := c.madeFor(ctx, xrd)
	for _, crd := range crds {
		c.dependencies.Add(xrd, lineage.To(crdKind, crd).ID())
		crd.SetGroupVersionKind(crdKind)
		if before := crd.DeepCopy(); xcrd.Untrack(&crd.ObjectMeta) {
			if err := c.client.Patch(ctx, crd, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("remove tracking labels from CRD %s: %w", crd.Name, err)
			}
		}
	}
	return err
}

// addHubOnly adds xcrd.HubOnlyVersion to a CRD. The store calls it only once a write needs it, because
// the API server keeps a cache of all resources for each version.
func (c crdClient) addHubOnly(ctx context.Context, name string) error {
	if err := admission.CheckHubOnly(ctx, c.live); err != nil {
		return err
	}
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		crd := &extv1.CustomResourceDefinition{}
		switch err := c.live.Get(ctx, client.ObjectKey{Name: name}, crd); {
		case err != nil:
			return fmt.Errorf("read CRD %s: %w", name, err)
		case xcrd.HasHubOnly(crd):
			return nil
		case !xcrd.AddHubOnly(crd):
			return errors.New("the XRD has a conversion webhook")
		}
		return c.client.Update(ctx, crd)
	})
}
