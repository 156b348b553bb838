// Package hubid stores the IDs by which a hub recognises the resources that it delivered. Each ID is a Secret in
// the hub's namespace, so that a restore or an import of keys adds IDs and replaces none. Secret gives the stored
// format, and a Set carries IDs along with exported keys.
package hubid

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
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

// annotation holds a Set, as JSON, on each key of an export. It is a stored format.
const annotation = "axle.dev/hub-ids"

// A Set holds IDs for export to another hub, each with the time of its first use.
type Set map[string]time.Time

// Load returns the IDs in a hub's namespace.
func Load(ctx context.Context, hub client.Reader, namespace string) (Set, error) {
	var held corev1.SecretList
	if err := hub.List(ctx, &held, client.InNamespace(namespace), client.HasLabels{Label}); err != nil {
		return nil, fmt.Errorf("list the hub's IDs in namespace %s: %w", namespace, err)
	}
	ids := Set{}
	for i := range held.Items {
		ids.addOwn(&held.Items[i])
	}
	return ids, nil
}

// Annotate records the IDs in an annotation of a Secret.
func (s Set) Annotate(secret *corev1.Secret) {
	if len(s) > 0 {
		text, _ := json.Marshal(s) // Times that were parsed can be encoded.
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, annotation, string(text))
	}
}

// Read adds the ID that a Secret stores, and the IDs that Annotate recorded on it.
func (s Set) Read(secret *corev1.Secret) error {
	s.addOwn(secret)
	text, carries := secret.Annotations[annotation]
	if !carries {
		return nil
	}
	var carried Set
	if err := json.Unmarshal([]byte(text), &carried); err != nil {
		return fmt.Errorf("read the annotation %s: %w", annotation, err)
	}
	for id, created := range carried {
		if !Is(Secret("", id, created)) {
			return fmt.Errorf("the annotation %s holds %q, which is not an ID", annotation, id)
		}
		s[id] = created
	}
	return nil
}

func (s Set) addOwn(secret *corev1.Secret) {
	if Is(secret) {
		// Without a time it counts as the oldest, as it does for In.
		s[secret.Labels[Label]], _ = time.Parse(time.RFC3339, string(secret.Data[createdKey]))
	}
}

// Secrets returns the Secret of each ID.
func (s Set) Secrets(namespace string) (secrets []*corev1.Secret) {
	for _, id := range slices.Sorted(maps.Keys(s)) {
		secrets = append(secrets, Secret(namespace, id, s[id]))
	}
	return secrets
}
