package definition

import (
	"context"
	"fmt"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/internal/composition/served"
	"github.com/axle-hub/axle/internal/composition/xcrd"
)

// A crdChange is one of an XRD's CRDs as it is and as it should be. live is nil if there is none yet.
type crdChange struct {
	id         crdName
	live, want *extv1.CustomResourceDefinition
}

// A plan says how an XRD's CRDs change. They share the author's schema, so both change or neither does.
type plan struct {
	composite, claim *crdChange
	// refusal has a reason if no CRD may change, and claimConflict if only the claim's may not.
	refusal, claimConflict outcome
}

func refuse(reason, message string) plan {
	return plan{refusal: outcome{reason: reason, message: message}}
}

// changes lists the claim's first, since claims are what users edit.
func (p plan) changes() []*crdChange {
	if p.claim == nil {
		return []*crdChange{p.composite}
	}
	return []*crdChange{p.claim, p.composite}
}

// plan reads an XRD's CRDs and their resources, and writes nothing.
func (r *reconciler) plan(ctx context.Context, xrd *v1.CompositeResourceDefinition) (_ plan, err error) {
	var composite, claim *extv1.CustomResourceDefinition
	if composite, err = r.readCRD(ctx, xrd, compositeCRD(xrd).name); err == nil && xrd.OffersClaim() {
		claim, err = r.readCRD(ctx, xrd, claimCRD(xrd).name)
	}
	if err != nil {
		return plan{}, err
	}
	p, err := decide(xrd, composite, claim)
	if err != nil || p.refusal.reason != "" {
		return p, err
	}
	for _, c := range p.changes() {
		if _, err := c.write(ctx, client.NewDryRunClient(r.h.Client)); apierrors.IsInvalid(err) {
			return refuse(reasonInvalid, err.Error()), nil
		} else if err != nil {
			return plan{}, fmt.Errorf("check CRD %s: %w", c.id.name, err)
		}
	}
	users, err := r.findUsers(ctx, p.changes())
	if len(users) > 0 {
		p.refusal = outcome{reason: reasonFieldInUse, message: users.String()}
	}
	return p, err
}

// decide plans from the XRD and the CRDs that have its names. Either CRD may be nil.
func decide(xrd *v1.CompositeResourceDefinition, composite, claim *extv1.CustomResourceDefinition) (plan, error) {
	if composite != nil {
		if err := checkOwner(composite, xrd, compositeCRD(xrd)); err != nil {
			return refuse(reasonConflict, err.Error()), nil
		}
	}
	if err := xcrd.CheckScope(xrd, composite); err != nil {
		return refuse(reasonUnsupportedScope, err.Error()), nil
	}
	want, err := xcrd.ForComposite(xrd)
	if err != nil {
		return refuse(reasonInvalid, err.Error()), nil
	}
	settings, err := served.Settings(xrd)
	if err != nil {
		return plan{}, fmt.Errorf("encode the spec: %w", err)
	}
	metav1.SetMetaDataAnnotation(&want.ObjectMeta, served.AnnotationSettings, settings)
	p := plan{composite: newChange(xrd, compositeCRD(xrd), composite, want)}
	if !xrd.OffersClaim() {
		return p, nil
	}
	if claim != nil {
		if err := checkOwner(claim, xrd, claimCRD(xrd)); err != nil {
			p.claimConflict = outcome{reason: reasonConflict, message: err.Error()}
			return p, nil
		}
	}
	if want, err = xcrd.ForClaim(xrd); err != nil {
		return refuse(reasonInvalid, err.Error()), nil
	}
	p.claim = newChange(xrd, claimCRD(xrd), claim, want)
	return p, nil
}

func newChange(xrd *v1.CompositeResourceDefinition, id crdName, live, want *extv1.CustomResourceDefinition) *crdChange {
	metav1.SetMetaDataAnnotation(&want.ObjectMeta, annotationDefinition, xrd.Name)
	if live != nil {
		want = merged(live, want)
	}
	return &crdChange{id, live, want}
}
