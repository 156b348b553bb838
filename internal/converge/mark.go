package converge

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/compare"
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
	// adopted is true if the resource was there before any Object held it.
	adopted bool
	// hub is the ID of the Object's hub. Format 1 has none.
	hub string
	// claimNamespace is the Object's Desired.ClaimNamespace.
	claimNamespace string
	// pullSecrets identifies the imagePullSecrets of a ServiceAccount that came from the manifest.
	pullSecrets string
	// vacancy is set once the Object has let the resource go, and it waits for the next holder.
	vacancy vacancy
}

// A vacancy is why a resource keeps the mark and the fields of an Object that has let it go. The next
// Object to write it takes both over, and so learns who made it.
type vacancy string

const (
	retained   vacancy = "retained"
	handedOver vacancy = "handed-over"
)

const (
	hubFlag         = "hub="
	namespaceFlag   = "namespace="
	pullSecretsFlag = "pull-secrets="
)

func (m mark) String() string {
	text := m.object + " " + m.digest
	if m.guest {
		text += " guest"
	}
	if m.yielded {
		text += " yielded"
	}
	if m.adopted {
		text += " adopted"
	}
	if m.hub != "" {
		text += " " + hubFlag + m.hub
	}
	if m.claimNamespace != "" {
		text += " " + namespaceFlag + m.claimNamespace
	}
	if m.pullSecrets != "" {
		text += " " + pullSecretsFlag + m.pullSecrets
	}
	if m.vacancy != "" {
		text += " " + string(m.vacancy)
	}
	return text
}

func parseMark(text string) mark {
	words := strings.Fields(text)
	if len(words) < 2 {
		return mark{}
	}
	m := mark{object: words[0], digest: words[1]}
	for _, flag := range words[2:] {
		switch flag {
		case "guest":
			m.guest = true
		case "yielded":
			m.yielded = true
		case "adopted":
			m.adopted = true
		case string(retained), string(handedOver):
			m.vacancy = vacancy(flag)
		default:
			if id, ok := strings.CutPrefix(flag, hubFlag); ok {
				m.hub = id
			} else if namespace, ok := strings.CutPrefix(flag, namespaceFlag); ok {
				m.claimNamespace = namespace
			} else if ids, ok := strings.CutPrefix(flag, pullSecretsFlag); ok {
				m.pullSecrets = ids
			}
		}
	}
	return m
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
	for _, m := range compare.Managers(live.Object) {
		if object, ok := objectBehind(m.Name, live); ok {
			objects = append(objects, object)
		}
	}
	slices.Sort(objects)
	return slices.Compact(objects)
}

// otherHolders leaves out the Object itself, and those that have let the resource go.
func otherHolders(live *unstructured.Unstructured, object string) []string {
	return slices.DeleteFunc(holders(live), func(h string) bool {
		return h == object || objectPrefix+h == managerOf(object) || markOn(live, h).vacancy != ""
	})
}

// vacatedBy returns the Object that has left the resource with this vacancy, or "".
func vacatedBy(live *unstructured.Unstructured, v vacancy) string {
	for _, h := range holders(live) {
		if markOn(live, h).vacancy == v {
			return h
		}
	}
	return ""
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
