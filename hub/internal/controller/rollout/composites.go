package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/field"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// A copyState is what the controller needs of one of a claim's composites.
type copyState struct {
	// uses has one entry for its own Composition, and one for each that is nested in it.
	uses []*use
	// configRevisions names the EnvironmentConfigRevisions that it runs, or may go back to.
	configRevisions []string
}

// A use says how one copy of a claim fares on a revision of one Composition.
type use struct {
	claim                 types.NamespacedName
	spoke                 string
	composition, revision string
	// pinned is whether the claim, and not its Environment, chose the revision.
	pinned, healthy bool
	// changed is when the copy was made or, during a rollout, last changed.
	changed time.Time
	onTrial bool
	// undone names the revision that the copy went back from, if it did.
	undone, undoReason string
	// failedOn is as in xr.Record.
	failedOn []string
}

// A compositeCache follows the composites of every kind that has claims.
type compositeCache struct {
	store      *store.Store
	startWatch func(schema.GroupVersionKind) context.CancelFunc
	watches    map[schema.GroupVersionKind]context.CancelFunc
	// parsed spares decoding the composites that have not changed since the last list.
	parsed map[*store.Item]*copyState
}

// watchOnly watches the composites of those XRDs that have claims, and no others.
func (c *compositeCache) watchOnly(xrds []apiextensionsv1.CompositeResourceDefinition) {
	next := map[schema.GroupVersionKind]context.CancelFunc{}
	for i := range xrds {
		kind := xrds[i].ServedCompositeGVK()
		if !xrds[i].OffersClaim() && xrds[i].ServedClaimGVK().Empty() || next[kind] != nil {
			continue
		}
		if next[kind] = c.watches[kind]; next[kind] == nil {
			next[kind] = c.startWatch(kind)
		}
	}
	for kind, stop := range c.watches {
		if next[kind] == nil {
			stop()
		}
	}
	if c.watches = next; len(next) == 0 {
		c.parsed = nil
	}
}

// list returns the copies of all claims. It is not complete while a kind is not served, or none is known.
func (c *compositeCache) list(ctx context.Context) (all []*copyState, complete bool, _ error) {
	parsed, complete := make(map[*store.Item]*copyState, len(c.parsed)), len(c.watches) > 0
	for kind := range c.watches {
		items, err := c.store.List(ctx, kind)
		if err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
			return nil, false, fmt.Errorf("list the composites of kind %s: %w", kind.Kind, err)
		}
		complete = complete && err == nil
		for _, item := range items {
			if item.DeletionTimestamp != nil || item.Labels[keys.LabelClaimName] == "" || xr.Nested(item) {
				continue
			}
			if parsed[item] = c.parsed[item]; parsed[item] == nil {
				parsed[item] = parseCopy(item.Unstructured())
			}
			all = append(all, parsed[item])
		}
	}
	c.parsed = parsed
	return all, complete, nil
}

func parseCopy(composite *unstructured.Unstructured) *copyState {
	spec, conditions := field.Map(composite.Object, "spec"), status.Conditions(composite)
	has := func(conditionType string, want metav1.ConditionStatus) bool {
		c := meta.FindStatusCondition(conditions, conditionType)
		return c != nil && c.Status == want && c.ObservedGeneration == composite.GetGeneration()
	}
	own := &use{
		claim:       types.NamespacedName{Namespace: field.Text(spec, "claimRef", "namespace"), Name: field.Text(spec, "claimRef", "name")},
		spoke:       xr.SpokeOf(composite),
		composition: field.Text(spec, "compositionRef", "name"),
		revision:    field.Text(spec, "compositionRevisionRef", "name"),
		healthy:     has(keys.Healthy, metav1.ConditionTrue) && !has(keys.Synced, metav1.ConditionFalse),
		changed:     composite.GetCreationTimestamp().Time,
	}
	state := &copyState{uses: []*use{own}}
	// The claim reports a record that cannot be read. Its copy then counts by its health alone.
	record, _ := xr.ReadRecord(composite)
	if record == nil {
		return state
	}
	if own.pinned, own.failedOn = record.Pinned, record.FailedOn; !record.Since.IsZero() {
		own.changed, own.onTrial = record.Since, record.OnTrial()
	}
	var undone, previous fleetv1alpha1.Pins
	if record.Undone != nil {
		own.undone, own.undoReason, undone = record.Undone.Revision, record.Undone.Message, record.Undone.Pins
	}
	if record.Previous != nil {
		previous = record.Previous.Pins
	}
	pins := xr.PinsOf(composite)
	state.configRevisions = slices.Concat(pins, previous).Revisions(fleetv1alpha1.PinEnvironmentConfig)
	if own.onTrial && !own.healthy {
		pins = pins.With(previous...) // Its nested composites may have yet to pin their revisions again.
	}
	for _, pin := range pins {
		if pin.Kind == fleetv1alpha1.PinComposition {
			nested := *own
			tried, _ := undone.Find(pin)
			nested.composition, nested.pinned = pin.Name, len(pin.MatchLabels) > 0
			nested.revision, nested.undone = cmp.Or(pin.Revisions...), cmp.Or(tried.Revisions...)
			state.uses = append(state.uses, &nested)
		}
	}
	return state
}
