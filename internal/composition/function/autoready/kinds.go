package autoready

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/composition/internal/value"
)

type object map[string]any

// standardKinds say when a kind that has no Ready condition is ready.
var standardKinds = map[schema.GroupKind]func(object) bool{
	{Kind: "ConfigMap"}:             exists,
	{Kind: "Namespace"}:             exists,
	{Kind: "Secret"}:                exists,
	{Kind: "ServiceAccount"}:        exists,
	{Kind: "PersistentVolumeClaim"}: func(o object) bool { return o.text("phase") == "Bound" },
	{Kind: "Pod"}: func(o object) bool {
		return o.text("phase") == "Succeeded" || o.text("phase") == "Running" && o.is(keys.Ready)
	},
	{Kind: "Service"}: func(o object) bool {
		return value.At[string](o, "spec", "type") != "LoadBalancer" || hasAddress(o)
	},
	{Group: "networking.k8s.io", Kind: "Ingress"}: hasAddress,
	{Group: "apps", Kind: "Deployment"}: func(o object) bool {
		return o.counts(o.replicas(), "updatedReplicas", "availableReplicas") && o.is("Available")
	},
	{Group: "apps", Kind: "StatefulSet"}: func(o object) bool {
		return o.counts(o.replicas(), "readyReplicas", "currentReplicas") &&
			o.text("currentRevision") != "" && o.text("currentRevision") == o.text("updateRevision")
	},
	{Group: "apps", Kind: "DaemonSet"}: func(o object) bool {
		wanted, reported := value.At[any](o, "status", "desiredNumberScheduled").(int64)
		return reported && o.counts(wanted, "numberReady", "updatedNumberScheduled", "numberAvailable")
	},
	{Group: "apps", Kind: "ReplicaSet"}: func(o object) bool {
		return o.number("observedGeneration") >= value.At[int64](o, "metadata", "generation") &&
			o.number("availableReplicas") >= o.replicas() && !o.is("ReplicaFailure")
	},
	{Group: "batch", Kind: "Job"}: func(o object) bool {
		return o.is("Complete") && !o.is("Failed") && !o.is("Suspended")
	},
	{Group: "batch", Kind: "CronJob"}: func(o object) bool {
		// The API server writes times in UTC, so they sort as text.
		succeeded := o.text("lastScheduleTime") != "" && o.text("lastSuccessfulTime") >= o.text("lastScheduleTime")
		return value.At[bool](o, "spec", "suspend") || len(value.At[[]any](o, "status", "active")) > 0 || succeeded
	},
	{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}: func(o object) bool {
		for _, failure := range []string{"FailedGetScale", "FailedUpdateScale", "FailedGetResourceMetric", "InvalidSelector"} {
			if o.is(failure) {
				return false
			}
		}
		return o.is("ScalingActive") || o.is("ScalingLimited")
	},
}

func exists(object) bool { return true }

func hasAddress(o object) bool {
	return len(value.At[[]any](o, "status", "loadBalancer", "ingress")) > 0
}

func (o object) text(statusField string) string  { return value.At[string](o, "status", statusField) }
func (o object) number(statusField string) int64 { return value.At[int64](o, "status", statusField) }
func (o object) is(condition string) bool        { return value.ConditionStatus(o, condition) == "True" }

func (o object) replicas() int64 {
	if n, ok := value.At[any](o, "spec", "replicas").(int64); ok {
		return n
	}
	return 1
}

func (o object) counts(want int64, statusFields ...string) bool {
	for _, field := range statusFields {
		if o.number(field) != want {
			return false
		}
	}
	return true
}
