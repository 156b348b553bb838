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

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// A witness is a claim's composite, as far as it tells of the revision that it runs.
type witness struct {
	namespace, claim, spoke string
	composition, revision   string
	pinned, healthy         bool
	// changed is when it was made or, during a rollout, last changed.
	changed time.Time
	onTrial bool
	// undone names the revision that it went back from, if it did, and why says so in words.
	undone, why string
	// failedOn is its record's.
	failedOn []string
}

// excused reports whether the copy had failed before it met the revision.
func (w *witness) excused(revision string) bool {
	return len(w.failedOn) > 0 && !slices.Contains(w.failedOn, revision)
}

// A testimony is what one composite tells.
type testimony struct {
	// witnesses has one for its own Composition, and one for each that is nested in it.
	witnesses []*witness
	// configs names the EnvironmentConfigRevisions that it runs, or may go back to.
	configs []string
}

// census follows the composites of every kind that has claims.
type census struct {
	store   *store.Store
	changed func()
	watches map[schema.GroupVersionKind]context.CancelFunc
	// read spares a pass from decoding the composites that have not changed since the last.
	read map[*store.Item]*testimony
}

func (c *census) watchOnly(ctx context.Context, xrds []apiextensionsv1.CompositeResourceDefinition) {
	next := map[schema.GroupVersionKind]context.CancelFunc{}
	for i := range xrds {
		kind := xrds[i].ServedCompositeGVK()
		if !xrds[i].OffersClaim() && xrds[i].ServedClaimGVK().Empty() || next[kind] != nil {
			continue
		}
		if next[kind] = c.watches[kind]; next[kind] == nil {
			watching, stop := context.WithCancel(ctx)
			next[kind] = stop
			c.store.Watch(watching, kind, func(_, _ *store.Item) { c.changed() })
		}
	}
	for kind, stop := range c.watches {
		if next[kind] == nil {
			stop()
		}
	}
	if c.watches = next; len(next) == 0 {
		c.read = nil
	}
}

// list also reports whether every kind is served. If not, there may be more composites than it has found.
func (c *census) list(ctx context.Context) (all []*testimony, whole bool, _ error) {
	read, whole := make(map[*store.Item]*testimony, len(c.read)), len(c.watches) > 0
	for kind := range c.watches {
		items, err := c.store.List(ctx, kind)
		if err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
			return nil, false, fmt.Errorf("list the composites of kind %s: %w", kind.Kind, err)
		}
		whole = whole && err == nil
		for _, item := range items {
			if item.DeletionTimestamp != nil || item.Labels[keys.LabelClaimName] == "" || xr.Nested(item) {
				continue
			}
			if read[item] = c.read[item]; read[item] == nil {
				read[item] = hear(item.Unstructured())
			}
			all = append(all, read[item])
		}
	}
	c.read = read
	return all, whole, nil
}

func hear(composite *unstructured.Unstructured) *testimony {
	text := func(path ...string) string {
		value, _, _ := unstructured.NestedString(composite.Object, append([]string{"spec"}, path...)...)
		return value
	}
	says := func(conditionType string, want metav1.ConditionStatus) bool {
		c := meta.FindStatusCondition(status.Conditions(composite), conditionType)
		return c != nil && c.Status == want && c.ObservedGeneration == composite.GetGeneration()
	}
	w := &witness{
		namespace: text("claimRef", "namespace"), claim: text("claimRef", "name"), spoke: text("fleet", "spoke"),
		composition: text("compositionRef", "name"), revision: text("compositionRevisionRef", "name"),
		healthy: says(keys.Healthy, metav1.ConditionTrue) && !says(keys.Synced, metav1.ConditionFalse),
		changed: composite.GetCreationTimestamp().Time,
	}
	// The claim reports a record that cannot be read, and its copy is then judged by health alone.
	record, _ := xr.ReadRecord(composite)
	if record == nil {
		return &testimony{witnesses: []*witness{w}}
	}
	if w.pinned, w.failedOn = record.Pinned, record.FailedOn; !record.Since.IsZero() {
		w.changed, w.onTrial = record.Since, record.Undone == nil
	}
	var tried, former fleetv1alpha1.Pins
	if record.Undone != nil {
		w.undone, w.why, tried = record.Undone.Revision, record.Undone.Message, record.Undone.Pins
	}
	if record.Previous != nil {
		former = record.Previous.Pins
	}
	pins := xr.PinsOf(composite)
	t := &testimony{witnesses: []*witness{w}, configs: slices.Concat(pins, former).Revisions(fleetv1alpha1.PinEnvironmentConfig)}
	if w.onTrial && !w.healthy {
		pins = pins.With(former...) // Its nested composites may have yet to pin theirs again.
	}
	for _, pin := range pins {
		if pin.Kind != fleetv1alpha1.PinComposition {
			continue
		}
		nested := *w
		left, _ := tried.Find(pin)
		nested.composition, nested.pinned = pin.Name, len(pin.MatchLabels) > 0
		nested.revision, nested.undone = cmp.Or(pin.Revisions...), cmp.Or(left.Revisions...)
		t.witnesses = append(t.witnesses, &nested)
	}
	return t
}
