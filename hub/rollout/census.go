package rollout

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/status"
	"github.com/axle-hub/axle/hub/internal/store"
	"github.com/axle-hub/axle/internal/xr"
)

// A witness is a claim's composite, as far as it tells of the revision that it runs.
type witness struct {
	namespace, claim, spoke string
	composition, revision   string
	pinned, healthy         bool
	// changed is when it was made or, during a rollout, last changed.
	changed time.Time
	onTrial bool
	undone  *xr.Undone
}

// census follows the composites of every kind that has claims.
type census struct {
	store   *store.Store
	changed func()
	watches map[schema.GroupVersionKind]context.CancelFunc
	// read spares a pass from decoding the composites that have not changed since the last.
	read map[*store.Item]*witness
}

func (c *census) watchOnly(ctx context.Context, xrds []apiextensionsv1.CompositeResourceDefinition) {
	next := map[schema.GroupVersionKind]context.CancelFunc{}
	for i := range xrds {
		kind := xrds[i].CompositeGVK()
		if !xrds[i].OffersClaim() || next[kind] != nil {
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

func (c *census) list(ctx context.Context) ([]*witness, error) {
	var witnesses []*witness
	read := make(map[*store.Item]*witness, len(c.read))
	for kind := range c.watches {
		items, err := c.store.List(ctx, kind)
		if err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("list the composites of kind %s: %w", kind.Kind, err)
		}
		for _, item := range items {
			if item.DeletionTimestamp != nil || item.Labels[keys.LabelClaimName] == "" || xr.Nested(item) {
				continue
			}
			if read[item] = c.read[item]; read[item] == nil {
				read[item] = hear(item)
			}
			witnesses = append(witnesses, read[item])
		}
	}
	c.read = read
	return witnesses, nil
}

func hear(item *store.Item) *witness {
	composite := item.Unstructured()
	text := func(path ...string) string {
		value, _, _ := unstructured.NestedString(composite.Object, append([]string{"spec"}, path...)...)
		return value
	}
	says := func(conditionType string, want metav1.ConditionStatus) bool {
		c := meta.FindStatusCondition(status.Conditions(composite), conditionType)
		return c != nil && c.Status == want && c.ObservedGeneration == item.Generation
	}
	w := &witness{
		namespace: text("claimRef", "namespace"), claim: text("claimRef", "name"), spoke: text("fleet", "spoke"),
		composition: text("compositionRef", "name"), revision: text("compositionRevisionRef", "name"),
		healthy: says(keys.Healthy, metav1.ConditionTrue) && !says(keys.Synced, metav1.ConditionFalse),
		changed: item.CreationTimestamp.Time,
	}
	// The claim reports a record that cannot be read, and its copy is then judged by health alone.
	if record, _ := xr.ReadRecord(item); record != nil {
		w.pinned, w.undone = record.Pinned, record.Undone
		if !record.Since.IsZero() {
			w.changed, w.onTrial = record.Since, record.Undone == nil
		}
	}
	return w
}
