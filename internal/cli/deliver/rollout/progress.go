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
	"github.com/axle-hub/axle/apis/field"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// Progress is how far a claim's latest change has come.
type Progress struct {
	fleetv1.RolloutStatus `json:",inline"`
	// Seen is whether the hub has observed the claim and its Environment as they are now.
	Seen bool `json:"seen"`
	// Done is whether every copy has the change and is Healthy. Failed is whether it will not get
	// there without someone's help.
	Done   bool `json:"done"`
	Failed bool `json:"failed"`
}

// GetProgress reads the claim again, and returns the progress of its latest change.
func GetProgress(ctx context.Context, h hubclient.Client, claim hubclient.Claim) (Progress, error) {
	env, err := environmentOf(ctx, h, claim)
	restricted := apierrors.IsForbidden(err) || err == nil && !claim.HasXRD()
	if err != nil && !restricted {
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

	synced, stalled := xr.Condition(claim.Unstructured, keys.Synced), xr.Condition(claim.Unstructured, keys.Stalled)
	switch {
	case synced.Status == "":
	case !restricted:
		if p.Seen = isStatusCurrent(p.RolloutStatus, claim, env); p.Seen {
			if p.Seen, err = areConfigsCurrent(ctx, h, claim, p.RolloutStatus); err != nil {
				return p, err
			}
		}
	case p.Change == "" && (synced.Status == metav1.ConditionTrue || xr.ResourceRef(claim.Unstructured) != "" && stalled.Status == ""):
		return p, fmt.Errorf("%s has no rollouts, since it is in no Environment that has a spec.rollout", claim)
	default:
		p.Seen = isReportCurrent(p.RolloutStatus, claim)
	}
	return summarize(p, claim.Unstructured), nil
}

// summarize fills in Done, Failed and the message from the claim's conditions. p.Seen must be set.
func summarize(p Progress, claim *unstructured.Unstructured) Progress {
	synced, healthy, stalled := xr.Condition(claim, keys.Synced), xr.Condition(claim, keys.Healthy), xr.Condition(claim, keys.Stalled)
	switch {
	case stalled.Status == metav1.ConditionTrue && stalled.Reason != fleetv1.ReasonRolloutUndone:
		p.Failed, p.Message = true, stalled.Message
	case !p.Seen:
		if p.Phase, p.Message = fleetv1.RolloutProgressing, "waiting for the hub to see the latest change"; stalled.Status == "" {
			p.Message = cmp.Or(synced.Message, p.Message)
		}
	case p.Phase == fleetv1.RolloutComplete && healthy.Status == metav1.ConditionTrue:
		p.Done = true
	default:
		p.Failed, p.Message = p.Phase == fleetv1.RolloutUndone, cmp.Or(p.Message, synced.Message, healthy.Message)
	}
	return p
}

// isStatusCurrent reports whether the status is about the change and the attempt that are asked for now. The
// claim's generation cannot show that: labels, values, a promotion, a retry and an undo leave it as it is.
func isStatusCurrent(s fleetv1.RolloutStatus, claim hubclient.Claim, env *fleetv1.Environment) bool {
	template, err := claim.Kind.SharedTemplate(claim.Unstructured, env)
	if err != nil {
		return false
	}
	composition, revision := field.Text(claim.Object, "spec", "compositionRef", "name"), s.Revision
	if !claim.Kind.Manual(claim.Unstructured) && len(xr.RevisionSelector(claim.Unstructured)) == 0 {
		for _, entry := range env.Status.Revisions {
			// The Environment's current revision counts unless it is undone: a claim may then be on the one before.
			if entry.Composition == composition && entry.State != fleetv1.RevisionUndone {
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
		return claim.GetAnnotations()[fleetv1.AnnotationUndo] != s.Change
	}
}

// areConfigsCurrent reports whether a rollout that has ended did so on the EnvironmentConfigs as they are
// now. It returns true if the user may not read those.
func areConfigsCurrent(ctx context.Context, h hubclient.Client, claim hubclient.Claim, s fleetv1.RolloutStatus) (bool, error) {
	// A stranded copy is never updated, so its pins would never match.
	stranded, _, _ := unstructured.NestedInt64(claim.Object, "status", "placement", "stranded")
	complete := s.Phase == fleetv1.RolloutComplete && stranded == 0
	failed := s.Phase == fleetv1.RolloutUndone && claim.GetAnnotations()[fleetv1.AnnotationUndo] != s.Change
	if !complete && !failed || claim.Kind.AuthorsSpec("fleet") {
		return true, nil
	}
	copies, err := h.Copies(ctx, claim)
	var pins fleetv1.Pins
	for _, c := range copies {
		if complete {
			pins = append(pins, xr.PinsOf(c)...)
		} else if record, _ := xr.ReadRecord(c); record != nil && record.Undone != nil && record.Undone.Attempt == s.Attempt {
			pins = append(pins, record.Undone.Pins...)
		}
	}
	// A newer change removes the pins from the copies. It is in the history by then, so look for it there.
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
	return !slices.ContainsFunc(pins.With(), func(pin fleetv1.Pin) bool {
		return pin.Kind == fleetv1.PinEnvironmentConfig && !xr.IsPinCurrent(pin, configs)
	}), err
}

// isReportCurrent is isStatusCurrent for a user who may not read the Environment. What has changed there is
// not known before the hub has reported it.
func isReportCurrent(s fleetv1.RolloutStatus, claim hubclient.Claim) bool {
	report, undone := claim.Report(), s.Attempt != ""
	return report != nil && report.ObservedMetadata == xr.MetadataDigest(claim.Unstructured, undone) &&
		(undone || claim.GetAnnotations()[fleetv1.AnnotationUndo] != s.Change)
}
