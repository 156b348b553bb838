package health

import (
	"maps"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/field"
)

var notObserved = plain(Progressing, "its controller has not yet seen the latest change")

// statusIsOutdated reports whether the status says that it is about an older generation.
func statusIsOutdated(live *unstructured.Unstructured) bool {
	for _, part := range []any{live.Object["status"], condition(live.Object, "Ready")} {
		if seen, ok := observedGeneration(part); ok && seen < live.GetGeneration() {
			return true
		}
	}
	return false
}

// observedGeneration also reads a number in a string. Any other string is a hash, which says nothing to us.
func observedGeneration(of any) (generation int64, ok bool) {
	switch seen := field.Get(of, "observedGeneration").(type) {
	case int64:
		return seen, true
	case string:
		generation, err := strconv.ParseInt(seen, 10, 64)
		return generation, err == nil
	}
	return 0, false
}

// forKstatus returns the resource without an observedGeneration that is a string, at which kstatus gives up.
func forKstatus(live *unstructured.Unstructured) *unstructured.Unstructured {
	if _, text := field.Get(live.Object, "status", "observedGeneration").(string); !text {
		return live
	}
	fields, status := maps.Clone(live.Object), maps.Clone(field.Map(live.Object, "status"))
	delete(status, "observedGeneration")
	fields["status"] = status
	return &unstructured.Unstructured{Object: fields}
}
