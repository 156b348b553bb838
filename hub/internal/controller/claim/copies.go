package claim

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/apis/field"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// compositeKey returns the key of a composite that a reference or a label gives only by name. This is
// the one place that takes composites to be cluster-scoped.
func compositeKey(name string) types.NamespacedName { return types.NamespacedName{Name: name} }

// A composite is what the controller needs of one of a claim's composites. It is parsed once for each
// resourceVersion, so an event costs one decoding however many copies the claim has.
type composite struct {
	item *store.Item
	// decode returns the whole resource, which the caller may change.
	decode func() *unstructured.Unstructured

	key     types.NamespacedName
	created time.Time
	// spoke is "" without placement.
	spoke                     string
	environment, externalName string
	composition, revision     string
	deleting, paused          bool
	// record is the zero one unless adopted, which is whether the hub has stored one on the composite.
	record  xr.Record
	adopted bool
	pins    fleetv1alpha1.Pins

	// conditions are those of the composite's present generation.
	conditions []metav1.Condition
	// unsupported is its condition UnsupportedFields in any generation, or nil.
	unsupported *metav1.Condition
	// reportsPause and resumed come from its condition ReconcilePaused in any generation, which also
	// covers a pause above or below it. Resumed is when the last pause ended.
	reportsPause bool
	resumed      time.Time

	// spokePending is whether spoke has been assigned in this reconcile, and is not stored yet.
	spokePending bool
	// matches is what the composite was last found to be up to date with.
	matches fingerprint
	// outline is nil until the composite's resources have been read, and after one of them has changed.
	outline *outline
}

func parseComposite(kind xr.Kind, u *unstructured.Unstructured) (*composite, error) {
	record, err := xr.ReadRecord(u)
	if err != nil {
		return nil, err
	}
	annotations, conditions := u.GetAnnotations(), status.Conditions(u)
	c := &composite{
		key:          types.NamespacedName{Namespace: u.GetNamespace(), Name: u.GetName()},
		created:      u.GetCreationTimestamp().Time,
		environment:  annotations[xr.AnnotationEnvironment],
		externalName: annotations[keys.AnnotationExternalName],
		composition:  field.Text(u.Object, "spec", "compositionRef", "name"),
		revision:     field.Text(u.Object, "spec", "compositionRevisionRef", "name"),
		deleting:     u.GetDeletionTimestamp() != nil,
		paused:       annotations[keys.AnnotationPaused] == "true",
		unsupported:  meta.FindStatusCondition(conditions, keys.UnsupportedFields).DeepCopy(),
	}
	if record != nil {
		c.record, c.adopted = *record, true
	}
	if !kind.AuthorsSpec("fleet") {
		c.spoke, c.pins = xr.SpokeOf(u), xr.PinsOf(u)
	}
	switch pause := meta.FindStatusCondition(conditions, keys.ReconcilePaused); {
	case pause == nil:
	case pause.Status == metav1.ConditionTrue:
		c.reportsPause = true
	default:
		c.resumed = pause.LastTransitionTime.Add(time.Second) // The time is cut to whole seconds.
	}
	c.conditions = slices.DeleteFunc(conditions, func(c metav1.Condition) bool { return c.ObservedGeneration != u.GetGeneration() })
	return c, nil
}

func (c *composite) condition(conditionType string) metav1.Condition {
	if found := meta.FindStatusCondition(c.conditions, conditionType); found != nil {
		return *found
	}
	return metav1.Condition{Type: conditionType}
}

func (c *composite) ready() bool { return meta.IsStatusConditionTrue(c.conditions, keys.Ready) }

func (c *composite) isDeleting() bool { return c.deleting }

// reported is whether the composite has any condition for its present generation.
func (c *composite) reported() bool { return len(c.conditions) > 0 }

// failing is whether the composite could not be reconciled. Its condition Healthy then describes
// what it ran before.
func (c *composite) failing() bool { return meta.IsStatusConditionFalse(c.conditions, keys.Synced) }

func (c *composite) healthy() bool {
	return meta.IsStatusConditionTrue(c.conditions, keys.Healthy) && !c.failing()
}

// whyUnhealthy returns the message that best explains why the composite is not Healthy.
func (c *composite) whyUnhealthy() string {
	if c.failing() {
		return c.condition(keys.Synced).Message
	}
	return cmp.Or(c.condition(keys.Healthy).Message, c.condition(keys.Ready).Message, "the composite has not reported yet")
}

// spokeMention matches a spoke with its whole name, so that "spoke ab" is not taken for "spoke a".
var spokeMention = regexp.MustCompile(`\bspoke [a-z0-9]+([.-]+[a-z0-9]+)*`)

// withSpoke puts the composite's spoke before a message, unless the message names it already.
func (c *composite) withSpoke(message string) string {
	if c.spoke == "" || slices.Contains(spokeMention.FindAllString(message, -1), "spoke "+c.spoke) {
		return message
	}
	return fmt.Sprintf("spoke %s: %s", c.spoke, message)
}

// runningTemplate returns the given fields as the composite has them, pinned to the revision that it runs.
func (c *composite) runningTemplate(kind xr.Kind, fields xr.Fields) *xr.Template {
	template := kind.TemplateOf(c.decode(), fields)
	if c.revision != "" {
		template.Pin(c.revision)
	}
	return &template
}

// A copySet holds the composites that are bound to one claim.
type copySet struct {
	byKey map[types.NamespacedName]*composite
	// list has one composite for each spoke, sorted by spoke. Any further one on a spoke is only in
	// byKey: it is never changed, and is deleted with the claim.
	list []*composite
	// primaryKey is what spec.resourceRef names, or is about to. That composite need not exist.
	primaryKey types.NamespacedName
}

func newCopySet(primary types.NamespacedName, composites ...*composite) *copySet {
	s := &copySet{byKey: make(map[types.NamespacedName]*composite, len(composites)), primaryKey: primary}
	s.put(composites...)
	return s
}

// put adds composites, or replaces those with the same keys.
func (s *copySet) put(composites ...*composite) {
	for _, c := range composites {
		s.byKey[c.key] = c
	}
	s.list = slices.CompactFunc(s.all(), func(a, b *composite) bool { return a.spoke == b.spoke })
}

// all returns every composite, sorted by spoke. On one spoke the primary is first, and those that
// are being deleted are last.
func (s *copySet) all() []*composite {
	rank := func(c *composite) int {
		switch {
		case c.deleting:
			return 2
		case c.key == s.primaryKey:
			return 0
		default:
			return 1
		}
	}
	return slices.SortedFunc(maps.Values(s.byKey), func(a, b *composite) int {
		if a.spoke != b.spoke {
			return strings.Compare(a.spoke, b.spoke)
		}
		return cmp.Or(rank(a)-rank(b), strings.Compare(a.key.String(), b.key.String()))
	})
}

// on returns the copy on the spoke, or nil.
func (s *copySet) on(spoke string) *composite {
	i, found := slices.BinarySearchFunc(s.list, spoke, func(c *composite, spoke string) int { return strings.Compare(c.spoke, spoke) })
	if !found {
		return nil
	}
	return s.list[i]
}

// primary returns the copy that fills the claim's status and connection secret, or nil.
func (s *copySet) primary() *composite {
	if c := s.byKey[s.primaryKey]; c != nil && !c.deleting {
		return c
	}
	return nil
}

// filter returns the composites that match, in a new slice.
func filter(composites []*composite, match func(*composite) bool) []*composite {
	return slices.DeleteFunc(slices.Clone(composites), func(c *composite) bool { return !match(c) })
}

func count(composites []*composite, match func(*composite) bool) (n int) {
	for _, c := range composites {
		if match(c) {
			n++
		}
	}
	return n
}
