package mark

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/internal/converge/compare"
)

// Holders returns the holders that manage fields of a resource, sorted. A mark alone does not count:
// controllers copy labels and annotations to the resources that they make.
func Holders(live *unstructured.Unstructured) []string {
	var holders []string
	for _, m := range compare.Managers(live.Object) {
		if holder, ok := HolderOf(live, m.Name); ok {
			holders = append(holders, holder)
		}
	}
	slices.Sort(holders)
	return slices.Compact(holders)
}

// OtherHolders is Holders without the given one, and without those that no longer want the resource.
func OtherHolders(live *unstructured.Unstructured, holder string) []string {
	return slices.DeleteFunc(Holders(live), func(h string) bool {
		return h == holder || Prefix+h == Manager(holder) || On(live, h).State != Held
	})
}

// HolderInState returns the first holder whose mark has the state, or "".
func HolderInState(live *unstructured.Unstructured, state State) string {
	for _, h := range Holders(live) {
		if On(live, h).State == state {
			return h
		}
	}
	return ""
}

// HolderOf returns the holder that a field manager belongs to, if it belongs to one.
func HolderOf(live *unstructured.Unstructured, manager string) (string, bool) {
	holder, ok := strings.CutPrefix(manager, Prefix)
	if ok && strings.Contains(holder, "~") {
		// The manager's name is shortened, and only the mark has the whole one.
		for key, text := range live.GetAnnotations() {
			if m := Parse(text); strings.HasPrefix(key, Prefix) && Manager(m.Holder) == manager {
				return m.Holder, true
			}
		}
	}
	return holder, ok
}
