// Package steer is what the commands for placement and rollouts do to a hub. It works through the
// API alone, by the same fields and annotations that a person could set with kubectl.
package steer

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/lookup"
	"github.com/axle-hub/axle/internal/xr"
)

// Hub is a hub to steer.
type Hub struct{ lookup.Hub }

// Progress is how far a claim's latest change has come.
type Progress struct {
	fleetv1alpha1.RolloutStatus `json:",inline"`
	// Seen is whether the status speaks of the claim and its Environment as they are now.
	Seen bool `json:"seen"`
	// Done is whether every copy has the change and is Healthy. Failed is whether it will not get
	// there without someone's help.
	Done   bool `json:"done"`
	Failed bool `json:"failed"`
}

// Progress reads the claim again.
func (h Hub) Progress(ctx context.Context, claim lookup.Claim) (Progress, error) {
	env, err := h.EnvironmentOf(ctx, claim)
	hidden := apierrors.IsForbidden(err) || err == nil && !claim.Defined()
	if err != nil && !hidden {
		return Progress{}, err
	}
	if err := h.Get(ctx, client.ObjectKeyFromObject(claim), claim.Unstructured); err != nil {
		return Progress{}, fmt.Errorf("get %s: %w", claim, err)
	}
	if claim.AuthorsStatus("rollout") {
		return Progress{}, fmt.Errorf("the XRD of %s has a status.rollout of its own: read the conditions Synced and Healthy instead", claim)
	}
	var p Progress
	fields, _, _ := unstructured.NestedMap(claim.Object, "status", "rollout")
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &p.RolloutStatus); err != nil {
		return p, fmt.Errorf("read status.rollout of %s: %w", claim, err)
	}

	synced, healthy := lookup.Condition(claim.Unstructured, keys.Synced), lookup.Condition(claim.Unstructured, keys.Healthy)
	stalled := lookup.Condition(claim.Unstructured, keys.Stalled)
	switch {
	case synced.Status == "":
	case !hidden:
		p.Seen = current(p.RolloutStatus, claim, env)
	case p.Change == "" && (synced.Status == metav1.ConditionTrue || xr.ResourceRef(claim.Unstructured) != "" && stalled.Status == ""):
		return p, fmt.Errorf("%s has no rollouts, since it is in no Environment that has a spec.rollout", claim)
	default:
		p.Seen = currentByReport(p.RolloutStatus, claim)
	}
	switch {
	case stalled.Status == metav1.ConditionTrue && stalled.Reason != fleetv1alpha1.ReasonRolloutUndone:
		p.Failed, p.Message = true, stalled.Message
	case !p.Seen:
		if p.Phase, p.Message = fleetv1alpha1.RolloutProgressing, "waiting for the hub to see the latest change"; stalled.Status == "" {
			p.Message = cmp.Or(synced.Message, p.Message)
		}
	case p.Phase == fleetv1alpha1.RolloutComplete && healthy.Status == metav1.ConditionTrue:
		p.Done = true
	default:
		p.Failed, p.Message = p.Phase == fleetv1alpha1.RolloutUndone, cmp.Or(p.Message, synced.Message, healthy.Message)
	}
	return p, nil
}

// EnvironmentOf returns the claim's Environment, if that has rollouts to steer.
func (h Hub) EnvironmentOf(ctx context.Context, claim lookup.Claim) (*fleetv1alpha1.Environment, error) {
	all, err := h.Environments(ctx)
	if err != nil {
		return nil, err
	}
	env, err := all.ForNamespace(claim.GetNamespace())
	if err != nil {
		return nil, err
	} else if env == nil {
		return nil, fmt.Errorf("%s has no rollouts, since its namespace is in no Environment", claim)
	}
	return env, mustRoll(env)
}

// current reports whether the status is about the change and the try that are asked for now. The
// claim's generation does not tell: labels, values, a promotion, a retry and an undo leave it as it is.
func current(s fleetv1alpha1.RolloutStatus, claim lookup.Claim, env *fleetv1alpha1.Environment) bool {
	template, err := claim.Kind.Shared(claim.Unstructured, env)
	if err != nil {
		return false
	}
	composition, revision := lookup.Text(claim.Unstructured, "spec", "compositionRef", "name"), s.Revision
	if !claim.Kind.Manual(claim.Unstructured) && len(xr.RevisionSelector(claim.Unstructured)) == 0 {
		for _, entry := range env.Status.Revisions {
			if entry.Composition == composition {
				revision = entry.Current
			}
		}
	}
	template.SetComposition(composition)
	template.Pin(revision)
	switch {
	case template.ID() != s.Change:
		return false
	case s.Attempt != "":
		return s.Attempt == xr.Attempt(s.Change, claim, env)
	default:
		return claim.GetAnnotations()[fleetv1alpha1.AnnotationUndo] != s.Change
	}
}

// currentByReport is current for a person who may not read the Environment. What has changed there is
// not known before the hub has reported it.
func currentByReport(s fleetv1alpha1.RolloutStatus, claim lookup.Claim) bool {
	report, undone := claim.Report(), s.Attempt != ""
	return report != nil && report.ObservedMetadata == xr.MetadataDigest(claim.Unstructured, undone) &&
		(undone || claim.GetAnnotations()[fleetv1alpha1.AnnotationUndo] != s.Change)
}
