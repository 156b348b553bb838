// Package names derives the names of children from their parents, so that a stale cache, a crash or
// a restore arrives at the same name again. The derivation is stored state and never changes.
package names

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	maxLength  = 63
	hashLength = 10
)

// Parent identifies a claim or a composite.
type Parent struct {
	schema.GroupKind
	Namespace, Name string
}

// Child names the parent's copy on a spoke, or one of its composed resources. Spoke and resource
// are empty where they do not apply.
func Child(prefix string, parent Parent, spoke, resource string) string {
	return Hashed(prefix, parent.Group, parent.Kind, parent.Namespace, parent.Name, spoke, resource)
}

// Hashed returns at most 63 characters: as much of prefix as fits, a dash and a hash of parts.
func Hashed(prefix string, parts ...string) string {
	prefix = prefix[:min(len(prefix), maxLength-hashLength-1)]
	return strings.TrimRight(prefix, "-.") + "-" + Hash(parts...)
}

// Hash returns ten hexadecimal digits that identify parts.
func Hash(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:hashLength/2])
}
