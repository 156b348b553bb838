package takeover

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/converge/compare"
)

// composedManager starts the name under which a Crossplane pipeline applies a composed resource.
const composedManager = "apiextensions.crossplane.io/composed"

// describeChanges says what applying the plan would do.
func describeChanges(plan *render.Plan) (details []string) {
	for _, r := range plan.Resources {
		if r.Existing == nil {
			details = append(details, fmt.Sprintf("would create a %s for %q", r.Object.GetKind(), r.Name))
			continue
		}
		wanted := composedFields(r.Object.Object)
		if paths := changedPaths("", wanted, composedFields(r.Existing.Object)); len(paths) > 0 {
			details = append(details, fmt.Sprintf("would change %s: %s", hubclient.Title(r.Existing), strings.Join(paths, ", ")))
		}
		if paths := droppedPaths("", appliedFields(r.Existing), wanted); len(paths) > 0 {
			details = append(details, fmt.Sprintf("would remove from %s: %s", hubclient.Title(r.Existing), strings.Join(paths, ", ")))
		}
	}
	for _, u := range plan.Prune {
		details = append(details, "would delete "+hubclient.Title(u))
	}
	return details
}

// composedFields returns the fields of a resource that a Composition sets.
func composedFields(object map[string]any) map[string]any {
	fields := maps.Clone(object)
	for _, name := range []string{"apiVersion", "kind", "status", "stringData"} {
		delete(fields, name)
	}
	annotations := maps.Clone(field.Map(object, "metadata", "annotations"))
	// Crossplane does not name the resources of unnamed templates.
	maps.DeleteFunc(annotations, func(name string, _ any) bool { return keys.IsState(name) || name == keys.AnnotationResourceName })
	fields["metadata"] = map[string]any{"labels": field.Get(object, "metadata", "labels"), "annotations": annotations}
	return fields
}

// changedPaths lists the paths at which found lacks what is wanted. What others filled in does not count.
func changedPaths(path string, wanted, found any) (paths []string) {
	switch wanted := wanted.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(wanted)) {
			paths = append(paths, changedPaths(childPath(path, name), wanted[name], field.Map(found)[name])...)
		}
	case []any:
		// A provider adds tags of its own and sorts them. Nobody adds to the lists of a manifest.
		unordered := strings.HasPrefix(path, "spec.forProvider.") && !strings.HasPrefix(path, "spec.forProvider.manifest.")
		items, _ := found.([]any)
		if !unordered && len(items) != len(wanted) {
			return []string{path}
		}
		for i, want := range wanted {
			if at := fmt.Sprintf("%s[%d]", path, i); !unordered {
				paths = append(paths, changedPaths(at, want, items[i])...)
			} else if !(compare.Subset{UnorderedLists: true}).Holds([]any{want}, items) {
				paths = append(paths, at)
			}
		}
	default:
		if !(compare.Subset{}).Holds(wanted, found) {
			return []string{path}
		}
	}
	return paths
}

// appliedFields returns, in the form of managedFields, the content that Crossplane's pipeline set. It leaves out
// the external name, which the hub never removes.
func appliedFields(u *unstructured.Unstructured) map[string]any {
	var fields map[string]any
	for _, entry := range u.GetManagedFields() {
		if strings.HasPrefix(entry.Manager, composedManager) && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == "" &&
			entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) == nil {
			applied := composedFields(fieldNames(fields))
			delete(field.Map(applied, "metadata", "annotations"), keys.AnnotationExternalName)
			return applied
		}
	}
	return nil
}

// fieldNames drops the prefixes of a set of managed fields, and its entries for the items of lists.
func fieldNames(set any) map[string]any {
	names := map[string]any{}
	for key, value := range field.Map(set) {
		if name, isField := strings.CutPrefix(key, "f:"); isField {
			names[name] = fieldNames(value)
		}
	}
	return names
}

// droppedPaths lists the applied fields that are no longer wanted.
func droppedPaths(path string, applied, wanted map[string]any) (paths []string) {
	for _, name := range slices.Sorted(maps.Keys(applied)) {
		below, owned := applied[name].(map[string]any)
		value, kept := wanted[name]
		if fields, _ := value.(map[string]any); kept {
			paths = append(paths, droppedPaths(childPath(path, name), below, fields)...)
		} else if owned {
			paths = append(paths, childPath(path, name))
		}
	}
	return paths
}

func childPath(path, name string) string {
	if strings.ContainsAny(name, "./") {
		return path + "[" + name + "]"
	}
	return strings.TrimPrefix(path+"."+name, ".")
}
