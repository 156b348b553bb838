package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	kubernetesv1alpha1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/internal/cli/lookup"
	"github.com/axle-hub/axle/internal/composition/xr"
)

func isDrain(taint corev1.Taint) bool { return taint.Key == fleetv1alpha1.TaintDrain }

// Cordon keeps new copies off the spoke.
func (h Hub) Cordon(ctx context.Context, spoke string) error {
	return h.editSpoke(ctx, spoke, func(spec *kubernetesv1alpha1.ProviderConfigSpec) { spec.Unschedulable = true })
}

// Uncordon ends a cordon, and a drain. It fails for a drain that a Source would start again.
func (h Hub) Uncordon(ctx context.Context, spoke string) error {
	return edit(ctx, h, spoke, func(config *kubernetesv1alpha1.ProviderConfig) error {
		source := config.Annotations[keys.AnnotationPrunedBy]
		if prunes, err := h.prunes(ctx, source); err != nil {
			return err
		} else if prunes {
			return fmt.Errorf("spoke %s is drained because it has left the folder of Source %s: put its file back in git, or suspend that Source first", spoke, source)
		}
		delete(config.Annotations, keys.AnnotationPrunedBy)
		config.Spec.Unschedulable, config.Spec.Taints = false, slices.DeleteFunc(config.Spec.Taints, isDrain)
		return nil
	})
}

// Drain cordons the spoke, and gives its copies a reason to leave.
func (h Hub) Drain(ctx context.Context, spoke string) error {
	return h.editSpoke(ctx, spoke, func(spec *kubernetesv1alpha1.ProviderConfigSpec) {
		if spec.Unschedulable = true; !slices.ContainsFunc(spec.Taints, isDrain) {
			spec.Taints = append(spec.Taints, corev1.Taint{Key: fleetv1alpha1.TaintDrain, Effect: corev1.TaintEffectNoExecute})
		}
	})
}

func (h Hub) editSpoke(ctx context.Context, name string, change func(*kubernetesv1alpha1.ProviderConfigSpec)) error {
	return edit(ctx, h, name, func(config *kubernetesv1alpha1.ProviderConfig) error {
		change(&config.Spec)
		return nil
	})
}

// edit changes a cluster-scoped resource, and starts again if someone else changes it meanwhile.
func edit[T any, P interface {
	*T
	client.Object
}](ctx context.Context, h Hub, name string, change func(P) error) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		object := P(new(T))
		if err := h.Get(ctx, client.ObjectKey{Name: name}, object); err != nil {
			return err
		}
		before, _ := object.DeepCopyObject().(client.Object)
		if err := change(object); err != nil {
			return err
		}
		return h.Patch(ctx, object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	})
}

// Resident is a claim that has a copy on a spoke.
type Resident struct {
	Claim string
	// Waiting says why the copy is still there.
	Waiting string
}

// Residents returns the claims that have a copy on the spoke.
func (h Hub) Residents(ctx context.Context, spoke string) ([]Resident, error) {
	xrds, err := h.ClaimXRDs(ctx)
	if err != nil {
		return nil, err
	}
	var residents []Resident
	for i := range xrds {
		composites, err := h.ListAll(ctx, xrds[i].CompositeGVK(), client.HasLabels{keys.LabelClaimName})
		if err != nil {
			return nil, err
		}
		for _, c := range composites {
			if xr.SpokeOf(c) != spoke || xr.Nested(c) {
				continue
			}
			key := types.NamespacedName{Namespace: lookup.Text(c, "spec", "claimRef", "namespace"), Name: lookup.Text(c, "spec", "claimRef", "name")}
			r := Resident{Claim: fmt.Sprintf("%s %s", xrds[i].Spec.ClaimNames.Kind, key), Waiting: "its copy is being deleted"}
			if c.GetDeletionTimestamp() == nil {
				if r.Waiting, err = h.whyResident(ctx, &xrds[i], key); err != nil {
					return nil, err
				}
			}
			residents = append(residents, r)
		}
	}
	return residents, nil
}

func (h Hub) whyResident(ctx context.Context, xrd *apiextensionsv1.CompositeResourceDefinition, key types.NamespacedName) (string, error) {
	claim, err := h.Read(ctx, xrd.ClaimGVK(), key)
	if claim == nil {
		return "the claim is gone, and its composite is not", err
	}
	return cmp.Or(xr.Condition(claim, fleetv1alpha1.Placed).Message, xr.Condition(claim, keys.Synced).Message, "waiting for the hub"), nil
}
