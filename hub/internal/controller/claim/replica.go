package claim

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// A replica is one copy of a claim: what the controller needs of a composite. It is read once for
// each version of the composite, so an event costs one decoding however many copies the claim has.
type replica struct {
	item *store.Item

	name, spoke, environment string
	composition, revision    string
	deleting, paused         bool
	lastPause                lastPause
	// record is nil until the hub has adopted the composite.
	record *xr.Record
	pins   fleetv1alpha1.Pins
	// conditions are those of the composite's present generation.
	conditions []metav1.Condition
	// unsupported is its condition UnsupportedFields, or nil.
	unsupported *metav1.Condition

	// assigned is whether the spoke is one that this pass is about to give it.
	assigned bool
	// synced is what the composite was last found to match.
	synced fingerprint
	// outline is nil until the copy's resources have been read, and after one of them has changed.
	outline *outline
}

func (c *controller) readReplica(item *store.Item, composite *unstructured.Unstructured) (*replica, error) {
	record, err := xr.ReadRecord(composite)
	if err != nil {
		return nil, err
	}
	conditions := status.Conditions(composite)
	r := &replica{
		lastPause:   lastPauseOf(conditions),
		unsupported: meta.FindStatusCondition(conditions, keys.UnsupportedFields).DeepCopy(),
		item:        item, name: item.GetName(), record: record,
		environment: item.GetAnnotations()[xr.AnnotationEnvironment],
		composition: text(composite, "spec", "compositionRef", "name"),
		revision:    text(composite, "spec", "compositionRevisionRef", "name"),
		deleting:    item.GetDeletionTimestamp() != nil,
		paused:      item.GetAnnotations()[keys.AnnotationPaused] == "true",
		conditions: slices.DeleteFunc(conditions, func(c metav1.Condition) bool {
			return c.ObservedGeneration != item.GetGeneration()
		}),
	}
	if !c.kind.AuthorsSpec("fleet") {
		r.spoke, r.pins = text(composite, "spec", "fleet", "spoke"), xr.PinsOf(composite)
	}
	return r, nil
}

func (r *replica) condition(conditionType string) metav1.Condition {
	if c := meta.FindStatusCondition(r.conditions, conditionType); c != nil {
		return *c
	}
	return metav1.Condition{Type: conditionType}
}

func (r *replica) is(conditionType string) bool {
	return meta.IsStatusConditionTrue(r.conditions, conditionType)
}

// reported is whether the composite has said anything of its present generation.
func (r *replica) reported() bool { return len(r.conditions) > 0 }

// failing is whether it could not be reconciled. Its health is then that of what it ran before.
func (r *replica) failing() bool { return meta.IsStatusConditionFalse(r.conditions, keys.Synced) }

func (r *replica) healthy() bool { return r.is(keys.Healthy) && !r.failing() }

// trouble says why the copy is not Healthy.
func (r *replica) trouble() string {
	if r.failing() {
		return r.condition(keys.Synced).Message
	}
	return cmp.Or(r.condition(keys.Healthy).Message, r.condition(keys.Ready).Message, "the composite has not reported yet")
}

func (r *replica) state() xr.Record {
	if r.record == nil {
		return xr.Record{}
	}
	return *r.record
}

func (r *replica) created() time.Time { return r.item.GetCreationTimestamp().Time }

// observe finds the claim's copies.
func (p *pass) observe(ctx context.Context) error {
	names := p.index.composites(p.key)
	for name := range p.memo.replicas {
		names[name] = struct{}{}
	}
	if named := xr.ResourceRef(p.claim); named != "" {
		names[named] = struct{}{}
	}
	known := make(map[string]*replica, len(names))
	for name := range names {
		item, err := p.get(ctx, p.kind.Composite, types.NamespacedName{Name: name})
		if err != nil {
			return err
		}
		if item == nil {
			continue
		}
		r := p.memo.replicas[name]
		if r == nil || r.record == nil || r.assigned || r.item.GetResourceVersion() != item.GetResourceVersion() {
			composite := item.Unstructured()
			if !xr.Binds(p.claim, composite) {
				continue
			}
			if r, err = p.readReplica(item, composite); err != nil {
				return err
			}
		}
		known[name] = r
	}
	p.memo.replicas = known
	p.sortCopies()
	return nil
}

// sortCopies derives copies and strays from the replicas that are known.
func (p *pass) sortCopies() {
	all := make([]*replica, 0, len(p.memo.replicas))
	for _, r := range p.memo.replicas {
		all = append(all, r)
	}
	named := xr.ResourceRef(p.claim)
	rank := func(r *replica) int {
		switch {
		case r.deleting:
			return 2
		case r.name == named:
			return 0
		default:
			return 1
		}
	}
	slices.SortFunc(all, func(a, b *replica) int {
		if a.spoke != b.spoke {
			return strings.Compare(a.spoke, b.spoke)
		}
		return cmp.Or(rank(a)-rank(b), strings.Compare(a.name, b.name))
	})
	p.copies, p.strays = nil, nil
	for i, r := range all {
		if i > 0 && all[i-1].spoke == r.spoke {
			p.strays = append(p.strays, r)
		} else {
			p.copies = append(p.copies, r)
		}
	}
}

// on returns the copy on the spoke, or nil.
func (p *pass) on(spoke string) *replica {
	i, found := slices.BinarySearchFunc(p.copies, spoke, func(r *replica, spoke string) int { return strings.Compare(r.spoke, spoke) })
	if !found {
		return nil
	}
	return p.copies[i]
}

// primaryCopy returns the copy that spec.resourceRef names, or nil.
func (p *pass) primaryCopy() *replica {
	if r := p.memo.replicas[cmp.Or(p.primary, xr.ResourceRef(p.claim))]; r != nil && !r.deleting {
		return r
	}
	return nil
}

// about puts the spoke before a copy's message, unless that names it already.
func (r *replica) about(message string) string {
	if r.spoke == "" || strings.Contains(message, "spoke "+r.spoke) {
		return message
	}
	return fmt.Sprintf("spoke %s: %s", r.spoke, message)
}

func text(u *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(u.Object, path...)
	return value
}
