package redact

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
)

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
