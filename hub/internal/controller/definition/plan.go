package definition

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/bootstrap/admission"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/internal/composition/served"
	"github.com/axle-hub/axle/internal/composition/xcrd"
)

// A crdChange is one of an XRD's CRDs as it is and as it should be. live is nil if there is none yet.
type crdChange struct {
	ref        crdRef
	live, want *extv1.CustomResourceDefinition
}

// A plan says how an XRD's CRDs change. They share the author's schema, so both change or neither does.
type plan struct {
	composite, claim *crdChange
	// refusal is set if no CRD may change, and claimConflict if only the claim's may not.
	refusal, claimConflict problem
}

func refused(reason string, why error) plan { return plan{refusal: problem{reason, why.Error()}} }

// changes lists the claim's first, since claims are what users edit.
func (p plan) changes() []*crdChange {
	if p.claim == nil {
		return []*crdChange{p.composite}
	}
	return []*crdChange{p.claim, p.composite}
}

// plan reads an XRD's CRDs, decides how they change, and checks that against the API server's
// validation and the resources that exist. It writes nothing.
func (c crdClient) plan(ctx context.Context, xrd *v1.CompositeResourceDefinition) (_ plan, err error) {
	var liveComposite, liveClaim *extv1.CustomResourceDefinition
	if liveComposite, err = c.get(ctx, xrd.Name, compositeCRD(xrd).name); err == nil && xrd.OffersClaim() {
		liveClaim, err = c.get(ctx, xrd.Name, claimCRD(xrd).name)
	}
	if err != nil {
		return plan{}, err
	}
	p, err := planCRDs(xrd, liveComposite, liveClaim)
	if err != nil || p.refusal.reason != "" {
		return p, err
	}
	for _, change := range p.changes() {
		if _, err := change.write(ctx, client.NewDryRunClient(c.client)); apierrors.IsInvalid(err) {
			return refused(reasonInvalid, err), nil
		} else if err != nil {
			return plan{}, fmt.Errorf("check CRD %s: %w", change.ref.name, err)
		}
	}
	inUse, err := findFieldsInUse(ctx, c.live, p.changes())
	if len(inUse) > 0 {
		p.refusal = problem{reasonFieldInUse, inUse.String()}
	}
	return p, err
}

// planCRDs plans from the XRD and the CRDs that have its names. Either CRD may be nil.
func planCRDs(xrd *v1.CompositeResourceDefinition, liveComposite, liveClaim *extv1.CustomResourceDefinition) (plan, error) {
	if err := checkOwner(liveComposite, xrd, compositeCRD(xrd)); err != nil {
		return refused(reasonConflict, err), nil
	}
	if err := xcrd.CheckScope(xrd, liveComposite); err != nil {
		return refused(reasonUnsupportedScope, err), nil
	}
	want, err := xcrd.ForComposite(xrd)
	if err != nil {
		return refused(reasonInvalid, err), nil
	}
	if err := served.RecordSettings(want, xrd); err != nil {
		return plan{}, fmt.Errorf("encode the spec: %w", err)
	}
	p := plan{composite: newChange(xrd, compositeCRD(xrd), liveComposite, want)}
	if !xrd.OffersClaim() {
		return p, nil
	}
	if err := checkOwner(liveClaim, xrd, claimCRD(xrd)); err != nil {
		p.claimConflict = problem{reasonConflict, err.Error()}
		return p, nil
	}
	if want, err = xcrd.ForClaim(xrd); err != nil {
		return refused(reasonInvalid, err), nil
	}
	p.claim = newChange(xrd, claimCRD(xrd), liveClaim, want)
	return p, nil
}

// newChange lays want over live. Labels, annotations and a CA bundle that others added stay, except
// for tracking keys. So does xcrd.HubOnlyVersion.
func newChange(xrd *v1.CompositeResourceDefinition, ref crdRef, live, want *extv1.CustomResourceDefinition) *crdChange {
	metav1.SetMetaDataAnnotation(&want.ObjectMeta, annotationDefinition, xrd.Name)
	if live == nil {
		return &crdChange{ref, nil, want}
	}
	next := live.DeepCopy()
	next.Spec, next.OwnerReferences = want.Spec, nil
	next.Labels, next.Annotations = labels.Merge(live.Labels, want.Labels), labels.Merge(live.Annotations, want.Annotations)
	xcrd.Untrack(&next.ObjectMeta)
	if xcrd.HasHubOnly(live) {
		xcrd.AddHubOnly(next)
	}
	if was, is := conversionWebhook(live), conversionWebhook(next); was != nil && is != nil && len(is.CABundle) == 0 {
		is.CABundle = was.CABundle
	}
	return &crdChange{ref, live, next}
}

func conversionWebhook(crd *extv1.CustomResourceDefinition) *extv1.WebhookClientConfig {
	if c := crd.Spec.Conversion; c != nil && c.Webhook != nil {
		return c.Webhook.ClientConfig
	}
	return nil
}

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
