package metrics

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// health is a value of the label of that name.
type health string

const (
	healthy   health = "healthy"
	unhealthy health = "unhealthy"
	unknown   health = "unknown"
)

// A resource is what is counted of a claim, a composite or an Object.
type resource struct {
	// claimNamespace is that of the claim which it is or descends from, if there is one.
	claimNamespace string

	health                   health
	ready, unsynced, drifted bool
	// healthSince and driftedSince are when those conditions last changed.
	healthSince, driftedSince time.Time

	// held is whether a top composite, or one below it, waits for a person to confirm an empty render.
	held bool
	// rollout is a claim's.
	rollout fleetv1.RolloutPhase
	// spoke and delivers, the kind of its manifest, are an Object's.
	spoke, delivers string
}

// decode reads fields one by one, since an XRD may give any of their names another type.
func decode(item *store.Item) *resource {
	u := item.Unstructured()
	text := func(path ...string) string {
		value, _, _ := unstructured.NestedString(u.Object, path...)
		return value
	}
	conditions := status.Conditions(u)
	r := &resource{
		claimNamespace: cmp.Or(item.Namespace, item.Labels[keys.LabelClaimNamespace]),
		health:         unknown,
		healthSince:    item.CreationTimestamp.Time,
		ready:          meta.IsStatusConditionTrue(conditions, keys.Ready),
		unsynced:       meta.IsStatusConditionFalse(conditions, keys.Synced),
		rollout:        fleetv1.RolloutPhase(text("status", "rollout", "phase")),
		spoke:          cmp.Or(text("spec", "providerConfigRef", "name"), "default"),
		delivers:       text("spec", "forProvider", "manifest", "kind"),
	}
	if c := meta.FindStatusCondition(conditions, keys.Healthy); c != nil {
		r.healthSince = c.LastTransitionTime.Time
		r.health = cmp.Or(map[metav1.ConditionStatus]health{metav1.ConditionTrue: healthy, metav1.ConditionFalse: unhealthy}[c.Status], unknown)
	}
	r.held = !xr.Nested(item) && slices.ContainsFunc(conditions, func(c metav1.Condition) bool { return c.Reason == keys.ReasonEmptyRender })
	if c := meta.FindStatusCondition(conditions, keys.Drifted); c != nil && c.Status == metav1.ConditionTrue {
		r.drifted, r.driftedSince = true, c.LastTransitionTime.Time
	}
	return r
}
