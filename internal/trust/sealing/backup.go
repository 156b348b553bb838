package sealing

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/trust/hubid"
)

// List returns the keys as the List of Secrets that "kubeseal --recovery-unseal" and kubectl read. kubeseal refuses
// a List with any other Secret in it, so the hub's IDs go in an annotation on each key.
func (k Keys) List(namespace string, ids hubid.Set) *corev1.SecretList {
	list := &corev1.SecretList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}}
	for _, key := range k {
		secret := key.Secret(namespace)
		ids.Annotate(secret)
		list.Items = append(list.Items, *secret)
	}
	return list
}

// An Outcome is what became of a key that was to be imported.
type Outcome string

// The outcomes of an import.
const (
	Added   Outcome = "added"
	Present Outcome = "already present"
	Retired Outcome = "retired on this hub, and left so"
)

// Import stores the keys that the namespace lacks, and reports on each. It changes no Secret, so a
// key that was retired there, under whatever name, stays retired.
func (k Keys) Import(ctx context.Context, hub client.Client, namespace string, report func(Key, Outcome)) error {
	var held corev1.SecretList
	if err := hub.List(ctx, &held, client.InNamespace(namespace), client.HasLabels{KeyLabel}); err != nil {
		return fmt.Errorf("list the sealing keys in namespace %s: %w", namespace, err)
	}
	known := map[string]Outcome{}
	for _, secret := range held.Items {
		key, err := KeyOf(&secret)
		switch {
		case err != nil:
		case secret.Labels[KeyLabel] == KeyActive:
			known[key.Fingerprint] = Present
		case known[key.Fingerprint] == "":
			known[key.Fingerprint] = Retired
		}
	}
	for _, key := range k {
		if outcome, ok := known[key.Fingerprint]; ok {
			report(key, outcome)
			continue
		}
		if err := createSecret(ctx, hub, key.Secret(namespace)); err != nil {
			return fmt.Errorf("store the key %s: %w", key.Fingerprint, err)
		}
		known[key.Fingerprint] = Present
		report(key, Added)
	}
	return nil
}

// ImportIDs stores the IDs that the namespace lacks, and reports on each.
func ImportIDs(ctx context.Context, hub client.Client, namespace string, ids hubid.Set, report func(id string, o Outcome)) error {
	for _, secret := range ids.Secrets(namespace) {
		switch id, err := secret.Labels[hubid.Label], createSecret(ctx, hub, secret); {
		case err == nil:
			report(id, Added)
		case apierrors.IsAlreadyExists(err):
			report(id, Present)
		default:
			return fmt.Errorf("store the hub's ID %s: %w", id, err)
		}
	}
	return nil
}

// createSecret also creates the namespace if it is missing, so that keys can be restored before a hub first starts.
func createSecret(ctx context.Context, hub client.Client, secret *corev1.Secret) error {
	if err := hub.Create(ctx, secret); !apierrors.IsNotFound(err) {
		return err
	}
	if err := hub.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: secret.Namespace}}); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	return hub.Create(ctx, secret)
}
