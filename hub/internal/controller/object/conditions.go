package object

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/delivery"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/unknown"
)

const (
	reasonSpokeUnavailable = "SpokeUnavailable"
	reasonTooLarge         = "TooLarge"
)

// An outcome is what a reconcile has learnt, and all that the status depends on.
type outcome struct {
	delivery.View
	// target is empty unless the reconcile got as far as recording it.
	target target.Record
	// err is why the reconcile did not get to its end.
	err error
	// recheckAfter, unless zero, is when time alone may change the outcome.
	recheckAfter time.Duration
}

// about puts the spoke and the resource before a message.
func (o outcome) about(message string) string {
	return fmt.Sprintf("spoke %s: %s: %s", o.target.Spoke, o.target.Target, message)
}

// conditionsOf returns the conditions that an outcome decides. Others stay as they are.
func conditionsOf(object *objectv1.Object, o outcome) []metav1.Condition {
	synced := syncedCondition(o)
	switch {
	case synced.Reason == keys.ReasonReconcilePaused:
		return []metav1.Condition{synced, status.New(keys.Healthy, metav1.ConditionUnknown, synced.Reason, "Object "+object.Name+" is paused")}
	case object.DeletionTimestamp != nil:
		return []metav1.Condition{synced, status.New(keys.Ready, metav1.ConditionFalse, keys.ReasonDeleting, ""),
			status.New(keys.Healthy, metav1.ConditionFalse, keys.ReasonDeleting, synced.Message)}
	}
	conditions := []metav1.Condition{synced, healthyCondition(object.Name, o, synced)}
	if c, set := unsupportedCondition(&object.Spec, unknownFieldsOf(object, o)); set {
		conditions = append(conditions, c)
	}
	if o.Report != nil {
		return append(conditions, readyCondition(object.Spec.Readiness, o.Report), driftedCondition(o))
	}
	if meta.FindStatusCondition(object.Status.Conditions, keys.Ready) == nil {
		conditions = append(conditions, status.New(keys.Ready, metav1.ConditionFalse, keys.ReasonCreating, ""))
	}
	return conditions
}

func syncedCondition(o outcome) metav1.Condition {
	switch {
	case o.Obstacle != "" && (o.Report == nil || o.Lost || o.Report.Problem != nil):
		return status.New(keys.Synced, metav1.ConditionFalse, reasonSpokeUnavailable, o.Obstacle)
	case o.Report != nil && o.Report.Problem != nil:
		return status.New(keys.Synced, metav1.ConditionFalse, string(o.Report.Problem.Reason), o.about(o.Report.Problem.Message))
	case o.err != nil:
		return status.New(keys.Synced, metav1.ConditionFalse, reasonOf(o.err), o.err.Error())
	}
	return status.New(keys.Synced, metav1.ConditionTrue, keys.ReasonReconcileSuccess, "")
}

func healthyCondition(name string, o outcome, synced metav1.Condition) metav1.Condition {
	waits := []string{keys.ReasonWaiting, reasonSpokeUnavailable, string(converge.WaitingForCRD), string(converge.WaitingForNamespace)}
	r := o.Report
	switch {
	case o.Lost:
		return status.New(keys.Healthy, metav1.ConditionUnknown, string(converge.Unknown), o.Obstacle)
	case r != nil && (r.Current || r.Problem == nil || r.Problem.Reason == converge.CannotObserve):
		switch r.Health.State {
		case converge.Healthy:
			return status.New(keys.Healthy, metav1.ConditionTrue, string(converge.Healthy), "")
		case converge.Unknown, "":
			return status.New(keys.Healthy, metav1.ConditionUnknown, string(converge.Unknown), o.about(r.Health.Message))
		default:
			return status.New(keys.Healthy, metav1.ConditionFalse, string(r.Health.State), o.about(r.Health.Message))
		}
	case o.target.Spoke == "":
		synced.Message = "Object " + name + ": " + synced.Message
	}
	if slices.Contains(waits, synced.Reason) {
		return status.New(keys.Healthy, metav1.ConditionFalse, keys.ReasonWaiting, synced.Message)
	}
	return status.New(keys.Healthy, metav1.ConditionFalse, string(converge.Degraded), synced.Message)
}

func readyCondition(readiness *objectv1.Readiness, r *converge.Report) metav1.Condition {
	if !r.Current && len(r.Live) == 0 {
		return status.New(keys.Ready, metav1.ConditionFalse, keys.ReasonCreating, "")
	}
	if !r.Current || !isReady(cmp.Or(readiness, &objectv1.Readiness{}).Policy, r) {
		return status.New(keys.Ready, metav1.ConditionFalse, keys.ReasonUnavailable, "")
	}
	return status.New(keys.Ready, metav1.ConditionTrue, keys.ReasonAvailable, "")
}

func isReady(policy objectv1.ReadinessPolicy, r *converge.Report) bool {
	if policy == objectv1.DeriveFromCelQuery {
		return r.RuleReady
	}
	if policy != objectv1.DeriveFromObject && policy != objectv1.AllTrue {
		return true
	}
	type entry struct{ Type, Status string }
	var live struct{ Status struct{ Conditions []entry } }
	_ = json.Unmarshal(r.Live, &live) // A status of another shape has no conditions.
	conditions := live.Status.Conditions
	if policy == objectv1.DeriveFromObject {
		return slices.Contains(conditions, entry{keys.Ready, "True"})
	}
	return len(conditions) > 0 && !slices.ContainsFunc(conditions, func(e entry) bool { return e.Status != "True" })
}

func driftedCondition(o outcome) metav1.Condition {
	c := status.New(keys.Drifted, status.Of(o.Report.Drifted), status.ReasonInSync, "")
	if o.Report.Drifted {
		var changes []string
		for _, d := range o.Report.Drift {
			change := d.Path + " was changed"
			if d.Path == "." {
				change = "it was deleted"
			}
			if d.Manager != "" {
				change += " by " + d.Manager
			}
			changes = append(changes, change)
		}
		c.Reason, c.Message = status.ReasonDrifted, o.about(strings.Join(changes, ", "))
	}
	return c
}

// unknownFieldsOf returns the fields that the spoke's schema lacks, by the report if that has seen the resource.
func unknownFieldsOf(object *objectv1.Object, o outcome) (paths []string) {
	if o.Report == nil || o.Report.Health.State == converge.Unknown && len(o.Report.Live) == 0 {
		return object.Status.UnknownFields
	}
	for _, path := range o.Report.UnknownFields[:min(len(o.Report.UnknownFields), unknown.MaxFields)] {
		paths = append(paths, truncate(path, maxDriftPath))
	}
	return paths
}

// unsupportedCondition names the fields that are set and have no effect. spec.watch is not among
// them, because resources are always watched.
func unsupportedCondition(spec *objectv1.ObjectSpec, unknownFields []string) (metav1.Condition, bool) {
	var fields []string
	for _, path := range unknownFields {
		fields = append(fields, status.Unknown("spec.forProvider.manifest."+path))
	}
	if spec.PublishConnectionDetailsTo != nil {
		fields = append(fields, "spec.publishConnectionDetailsTo")
	}
	if spec.ProviderRef != nil {
		fields = append(fields, "spec.providerRef")
	}
	if spec.ProviderConfigRef != nil && spec.ProviderConfigRef.Policy != nil {
		fields = append(fields, "spec.providerConfigRef.policy")
	}
	for i, detail := range spec.ConnectionDetails {
		if detail.UID != "" {
			fields = append(fields, fmt.Sprintf("spec.connectionDetails[%d].uid", i))
		}
		if detail.ResourceVersion != "" {
			fields = append(fields, fmt.Sprintf("spec.connectionDetails[%d].resourceVersion", i))
		}
	}
	return status.Unsupported(fields...)
}

func invalidf(format string, args ...any) error {
	return blocked.Stalledf(string(converge.InvalidDesired), format, args...)
}

// isBlocked reports whether err ends with a change that wakes the Object, and so needs no retry.
func isBlocked(err error) bool { return err != nil && reasonOf(err) != keys.ReasonReconcileError }

// reasonOf returns the reason under which the condition Synced reports an error.
func reasonOf(err error) string {
	if b := blocked.As(err); b != nil {
		return b.Reason
	}
	if errors.Is(err, watched.ErrNotServed) {
		return keys.ReasonWaiting
	}
	return keys.ReasonReconcileError
}
