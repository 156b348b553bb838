package definition

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/composition/xcrd"
)

// A crdName is what is known of one of an XRD's CRDs even when the XRD is invalid.
type crdName struct {
	name, category string
	kind           schema.GroupVersionKind
}

func compositeCRD(xrd *v1.CompositeResourceDefinition) crdName {
	return crdName{xrd.Spec.Names.Plural + "." + xrd.Spec.Group, xcrd.CategoryComposite, xrd.CompositeGVK()}
}

func claimCRD(xrd *v1.CompositeResourceDefinition) crdName {
	return crdName{xrd.Spec.ClaimNames.Plural + "." + xrd.Spec.Group, xcrd.CategoryClaim, xrd.ClaimGVK()}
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

// serve carries out the change to one CRD.
func (r *reconciler) serve(ctx context.Context, c *crdChange) (outcome, error) {
	id := c.id
	want, err := c.write(ctx, r.h.Client)
	if err != nil {
		return outcome{}, fmt.Errorf("write CRD %s: %w", id.name, err)
	}
	if names := apihelpers.FindCRDCondition(want, extv1.NamesAccepted); names != nil && names.Status == extv1.ConditionFalse {
		return outcome{serves(want, id.kind), reasonConflict, fmt.Sprintf("CRD %s: %s", id.name, names.Message)}, nil
	}
	switch {
	case want.DeletionTimestamp != nil:
		return outcome{serves(want, id.kind), keys.ReasonWaiting, fmt.Sprintf("CRD %s is being deleted, and will be made again", id.name)}, nil
	case !serves(want, id.kind):
		return outcome{reason: keys.ReasonWaiting, message: "waiting for the API server to serve " + id.name}, nil
	}
	return outcome{served: true}, nil
}

// readCRD reads live, because a cache of every CRD on a hub with cloud providers would be large.
func (r *reconciler) readCRD(ctx context.Context, xrd *v1.CompositeResourceDefinition, name string) (*extv1.CustomResourceDefinition, error) {
	r.waiting.Add(xrd.Name, name)
	crd := &extv1.CustomResourceDefinition{}
	if err := r.h.Reader.Get(ctx, client.ObjectKey{Name: name}, crd); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read CRD %s: %w", name, err)
	}
	return crd, nil
}

// checkOwner fails unless the CRD was made for this XRD, by Axle or by Crossplane.
func checkOwner(crd *extv1.CustomResourceDefinition, xrd *v1.CompositeResourceDefinition, id crdName) error {
	definition := crd.Annotations[annotationDefinition]
	if owner := metav1.GetControllerOfNoCopy(crd); owner != nil && definition == "" {
		if owner.Kind != v1.CompositeResourceDefinitionKind {
			return fmt.Errorf("CRD %s belongs to %s %s", crd.Name, owner.Kind, owner.Name)
		}
		definition = owner.Name
	}
	switch {
	case definition == xrd.Name:
		return nil
	case definition != "":
		return fmt.Errorf("CRD %s belongs to XRD %s", crd.Name, definition)
	case xrd.Name == compositeCRD(xrd).name && crd.Spec.Names.Kind == id.kind.Kind && slices.Contains(crd.Spec.Names.Categories, id.category):
		return nil // Crossplane's, after a takeover or a restore removed its owner reference.
	}
	return fmt.Errorf("CRD %s exists already, and was not made for this XRD", crd.Name)
}

func serves(crd *extv1.CustomResourceDefinition, kind schema.GroupVersionKind) bool {
	return crd != nil && apihelpers.IsCRDConditionTrue(crd, extv1.Established) && apihelpers.HasServedCRDVersion(crd, kind.Version)
}

// merged returns live as it should be. Labels, annotations and a CA bundle that others added stay,
// except for tracking keys. So does the hub's own version.
func merged(live, want *extv1.CustomResourceDefinition) *extv1.CustomResourceDefinition {
	next := live.DeepCopy()
	next.Spec, next.OwnerReferences = want.Spec, nil
	for key, value := range want.Labels {
		metav1.SetMetaDataLabel(&next.ObjectMeta, key, value)
	}
	for key, value := range want.Annotations {
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, key, value)
	}
	xcrd.Untrack(&next.ObjectMeta)
	if xcrd.HasHubOnly(live) {
		xcrd.AddHubOnly(next)
	}
	if was, is := webhook(live), webhook(next); was != nil && is != nil && len(is.CABundle) == 0 {
		is.CABundle = was.CABundle
	}
	return next
}

func webhook(crd *extv1.CustomResourceDefinition) *extv1.WebhookClientConfig {
	if c := crd.Spec.Conversion; c != nil && c.Webhook != nil {
		return c.Webhook.ClientConfig
	}
	return nil
}
