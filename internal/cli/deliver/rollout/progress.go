// Package rollout is what the commands for placement and rollouts do to a hub. It works through the
// API alone, by the same fields and annotations that a person could set with kubectl.
package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/apiextensions/v1beta1"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/cli/lookup"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// Client is a hub to steer.
type Hub struct{ lookup.Client }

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
	hidden := apierrors.IsForbidden(err) || err == nil && !claim.HasXRD()
	if err != nil && !hidden {
		return Progress{}, err
	}
	if err := h.Get(ctx, client.ObjectKeyFromObject(claim), claim.Unstructured); err != nil {
		return Progress{}, fmt.Errorf("get %s: %w", claim, err)
	}
	if claim.XRDDefinesStatus("rollout") {
		return Progress{}, fmt.Errorf("the XRD of %s has a status.rollout of its own: read the conditions Synced and Healthy instead", claim)
	}
	var p Progress
	fields, _, _ := unstructured.NestedMap(claim.Object, "status", "rollout")
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &p.RolloutStatus); err != nil {
		return p, fmt.Errorf("read status.rollout of %s: %w", claim, err)
	}

	synced, healthy := xr.Condition(claim.Unstructured, keys.Synced), xr.Condition(claim.Unstructured, keys.Healthy)
	stalled := xr.Condition(claim.Unstructured, keys.Stalled)
	switch {
	case synced.Status == "":
	case !hidden:
		if p.Seen = current(p.RolloutStatus, claim, env); p.Seen {
			if p.Seen, err = h.configsCurrent(ctx, claim, p.RolloutStatus); err != nil {
				return p, err
			}
		}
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
			// A claim that has known no other revision has the one before an undone one.
			if entry.Composition == composition && entry.State != fleetv1alpha1.RevisionUndone {
				revision = entry.Current
			}
		}
	}
	template.SetComposition(composition)
	template.Pin(revision)
	switch {
	case template.ID() != cmp.Or(s.Held, xr.TemplateID(s.Change)):
		return false
	case s.Attempt != "":
		return s.Attempt == xr.Attempt(s.Change, claim, env)
	default:
		return claim.GetAnnotations()[fleetv1alpha1.AnnotationUndo] != s.Change
	}
}

// configsCurrent reports whether a rollout that has ended did so on the EnvironmentConfigs as they are
// now. It takes the hub's word where the person may not read those.
func (h Hub) configsCurrent(ctx context.Context, claim lookup.Claim, s fleetv1alpha1.RolloutStatus) (bool, error) {
	// A stranded copy never gets an edit.
	stranded, _, _ := unstructured.NestedInt64(claim.Object, "status", "placement", "stranded")
	complete := s.Phase == fleetv1alpha1.RolloutComplete && stranded == 0
	failed := s.Phase == fleetv1alpha1.RolloutUndone && claim.GetAnnotations()[fleetv1alpha1.AnnotationUndo] != s.Change
	if !complete && !failed || claim.Kind.AuthorsSpec("fleet") {
		return true, nil
	}
	copies, err := h.Copies(ctx, claim)
	var pins fleetv1alpha1.Pins
	for _, c := range copies {
		if complete {
			pins = append(pins, xr.PinsOf(c)...)
		} else if record, _ := xr.ReadRecord(c); record != nil && record.Undone != nil && record.Undone.Attempt == s.Attempt {
			pins = append(pins, record.Undone.Pins...)
		}
	}
	// A new change takes the Pins off, but it is in the history by then.
	if err == nil {
		since := claim.DeepCopy()
		err = h.Get(ctx, client.ObjectKeyFromObject(claim), since)
		if history := xr.ReadHistory(since); err == nil && history.Latest().Number > int(s.Number) {
			return false, nil
		}
	}
	var configs []*unstructured.Unstructured
	if err == nil && len(pins) > 0 {
		configs, err = h.ListAll(ctx, v1beta1.GroupVersion.WithKind(v1beta1.EnvironmentConfigKind))
	}
	if apierrors.IsForbidden(err) {
		return true, nil
	}
	return !slices.ContainsFunc(pins.With(), func(pin fleetv1alpha1.Pin) bool {
		return pin.Kind == fleetv1alpha1.PinEnvironmentConfig && !xr.Answers(pin, configs)
	}), err
}

// currentByReport is current for a person who may not read the Environment. What has changed there is
// not known before the hub has reported it.
func currentByReport(s fleetv1alpha1.RolloutStatus, claim lookup.Claim) bool {
	report, undone := claim.Report(), s.Attempt != ""
	return report != nil && report.ObservedMetadata == xr.MetadataDigest(claim.Unstructured, undone) &&
		(undone || claim.GetAnnotations()[fleetv1alpha1.AnnotationUndo] != s.Change)
}
