package hubid

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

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
