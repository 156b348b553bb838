// Package hubid stores the IDs by which a hub recognises the resources that it delivered. Each ID is a Secret in
// the hub's namespace, so that a restore or an import of keys adds IDs and replaces none. hubid.go has the stored
// format, and set.go carries IDs along with exported keys.
package hubid

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// The stored format.
const (
	// Label holds the ID of such a Secret.
	Label = "axle.dev/hub-id"
	// createdKey holds the time of the ID's first use, which a restore does not change.
	createdKey = "created"
)

// Secret returns the Secret of a new ID.
func Secret(namespace, id string, now time.Time) *corev1.Secret {
	return &corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "axle-hub-id-" + id, Labels: map[string]string{Label: id}},
		Data:       map[string][]byte{createdKey: []byte(now.UTC().Format(time.RFC3339))},
	}
}

// Is reports whether a Secret holds an ID.
func Is(s *corev1.Secret) bool { return len(validation.IsDNS1123Label(s.Labels[Label])) == 0 }

// In returns the IDs that are stored in secrets, oldest first. A hub marks what it writes with the oldest, so a
// restored hub continues under the ID of the hub that it replaces.
func In(secrets []corev1.Secret) []string {
	secrets = slices.DeleteFunc(slices.Clone(secrets), func(s corev1.Secret) bool { return !Is(&s) })
	slices.SortFunc(secrets, func(a, b corev1.Secret) int {
		return cmp.Or(slices.Compare(a.Data[createdKey], b.Data[createdKey]), cmp.Compare(a.Name, b.Name))
	})
	ids := make([]string, len(secrets))
	for i := range secrets {
		ids[i] = secrets[i].Labels[Label]
	}
	return ids
}
