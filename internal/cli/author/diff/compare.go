package diff

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/cli/deliver/retained"
	"github.com/axle-hub/axle/internal/cli/fate"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// A comparison collects the changes between two predictions.
type comparison struct {
	before, after *prediction
	live          liveHub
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
	change.Record = c.live.records[next.Key()]
	for _, composite := range next.composites {
		change.Record = cmp.Or(change.Record, c.live.records[c.after.renders[composite].resource.Key()])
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
		change.Outcome, change.Live = outcome, nil
		change.AwaitsConfirmation = slices.ContainsFunc(old.composites, c.turnsEmpty)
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

func (h holder) compare(other holder) int {
	return cmp.Or(h.origin.Compare(other.origin), cmp.Compare(h.copy, other.copy), cmp.Compare(h.entryPath, other.entryPath))
}

// liveHub has the facts about deletion that only a hub knows. It is empty without --hub.
type liveHub struct {
	objects fate.Objects
	// onHub has the resources on the hub that the change lets go.
	onHub map[fate.Key]fate.Resource
	// records names the RetainedResource of each resource that has one.
	records map[fate.Key]string
}

func readHub(ctx context.Context, h hubclient.Client, before, after *prediction) (liveHub, error) {
	records, err := retained.List(ctx, h, retained.Filter{})
	if err != nil {
		return liveHub{}, err
	}
	l := liveHub{onHub: map[fate.Key]fate.Resource{}, records: map[fate.Key]string{}}
	for _, r := range records {
		l.records[fate.KeyOf(r.Spoke, r.Resource)] = r.Name
	}
	for key, deliveries := range before.delivered {
		if key.Spoke != "" || after.delivered[key] != nil || key.Name == "" {
			continue
		}
		kind := schema.FromAPIVersionAndKind(deliveries[0].Ref.APIVersion, key.Kind.Kind)
		u, err := h.Read(ctx, kind, types.NamespacedName{Namespace: key.Namespace, Name: key.Name})
		if u != nil {
			l.onHub[key], err = fate.ResourceOf(u)
		}
		if err != nil {
			return liveHub{}, err
		}
	}
	l.objects, err = fate.ReadObjects(ctx, h)
	return l, err
}

// addFacts adds who made the resource, what it says of its data, and who wants it from outside the repository.
func (l liveHub) addFacts(r *fate.Resource, origins map[folder.ID]bool, fenced func(claimNamespace string) bool) {
	inRepository := func(o fate.Object) bool {
		namespace, name := o.Labels[keys.LabelClaimNamespace], cmp.Or(o.Labels[keys.LabelClaimName], o.Labels[keys.LabelComposite], o.Name)
		for id := range origins {
			if id.Namespace == namespace && id.Name == name {
				return true
			}
		}
		return false
	}
	live, found := l.onHub[r.Key()]
	for _, o := range l.objects[r.Key()] {
		// Of several Objects, the one that made the resource has the facts.
		if inRepository(o) && (!found || o.Origin == deletion.Made) {
			live, found = o.Resource, true
		}
	}
	if found {
		r.Origin, r.Owned, r.Data = live.Origin, r.Owned || live.Owned, live.Data
	}
	for _, o := range l.objects.OtherHolders(r.Key(), inRepository) {
		r.AddHolder(o.String(), fenced(o.ClaimNamespace()))
	}
}
