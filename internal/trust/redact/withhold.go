package redact

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
)

// maxMarkBytes bounds a mark, since all of a resource's annotations must fit in 256 KiB.
const maxMarkBytes = 8 << 10

var (
	// A provider's resource or an Object has its desired state under forProvider, and reports the live state under
	// atProvider.
	forProvider, atProvider = field.Path{"spec", "forProvider"}, field.Path{"status", "atProvider"}

	secretData = field.Patterns{{"data"}, {"stringData"}, {"metadata", "annotations", corev1.LastAppliedConfigAnnotation}}
)

// Withheld reports whether a resource was composed by a render that read a Secret. None of its values may then be
// shown.
func Withheld(resource map[string]any) bool { return withheldAnnotation(resource) != "" }

// MayHoldSecret reports whether a resource is withheld, is a Secret, or is an Object that delivers one.
func MayHoldSecret(resource map[string]any) bool {
	given, _ := secretPaths(resource)
	return len(given) > 0 || Withheld(resource)
}

func withheldAnnotation(resource map[string]any) string {
	return field.Text(resource, "metadata", "annotations", keys.AnnotationWithheld)
}

// Mark returns the value of keys.AnnotationWithheld for a resource with secret values at paths. It keeps the paths
// of the existing resource, which may be nil, since the old values may still be in its status or on a spoke. If the
// paths do not fit, it shortens them, which covers more.
func Mark(existing map[string]any, paths field.Patterns) string {
	all := slices.Concat(withheldPaths(existing), paths)
	for {
		slices.SortFunc(all, slices.Compare)
		kept, deepest := field.Patterns{}, 0
		for _, path := range all {
			// A path sorts just before those that it covers.
			if !kept[max(len(kept)-1, 0):].Cover(path) {
				kept, deepest = append(kept, append(field.Path{}, path...)), max(deepest, len(path))
			}
		}
		text, _ := json.Marshal(kept) // Strings always encode.
		if len(text) <= maxMarkBytes {
			return string(text)
		}
		all = kept
		for i, path := range all {
			all[i] = path[:min(len(path), deepest-1)]
		}
	}
}

// withheldPaths returns the paths in a resource's withheld annotation. A damaged annotation stands for every field.
func withheldPaths(resource map[string]any) (paths field.Patterns) {
	if mark := withheldAnnotation(resource); mark != "" && json.Unmarshal([]byte(mark), &paths) != nil {
		return field.Patterns{{}}
	}
	return paths
}

// secretPaths returns where a resource on the hub has been given secret values, and where its
// status may repeat them.
func secretPaths(resource map[string]any) (given, repeated field.Patterns) {
	given = withheldPaths(resource)
	if isSecret(resource) {
		return append(given, secretData...), nil
	}
	if isSecret(field.Map(resource, "spec", "forProvider", "manifest")) {
		for _, path := range secretData {
			given = append(given, slices.Concat(forProvider, field.Path{"manifest"}, path))
		}
	}
	for _, path := range given {
		if len(path) > 0 && (field.Patterns{forProvider}).Touch(path) {
			repeated = append(repeated, slices.Concat(atProvider, anyItem(path[min(len(path), len(forProvider)):])))
		}
	}
	if field.Text(resource, "spec", "secretValues") == "Mirror" {
		repeated = append(repeated, referencedPaths(resource)...)
	}
	return given, repeated
}

func isSecret(resource map[string]any) bool {
	return resource["apiVersion"] == "v1" && resource["kind"] == "Secret"
}

// referencedPaths returns the fields of an Object's status.atProvider.manifest that its references fill. Any of
// them may have come from a Secret.
func referencedPaths(object map[string]any) (paths field.Patterns) {
	for _, r := range field.List(object, "spec", "references") {
		path, err := field.Parse(cmp.Or(field.Text(r, "toFieldPath"), field.Text(r, "patchesFrom", "fieldPath")))
		if err != nil {
			continue // The Object delivers nothing from it either.
		}
		if field.Get(r, "fromObject") != nil {
			path = path[min(len(path), len(forProvider)+1):]
		}
		paths = append(paths, slices.Concat(atProvider, field.Path{"manifest"}, anyItem(path)))
	}
	return paths
}

// anyItem widens a path to all items of its lists, since a cluster may add to a list or reorder it.
func anyItem(path field.Path) field.Path {
	path = slices.Clone(path)
	for i, step := range path {
		if step != "" && step[0] >= '0' && step[0] <= '9' {
			path[i] = field.Wildcard
		}
	}
	return path
}

// publicFields are written by the API server or Axle, or decide whether a resource holds data.
var publicFields = field.Patterns{
	{"metadata", "generation"}, {"metadata", "deletionTimestamp"},
	{"metadata", "labels", "axle.dev/managed"}, {"metadata", "annotations", keys.AnnotationHoldsData},
	{"spec", "persistentVolumeClaimRetentionPolicy"},
}

// Withhold replaces the values of a live resource whose manifest may hold a secret in any form, in place. Its
// identity stays, and so do the status fields that have no room for a secret: counts, times and states.
func Withhold(live map[string]any) {
	field.Rewrite(live, func(at field.Path, value any) any {
		ownMark := len(at) == 3 && at[1] == "annotations" && strings.HasPrefix(at[2], "object.axle.dev/")
		if identityFields.Cover(at) || publicFields.Cover(at) || ownMark || at[0] == "status" && isProgress(at[len(at)-1], value) {
			return value
		}
		return Placeholder
	})
}

func isProgress(name string, value any) bool {
	switch value := value.(type) {
	case bool:
		return true
	case string:
		_, notTime := time.Parse(time.RFC3339, value)
		return notTime == nil || slices.Contains([]string{"type", "status", "reason", "phase", "state"}, name) && safeReason(value) == value
	}
	return counterField.MatchString(name)
}

var (
	counterField = regexp.MustCompile(`(?i)replicas|generation|^(active|ready|succeeded|failed)$|count$|^number|scheduled$`)
	camelCase    = regexp.MustCompile(`^[A-Z][A-Za-z]*$`)
)

// safeReason returns a condition's reason if it is one by Kubernetes' convention, a word in CamelCase,
// and not free text.
func safeReason(reason string) string {
	if reason == "" || camelCase.MatchString(reason) {
		return reason
	}
	return Placeholder
}

// Condition returns what may be shown of a condition whose message may quote a secret.
func Condition(reason, message string) string {
	if message != "" {
		message = Placeholder
	}
	return strings.Trim(safeReason(reason)+": "+message, ": ")
}

// listKey is how an API server names an item of a list: by the values of its keys, or by its own.
var listKey = regexp.MustCompile(`(?s)\[[^\]]*=.*\]`)

// FieldPath returns a path in an API server's words, without the values that select items.
func FieldPath(path string) string { return listKey.ReplaceAllString(path, "[*]") }
