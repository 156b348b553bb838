package sealing

import (
	"crypto/rsa"
	"errors"

	corev1 "k8s.io/api/core/v1"

	bitnami "github.com/axle-hub/axle/apis/bitnami/v1alpha1"
	"github.com/axle-hub/axle/internal/content/manifest"
)

// SealDocuments seals every document, or none. With no scope, each Secret's annotations choose it.
func SealDocuments(documents []manifest.Document, public *rsa.PublicKey, scope *Scope) ([]*bitnami.SealedSecret, error) {
	if len(documents) == 0 {
		return nil, errors.New("the input holds no Secret")
	}
	all := make([]*bitnami.SealedSecret, len(documents))
	for i, d := range documents {
		secret, err := secretIn(d)
		if err != nil {
			return nil, err
		}
		if len(secret.Data)+len(secret.StringData) == 0 {
			return nil, d.Errorf("", "the Secret %s has no data and no stringData", secret.Name)
		}
		chosen := ScopeOf(secret)
		if scope != nil {
			chosen = *scope
		}
		if all[i], err = Seal(secret, public, chosen); err != nil {
			return nil, d.Errorf("", "%w", err)
		}
	}
	return all, nil
}

func secretIn(d manifest.Document) (*corev1.Secret, error) {
	if d.GetAPIVersion() != "v1" || d.GetKind() != "Secret" {
		return nil, d.Errorf("kind", "%s %s is not a Secret", d.GetKind(), d.GetName())
	}
	if err := d.CheckSecretValues(); err != nil {
		return nil, err
	}
	secret := &corev1.Secret{}
	return secret, d.Decode(secret)
}
