package diff

import (
	"cmp"
	"maps"
	"slices"

	"github.com/axle-hub/axle/internal/cli/fate"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// deletionFacts gathers the facts by which the hub will decide the fate of a delivery that the change drops.
func (c *comparison) deletionFacts(old *delivery) fate.Resource {
	r := old.Resource
	r.Cause = c.causeOf(old)
	r.DeleteData = c.after.environments.Named(old.policyEnvironment).DeletesData()
	if old.pruneExemption != "" && !c.after.origins[old.origin] {
		r.KeptBy = old.pruneExemption
	}
	for _, composite := range old.composites {
		if composite.entryPath != "" && c.after.renders[composite] == nil && r.Composite == nil {
			r.Composite = &c.before.renders[composite].resource
		}
	}
	fenced := func(namespace string) bool { return c.isFencedFrom(old, namespace) }
	for _, d := range c.after.delivered[old.Key()] {
		if d.CanTakeOver {
			r.AddHolder(d.String(), fenced(d.origin.Namespace))
		}
	}
	c.live.addFacts(&r, c.before.origins, fenced)
	return r
}

// isFencedFrom reports whether the fence keeps a delivery's resource from the claims of a namespace.
func (c *comparison) isFencedFrom(d *delivery, claimNamespace string) bool {
	return d.entryPath != "" && d.Spoke != "" && fate.Fenced(c.after.environments, d.origin.Namespace, claimNamespace)
}

func (c *comparison) causeOf(old *delivery) deletion.Cause {
	switch remains := c.after.origins[old.origin]; {
	case !remains && old.deletedByName:
		return deletion.ByName
	case !remains:
		return deletion.LeftFolder
	case old.copy != "" && !c.after.copies[holder{origin: old.origin, copy: old.copy}]:
		return deletion.Moved
	case old.entryPath == "":
		return deletion.TargetChanged
	}
	return deletion.LeftRender
}

// turnsEmpty reports whether a composite renders something before the change, and nothing after it.
func (c *comparison) turnsEmpty(composite holder) bool {
	old, next := c.before.renders[composite], c.after.renders[composite]
	return old != nil && !old.empty && next != nil && next.empty
}

// findEmptyRenders reports the composites that the hub will hold.
func (c *comparison) findEmptyRenders() {
	for _, composite := range slices.SortedFunc(maps.Keys(c.after.renders), holder.compare) {
		if r := c.after.renders[composite]; c.turnsEmpty(composite) {
			change := r.changeOf(Held, r.id)
			change.Confirm = "axle rollout confirm " + r.argument
			c.changes = append(c.changes, change)
		}
	}
}

// awaitsConfirmation reports whether a delivery goes only once an empty render is confirmed.
func (c *comparison) awaitsConfirmation(old *delivery) bool {
	return slices.ContainsFunc(old.composites, c.turnsEmpty)
}

func (h holder) compare(other holder) int {
	return cmp.Or(h.origin.Compare(other.origin), cmp.Compare(h.copy, other.copy), cmp.Compare(h.entryPath, other.entryPath))
}
