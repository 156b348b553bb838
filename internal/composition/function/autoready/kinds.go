package autoready

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/composition/internal/value"
)

// An object is an observed resource.
type object map[string]any

// standardKinds say when a kind that has no Ready condition is ready.
var standardKinds = map[schema.GroupKind]func(object) bool{
	{Kind: "ConfigMap"}:             exists,
	{Kind: "Namespace"}:             exists,
	{Kind: "Secret"}:                exists,
	{Kind: "ServiceAccount"}:        exists,
	{Kind: "PersistentVolumeClaim"}: func(o object) bool { return o.statusString("phase") == "Bound" },
	{Kind: "Pod"}: func(o object) bool {
		return o.statusString("phase") == "Succeeded" || o.statusString("phase") == "Running" && o.hasCondition(keys.Ready)
	},
	{Kind: "Service"}: func(o object) bool {
		return value.At[string](o, "spec", "type") != "LoadBalancer" || hasAddress(o)
	},
	{Group: "networking.k8s.io", Kind: "Ingress"}: hasAddress,
	{Group: "apps", Kind: "Deployment"}: func(o object) bool {
		return o.statusCountsAre(o.replicas(), "updatedReplicas", "availableReplicas") && o.hasCondition("Available")
	},
	{Group: "apps", Kind: "StatefulSet"}: func(o object) bool {
		return o.statusCountsAre(o.replicas(), "readyReplicas", "currentReplicas") &&
			o.statusString("currentRevision") != "" && o.statusString("currentRevision") == o.statusString("updateRevision")
	},
	{Group: "apps", Kind: "DaemonSet"}: func(o object) bool {
		wanted, reported := value.At[any](o, "status", "desiredNumberScheduled").(int64)
		return reported && o.statusCountsAre(wanted, "numberReady", "updatedNumberScheduled", "numberAvailable")
	},
	{Group: "apps", Kind: "ReplicaSet"}: func(o object) bool {
		return o.statusInt("observedGeneration") >= value.At[int64](o, "metadata", "generation") &&
			o.statusInt("availableReplicas") >= o.replicas() && !o.hasCondition("ReplicaFailure")
	},
	{Group: "batch", Kind: "Job"}: func(o object) bool {
		return o.hasCondition("Complete") && !o.hasCondition("Failed") && !o.hasCondition("Suspended")
	},
	{Group: "batch", Kind: "CronJob"}: func(o object) bool {
		// The API server writes times in UTC, so they sort as text.
		succeeded := o.statusString("lastScheduleTime") != "" && o.statusString("lastSuccessfulTime") >= o.statusString("lastScheduleTime")
		return value.At[bool](o, "spec", "suspend") || len(value.At[[]any](o, "status", "active")) > 0 || succeeded
	},
	{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}: func(o object) bool {
		failures := []string{"FailedGetScale", "FailedUpdateScale", "FailedGetResourceMetric", "InvalidSelector"}
		scaling := o.hasCondition("ScalingActive") || o.hasCondition("ScalingLimited")
		return scaling && !slices.ContainsFunc(failures, o.hasCondition)
	},
}

func exists(object) bool { return true }

func hasAddress(o object) bool {
	return len(value.At[[]any](o, "status", "loadBalancer", "ingress")) > 0
}

func (o object) statusString(key string) string { return value.At[string](o, "status", key) }
func (o object) statusInt(key string) int64     { return value.At[int64](o, "status", key) }

func (o object) hasCondition(condition string) bool {
	return value.ConditionStatus(o, condition) == "True"
}

func (o object) replicas() int64 {
	if n, ok := value.At[any](o, "spec", "replicas").(int64); ok {
		return n
	}
	return 1
}

func (o object) statusCountsAre(want int64, statusFields ...string) bool {
	return !slices.ContainsFunc(statusFields, func(field string) bool { return o.statusInt(field) != want })
}
