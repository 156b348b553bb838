package removal

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/field"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/composition/descendants"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

var sourceKind = fleetv1.GroupVersion.WithKind("Source").GroupKind()

// SourceID identifies a Source's gate.
func SourceID(name string) lineage.ID { return lineage.ID{GroupKind: sourceKind, Name: name} }

// GateAbove returns the composite or Source whose gate a holder waits for, or the zero ID.
func GateAbove(ctx context.Context, cached client.Reader, holder metav1.Object) (lineage.ID, error) {
	if parent, controlled := lineage.Controller(holder); controlled && lineage.Composed(holder) {
		return parent.ID(), nil
	}
	name, err := SourceOf(ctx, cached, holder)
	if name == "" {
		return lineage.ID{}, err
	}
	return SourceID(name), nil
}

// SourceOf returns the name of the Source that has applied a resource, if that Source exists.
func SourceOf(ctx context.Context, cached client.Reader, resource metav1.Object) (string, error) {
	name := resource.GetAnnotations()[fleetv1.AnnotationSource]
	if name == "" {
		return "", nil
	}
	if err := cached.Get(ctx, client.ObjectKey{Name: name}, &fleetv1.Source{}, client.UnsafeDisableDeepCopy); err != nil {
		return "", client.IgnoreNotFound(err)
	}
	return name, nil
}

// An Ancestry is the top composite, the claim and the Environment above a holder.
type Ancestry struct {
	// Top is the outermost composite that exists, which may be the holder itself.
	Top *store.Item
	// Claim and Environment are nil where there is none.
	Claim       *fleetv1.ResourceName
	Environment *fleetv1.Environment
}

// DeleteData reports whether the Environment retains nothing.
func (a Ancestry) DeleteData() bool { return a.Environment.DeletesData() }

// AncestryOf follows a holder's parents in the cache.
func (c *Causes) AncestryOf(ctx context.Context, holder *store.Item) (Ancestry, error) {
	a := Ancestry{Top: holder}
	for range maxDepth {
		ref, ok := lineage.Parent(a.Top)
		if !ok || !lineage.Composed(a.Top) {
			break
		}
		parent, err := c.store.Get(ctx, ref.GroupVersionKind, types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name})
		if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
			break
		} else if err != nil {
			return a, fmt.Errorf("read %s: %w", ref, err)
		}
		a.Top = parent
	}
	var top struct {
		Spec struct {
			ClaimRef *fleetv1.ResourceName `json:"claimRef"`
		} `json:"spec"`
	}
	// A nested composite's claimRef is not believed, because a Composition can set it to anything.
	if !xr.Nested(a.Top) && a.Top.Decode(&top) == nil {
		a.Claim = top.Spec.ClaimRef
	}
	if name := a.Top.Annotations[xr.AnnotationEnvironment]; name != "" {
		environment := &fleetv1.Environment{}
		if err := c.cached.Get(ctx, client.ObjectKey{Name: name}, environment, client.UnsafeDisableDeepCopy); err == nil {
			a.Environment = environment
		} else if !apierrors.IsNotFound(err) {
			return a, fmt.Errorf("read Environment %s: %w", name, err)
		}
	}
	return a, nil
}

// Record returns the spec of a RetainedResource for a holder of this ancestry. The caller adds the resource.
func (a Ancestry) Record(holder lineage.Ref, cause deletion.Cause, data string) fleetv1.RetainedResourceSpec {
	return fleetv1.RetainedResourceSpec{
		Holder: NameOf(holder), Claim: a.Claim, Environment: a.Top.Annotations[xr.AnnotationEnvironment], Cause: string(cause), Data: data,
	}
}

// DataOf says whether a resource on the hub holds data, by its own fields or, for an Object, by its manifest.
func DataOf(u *unstructured.Unstructured) deletion.Data {
	if u.GroupVersionKind().GroupKind() != objectv1.ObjectKind.GroupKind() {
		return deletion.DataIn(u, "")
	}
	manifest := field.Map(u.Object, "spec", "forProvider", "manifest")
	return deletion.DataIn(&unstructured.Unstructured{Object: manifest}, u.GetAnnotations()[keys.AnnotationHoldsData])
}

// DataBelow returns the resources below a composite that hold data, or may.
func (c *Causes) DataBelow(ctx context.Context, composite *unstructured.Unstructured) (found []*unstructured.Unstructured, _ error) {
	read := func(ctx context.Context, kind schema.GroupVersionKind, key types.NamespacedName) (*unstructured.Unstructured, error) {
		item, err := c.store.Get(ctx, kind, key)
		if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		return item.Unstructured(), nil
	}
	err := descendants.Walk(ctx, read, composite, func(_ schema.GroupVersionKind, _ types.NamespacedName, u *unstructured.Unstructured) {
		if u == nil {
			return
		}
		_, nested, _ := unstructured.NestedFieldNoCopy(u.Object, "spec", "resourceRefs")
		if data := DataOf(u); data.What != "" || data.Unknown && !nested {
			found = append(found, u)
		}
	})
	return found, err
}
