package converge

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/internal/converge/compare"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// OriginOf reads from an Object's mark whether its resource was made or adopted.
func OriginOf(live *unstructured.Unstructured, object string) deletion.Origin {
	if markOn(live, object).made() {
		return deletion.Made
	}
	return deletion.Adopted
}

func (m mark) made() bool { return m.object != "" && !m.guest && !m.adopted }

// made reports whether an Object created the resource, or provider-kubernetes did before it.
func (p *pass) made(live *unstructured.Unstructured) bool {
	// A replace may have dropped the marks.
	if live.GetUID() == p.memory.madeUID || markOn(live, p.plan.Name).made() {
		return true
	}
	for key, text := range live.GetAnnotations() {
		// Only a mark that an Object wrote counts: controllers copy annotations to what they make.
		if strings.HasPrefix(key, objectPrefix) && parseMark(text).made() && slices.ContainsFunc(compare.Managers(live.Object), func(m compare.Manager) bool {
			return strings.HasPrefix(m.Name, objectPrefix) && m.Holds("metadata", "annotations", key)
		}) {
			return true
		}
	}
	return markOn(live, p.plan.Name).object == "" && fromProvider(live)
}

// origin says who created a resource.
func (p *pass) origin(live *unstructured.Unstructured) deletion.Origin {
	switch {
	case p.plan.otherHub(live) != "":
		return deletion.OtherHub
	case p.made(live):
		return deletion.Made
	}
	return deletion.Adopted
}

func (pl *plan) foreign(m mark) bool {
	return m.hub != "" && len(pl.Hubs) > 0 && !slices.Contains(pl.Hubs, m.hub)
}

// otherHub returns the ID of another hub that holds the resource, or "".
func (pl *plan) otherHub(live *unstructured.Unstructured) string {
	for _, h := range holders(live) {
		if m := markOn(live, h); pl.foreign(m) {
			return m.hub
		}
	}
	return ""
}

// heldByAnotherHub returns the problem of a resource that this hub must not write.
func (p *pass) heldByAnotherHub() *Problem {
	if p.live == nil || !p.plan.Update || p.plan.Reclaim {
		return nil
	}
	id := p.plan.otherHub(p.live)
	if id == "" {
		return nil
	}
	return &Problem{HeldByAnotherHub, fmt.Sprintf("%s is delivered by another hub, with the ID %s: if this hub replaces that one, run `axle spoke reclaim`", p.ref, id)}
}
