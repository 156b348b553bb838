package diff

import (
	"cmp"
	"maps"
	"slices"

	"github.com/axle-hub/axle/internal/cli/forecast"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// letGo gathers the facts by which the hub will decide the fate of a delivery that the change drops.
func (c *comparison) letGo(old *delivery) forecast.Holding {
	h := old.Holding
	h.Cause = c.causeOf(old)
	h.DeleteData = c.after.environments.Named(old.dataPolicyOf).DeletesData()
	if old.unpruned != "" && !c.after.origins[old.origin] {
		h.KeptBy = old.unpruned
	}
	for _, composite := range old.composites {
		if composite.via != "" && c.after.renders[composite] == nil && h.Within == nil {
			h.Within = &c.before.renders[composite].holding
		}
	}
	apart := func(namespace string) bool { return c.apart(old, namespace) }
	for _, d := range c.after.delivered[old.Key()] {
		if d.Wants {
			h.Want(d.String(), apart(d.origin.Namespace))
		}
	}
	c.live.complete(&h, c.before.origins, apart)
	return h
}

// apart reports whether the fence keeps a delivery's resource from the claims of a namespace.
func (c *comparison) apart(d *delivery, claimNamespace string) bool {
	return d.via != "" && d.Spoke != "" && forecast.Apart(c.after.environments, d.origin.Namespace, claimNamespace)
}

func (c *comparison) causeOf(old *delivery) deletion.Cause {
	switch remains := c.after.origins[old.origin]; {
	case !remains && old.named:
		return deletion.ByName
	case !remains:
		return deletion.LeftFolder
	case old.copy != "" && !c.after.copies[holder{origin: old.origin, copy: old.copy}]:
		return deletion.Moved
	case old.via == "":
		return deletion.TargetChanged
	}
	return deletion.LeftRender
}

// turnsEmpty reports whether a composite renders something before the change, and nothing after it.
func (c *comparison) turnsEmpty(composite holder) bool {
	old, next := c.before.renders[composite], c.after.renders[composite]
	return old != nil && !old.empty && next != nil && next.empty
}

// findHeld reports the composites that the hub will hold.
func (c *comparison) findHeld() {
	for _, composite := range slices.SortedFunc(maps.Keys(c.after.renders), holder.compare) {
		if r := c.after.renders[composite]; c.turnsEmpty(composite) {
			change := r.changeOf(Held, r.id)
			change.Confirm = "axle rollout confirm " + r.argument
			c.changes = append(c.changes, change)
		}
	}
}

// heldAbove reports whether a delivery goes only once an empty render is confirmed.
func (c *comparison) heldAbove(old *delivery) bool {
	return slices.ContainsFunc(old.composites, c.turnsEmpty)
}

func (h holder) compare(other holder) int {
	return cmp.Or(h.origin.Compare(other.origin), cmp.Compare(h.copy, other.copy), cmp.Compare(h.via, other.via))
}
