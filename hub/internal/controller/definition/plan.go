package definition

import (
	"context"
	"fmt"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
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
	if liveComposite != nil {
		if err := checkOwner(liveComposite, xrd, compositeCRD(xrd)); err != nil {
			return refused(reasonConflict, err), nil
		}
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
	if liveClaim != nil {
		if err := checkOwner(liveClaim, xrd, claimCRD(xrd)); err != nil {
			p.claimConflict = problem{reasonConflict, err.Error()}
			return p, nil
		}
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
