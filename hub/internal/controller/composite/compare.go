package composite

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/hub/internal/ownership/connection"
	"github.com/axle-hub/axle/internal/converge/compare"
)

// hasRenderedFields reports whether live has every rendered field, judged without asking the API
// server. What others filled in does not count against it.
func hasRenderedFields(rendered, live *unstructured.Unstructured) bool {
	kind := rendered.GroupVersionKind()
	subset := compare.Subset{BuiltIn: scheme.Scheme.IsGroupRegistered(kind.Group), UnorderedLists: isManagedResource(rendered)}
	for key, want := range rendered.Object {
		got := live.Object[key]
		switch {
		case key == "apiVersion" || key == "status":
			continue
		case key == "metadata":
			// Others add finalizers and owners as a matter of course.
			want = map[string]any{"labels": field.Get(want, "labels"), "annotations": field.Get(want, "annotations")}
		case key == "stringData" && kind == connection.SecretKind:
			want, got = encodeStringData(field.Map(want)), live.Object["data"]
		}
		if !subset.Holds(want, got) {
			return false
		}
	}
	return !hasAdditionsInLists(subset, manifestOf(rendered), manifestOf(live))
}

// hasAdditionsInLists finds additions to the entries of a manifest's lists. Nobody fills those in, so they are edits.
func hasAdditionsInLists(subset compare.Subset, want, got any) bool {
	switch want := want.(type) {
	case map[string]any:
		for key, value := range want {
			if hasAdditionsInLists(subset, value, field.Get(got, key)) {
				return true
			}
		}
	case []any:
		return !subset.Holds(got, want)
	}
	return false
}

func encodeStringData(plain map[string]any) map[string]any {
	data := make(map[string]any, len(plain))
	for key := range plain {
		data[key] = base64.StdEncoding.EncodeToString([]byte(field.Text(plain, key)))
	}
	return data
}

// sameJSON compares values as the API server would store them: 3 and 3.0 are the same.
func sameJSON(a, b any) bool {
	first, errA := json.Marshal(a)
	second, errB := json.Marshal(b)
	return errA == nil && errB == nil && bytes.Equal(first, second)
}

// contentDigest is a digest of what an apply can change.
func contentDigest(u *unstructured.Unstructured) string {
	fields := maps.Clone(u.Object)
	delete(fields, "status")
	fields["metadata"] = []any{field.Get(u.Object, "metadata", "labels"), field.Get(u.Object, "metadata", "annotations")}
	return digest(fields)
}

func digest(fields map[string]any) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(fields) // What cannot be encoded cannot be applied either.
	return hex.EncodeToString(hash.Sum(nil)[:12])
}
