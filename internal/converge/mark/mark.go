// Package mark reads and writes what the engine records on a resource: a label, and for each holder a
// field manager and an annotation, its mark. A holder is what wants the resource, such as an Object.
//
// All of it is stored on users' clusters, so no name or format here may change. Start with Mark.
package mark

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/compare"
)

const (
	// Label is "true" on every resource that has a holder. Watches select by it, with Selector.
	Label    = "axle.dev/managed"
	Selector = Label + "=true"
	// Prefix starts each holder's field manager, and the key of its mark.
	Prefix = "object.axle.dev/"

	maxManagerLength = 128
)

// Mark is the annotation in which a holder records on a resource what it applied.
type Mark struct {
	// Holder is empty if there is no mark. Digest identifies the manifest.
	Holder, Digest string
	// Guest is true if the holder may not create the resource, and only adds fields to someone else's.
	Guest bool
	// Yielded is true if the apply repeated someone else's value in place of the manifest's.
	Yielded bool
	// Adopted is true if the resource was there before it had any holder.
	Adopted bool
	// Hub is the ID of the holder's hub. Marks of format 1 have none.
	Hub string
	// ClaimNamespace is the namespace, on the hub, of the holder's claim.
	ClaimNamespace string
	// PullSecrets identifies the imagePullSecrets of a ServiceAccount that came from the manifest.
	PullSecrets string
	// Unknown identifies the manifest's fields that were left out, because the cluster's schema lacks them.
	Unknown string
	State   State
}

// State says whether the holder still wants the resource. If not, its mark and its fields stay until the
// next holder takes both over, and so learns who made the resource.
type State string

const (
	Held       State = ""
	Retained   State = "retained"
	HandedOver State = "handed-over"
)

const (
	hubFlag         = "hub="
	namespaceFlag   = "namespace="
	pullSecretsFlag = "pull-secrets="
	unknownFlag     = "unknown="
)

// Made reports whether the mark says that a holder created the resource.
func (m Mark) Made() bool { return m.Holder != "" && !m.Guest && !m.Adopted }

// String returns the annotation's value.
func (m Mark) String() string {
	text := m.Holder + " " + m.Digest
	add := func(set bool, flag string) {
		if set {
			text += " " + flag
		}
	}
	add(m.Guest, "guest")
	add(m.Yielded, "yielded")
	add(m.Adopted, "adopted")
	add(m.Hub != "", hubFlag+m.Hub)
	add(m.ClaimNamespace != "", namespaceFlag+m.ClaimNamespace)
	add(m.PullSecrets != "", pullSecretsFlag+m.PullSecrets)
	add(m.Unknown != "", unknownFlag+m.Unknown)
	add(m.State != Held, string(m.State))
	return text
}

// Parse reads an annotation's value. It skips the flags that it does not know.
func Parse(text string) Mark {
	words := strings.Fields(text)
	if len(words) < 2 {
		return Mark{}
	}
	m := Mark{Holder: words[0], Digest: words[1]}
	for _, flag := range words[2:] {
		switch _, value, _ := strings.Cut(flag, "="); {
		case flag == "guest":
			m.Guest = true
		case flag == "yielded":
			m.Yielded = true
		case flag == "adopted":
			m.Adopted = true
		case flag == string(Retained), flag == string(HandedOver):
			m.State = State(flag)
		case strings.HasPrefix(flag, hubFlag):
			m.Hub = value
		case strings.HasPrefix(flag, namespaceFlag):
			m.ClaimNamespace = value
		case strings.HasPrefix(flag, pullSecretsFlag):
			m.PullSecrets = value
		case strings.HasPrefix(flag, unknownFlag):
			m.Unknown = value
		}
	}
	return m
}

// On returns a holder's mark on a resource, or the zero Mark.
func On(live *unstructured.Unstructured, holder string) Mark {
	return Parse(field.Text(live.Object, "metadata", "annotations", Key(holder)))
}

// Labelled reports whether a resource has the Label.
func Labelled(live *unstructured.Unstructured) bool {
	return field.Text(live.Object, "metadata", "labels", Label) == "true"
}

// Key returns the annotation key of a holder's mark.
func Key(holder string) string { return Prefix + Hash([]byte(holder)) }

// Manager returns a holder's field manager.
func Manager(holder string) string {
	manager := Prefix + holder
	if len(manager) <= maxManagerLength {
		return manager
	}
	// No holder's name has a tilde, so a shortened manager cannot be that of another holder.
	suffix := "~" + Hash([]byte(holder))
	return manager[:maxManagerLength-len(suffix)] + suffix
}

// Hash returns the short digest that marks and their keys use.
func Hash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:10])
}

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
