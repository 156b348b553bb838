// Package unknown leaves out of a write the fields that the cluster's schema does not have.
//
// An API server drops such a field from a create or a merge patch, which is how Crossplane's Resources mode
// writes, and provider-kubernetes before 1.2. Manifests that have long worked there may so hold fields that an
// API has lost or never had. The server refuses a server-side apply with one. Start at Drop.
package unknown

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// MaxFields is how many fields a manifest may lose. With more, it was written for something else.
const MaxFields = 32

// Drop calls write, and for as long as the server refuses body for unknown fields, removes them from body and
// calls write again. It gives write the fields that have been removed so far, as Remove names them.
//
// A Secret loses nothing: its unknown fields are most likely values at the wrong indentation.
func Drop(body map[string]any, write func(dropped []string) error) error {
	isSecret := (&unstructured.Unstructured{Object: body}).GroupVersionKind().GroupKind() == schema.GroupKind{Kind: "Secret"}
	for dropped := []string(nil); ; {
		err := write(dropped)
		refused := refusedIn(err)
		if len(refused) == 0 || isSecret {
			return err
		}
		removed := Remove(body, func(path string) bool { return slices.Contains(refused, path) })
		if dropped = slices.Sorted(slices.Values(slices.Concat(dropped, removed))); len(removed) == 0 || len(dropped) > MaxFields {
			return err
		}
	}
}

var (
	// The first form answers an apply, and the second a strict create. A status has no cause for either.
	complaint = regexp.MustCompile(`(?m)(?:^ *|: )\.(\S.*): field not declared in schema$|unknown field "([^"]+)"`)
	listItem  = regexp.MustCompile(`\[(?:"(?:[^"\\]|\\.)*"|[^\]"])*\]`)
)

// refusedIn returns the fields that the API server itself has called unknown.
func refusedIn(err error) (paths []string) {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || strings.HasPrefix(refusal.ErrStatus.Message, "admission webhook") {
		return nil
	}
	for _, match := range complaint.FindAllStringSubmatch(refusal.ErrStatus.Message, -1) {
		paths = append(paths, listItem.ReplaceAllString(match[1]+match[2], "[*]"))
	}
	return paths
}

// Remove removes the fields that match, and returns their paths, sorted. A path such as spec.ports[*].kind
// covers every item of a list, since they share a schema.
func Remove(body map[string]any, match func(path string) bool) (removed []string) {
	var walk func(at string, value any)
	walk = func(at string, value any) {
		switch value := value.(type) {
		case []any:
			for _, item := range value {
				walk(at+"[*]", item)
			}
		case map[string]any:
			for name, below := range value {
				if path := at + "." + name; match(path[1:]) {
					delete(value, name)
					removed = append(removed, path[1:])
				} else {
					walk(path, below)
				}
			}
		}
	}
	walk("", body)
	slices.Sort(removed)
	return slices.Compact(removed)
}
