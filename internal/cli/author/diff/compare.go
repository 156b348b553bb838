package diff

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/axle-hub/axle/internal/cli/fate"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// A comparison collects the changes between two predictions.
type comparison struct {
	before, after *prediction
	live          *liveHub
	changes       []Change
	// released are the deliveries that are let go. Their fates depend on each other, so they are decided last.
	released []*delivery
}

// compareResources pairs each resource's deliveries by holder. What remains is handed over, added or let go.
func (c *comparison) compareResources() {
	resources := maps.Clone(c.before.delivered)
	maps.Copy(resources, c.after.delivered)
	for _, key := range slices.SortedFunc(maps.Keys(resources), compareKeys) {
		arriving := slices.Clone(c.after.delivered[key])
		var leaving []*delivery
		for _, old := range c.before.delivered[key] {
			if next := takeFirst(&arriving, func(d *delivery) bool { return d.holder == old.holder }); next != nil {
				c.compareKept(old, next)
			} else {
				leaving = append(leaving, old)
			}
		}
		for _, old := range leaving {
			if successor := takeFirst(&arriving, func(d *delivery) bool { return d.CanTakeOver && !c.isFencedFrom(old, d.origin.Namespace) }); successor != nil {
				c.handOver(old, successor)
			} else if !c.after.mayInclude(old) {
				c.released = append(c.released, old)
			}
		}
		for _, next := range arriving {
			c.add(next)
		}
	}
}

// takeFirst removes the first delivery that matches, and returns it or nil.
func takeFirst(from *[]*delivery, match func(*delivery) bool) *delivery {
	i := slices.IndexFunc(*from, match)
	if i < 0 {
		return nil
	}
	d := (*from)[i]
	*from = slices.Delete(*from, i, i+1)
	return d
}

func compareKeys(a, b fate.Key) int {
	return cmp.Or(cmp.Compare(a.Spoke, b.Spoke), cmp.Compare(a.Kind.String(), b.Kind.String()), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func (c *comparison) compareKept(old, next *delivery) {
	if !reflect.DeepEqual(old.manifest, next.manifest) && next.manifest != nil {
		change := next.change(Changed)
		change.before, change.after = old, next
		c.changes = append(c.changes, change)
	}
}

func (c *comparison) handOver(old, successor *delivery) {
	change := successor.change(HandedOver)
	old.WantedBy = successor.String()
	change.Outcome = old.Outcome()
	if !reflect.DeepEqual(old.manifest, successor.manifest) {
		change.Action, change.before, change.after = Changed, old, successor
	}
	c.changes = append(c.changes, change)
}

func (c *comparison) add(next *delivery) {
	if next.manifest == nil || c.before.mayInclude(next) {
		return
	}
	change := next.change(Added)
	change.after = next
	change.Record = c.live.recordOf(next.Key())
	for _, composite := range next.composites {
		change.Record = cmp.Or(change.Record, c.live.recordOf(c.after.renders[composite].resource.Key()))
	}
	if change.Record != "" {
		change.Action = TakenBack
	}
	c.changes = append(c.changes, change)
}

var actionOf = map[deletion.Fate]Action{deletion.HandedOver: HandedOver, deletion.Left: Left, deletion.Retained: Retained, deletion.Deleted: Deleted}

// decideFates gives each resource that is let go its fate.
func (c *comparison) decideFates() {
	resources := make([]fate.Resource, len(c.released))
	for i, old := range c.released {
		resources[i] = c.deletionFacts(old)
	}
	for i, outcome := range fate.Outcomes(resources) {
		old := c.released[i]
		if old.manifest == nil && outcome.Fate == deletion.Left {
			continue // It was only observed.
		}
		change := old.change(actionOf[outcome.Fate])
		change.Outcome, change.Live, change.AwaitsConfirmation = outcome, nil, c.awaitsConfirmation(old)
		if !outcome.Stays() {
			change.before = old
		}
		c.changes = append(c.changes, change)
	}
}

// compareUnknown reports the inputs that only the hub can render, and that differ.
func (c *comparison) compareUnknown() {
	all := maps.Clone(c.before.unknown)
	maps.Copy(all, c.after.unknown)
	for _, at := range slices.SortedFunc(maps.Keys(all), unknownKey.compare) {
		// The input may hold secrets, and is not shown.
		if old, next := c.before.unknown[at], c.after.unknown[at]; old == nil || next == nil || !reflect.DeepEqual(old.input, next.input) {
			c.changes = append(c.changes, all[at].changeOf(Unknown, at.id))
		}
	}
}
