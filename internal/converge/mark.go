package converge

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/internal/converge/field"
)

// These are stored on users' resources, and never change.
const (
	// managedLabel is on every resource that an Object holds. Watches select by it.
	managedLabel    = "axle.dev/managed"
	managedSelector = managedLabel + "=true"
	// objectPrefix starts each Object's field manager, and the key of its mark.
	objectPrefix = "object.axle.dev/"

	maxManagerLength = 128
)

func hash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:10])
}

func managerOf(object string) string {
	manager := objectPrefix + object
	if len(manager) <= maxManagerLength {
		return manager
	}
	// No Object's name has a tilde, so this is no other's manager.
	suffix := "~" + hash([]byte(object))
	return manager[:maxManagerLength-len(suffix)] + suffix
}

func markKey(object string) string { return objectPrefix + hash([]byte(object)) }

// mark is the annotation in which an Object records on a resource what it applied.
type mark struct {
	object, digest string
	// guest is true if the Object may not create the resource, which is then someone else's.
	guest bool
	// yielded is true if the apply repeated someone else's value in place of the manifest's.
	yielded bool
}

func (m mark) String() string {
	text := m.object + " " + m.digest
	if m.guest {
		text += " guest"
	}
	if m.yielded {
		text += " yielded"
	}
	return text
}

func parseMark(text string) mark {
	words := strings.Fields(text)
	if len(words) < 2 {
		return mark{}
	}
	flags := words[2:]
	return mark{object: words[0], digest: words[1], guest: slices.Contains(flags, "guest"), yielded: slices.Contains(flags, "yielded")}
}

func markOn(live *unstructured.Unstructured, object string) mark {
	return parseMark(field.Text(live.Object, "metadata", "annotations", markKey(object)))
}

func labelled(live *unstructured.Unstructured) bool {
	return field.Text(live.Object, "metadata", "labels", managedLabel) == "true"
}

// holders returns the Objects that hold fields of a resource, by name. Marks alone do not count:
// controllers copy labels and annotations to the resources that they make.
func holders(live *unstructured.Unstructured) []string {
	var objects []string
	for _, m := range field.Managers(live.Object) {
		if object, ok := objectBehind(m.Name, live); ok {
			objects = append(objects, object)
		}
	}
	slices.Sort(objects)
	return slices.Compact(objects)
}

func otherHolders(live *unstructured.Unstructured, object string) []string {
	return slices.DeleteFunc(holders(live), func(h string) bool { return h == object || objectPrefix+h == managerOf(object) })
}

// objectBehind names the Object whose field manager this is.
func objectBehind(manager string, live *unstructured.Unstructured) (string, bool) {
	object, ok := strings.CutPrefix(manager, objectPrefix)
	if ok && strings.Contains(object, "~") {
		for key, text := range live.GetAnnotations() {
			if m := parseMark(text); strings.HasPrefix(key, objectPrefix) && managerOf(m.object) == manager {
				return m.object, true
			}
		}
	}
	return object, ok
}
