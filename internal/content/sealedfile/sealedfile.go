// Package sealedfile reads the files that users give to "axle seal" and "axle keys import": Secrets to
// seal, exported keys, and certificates. Package sealing has the cryptography, and reads no files.
package sealedfile

import (
	"crypto/rsa"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	bitnami "github.com/axle-hub/axle/apis/bitnami/v1alpha1"
	"github.com/axle-hub/axle/internal/content/manifest"
	"github.com/axle-hub/axle/internal/content/text"
	"github.com/axle-hub/axle/internal/trust/hubid"
	"github.com/axle-hub/axle/internal/trust/sealing"
)

// SealDocuments seals every document, or none. With no scope, each Secret's annotations choose it.
func SealDocuments(documents []manifest.Document, public *rsa.PublicKey, scope *sealing.Scope) ([]*bitnami.SealedSecret, error) {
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
		chosen := ptr.Deref(scope, sealing.ScopeOf(secret))
		if all[i], err = sealing.Seal(secret, public, chosen); err != nil {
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

// KeysIn reads an export, or the Secrets of keys and IDs as kubectl prints them. It leaves out the
// keys that are marked as retired.
func KeysIn(documents []manifest.Document) (sealing.Keys, hubid.Set, error) {
	var keys sealing.Keys
	ids := hubid.Set{}
	for _, d := range documents {
		secret, err := secretIn(d)
		if err != nil {
			return nil, nil, err
		}
		if err := ids.Read(secret); err != nil {
			return nil, nil, d.Errorf("", "%w", err)
		}
		if hubid.Is(secret) {
			continue
		}
		key, err := sealing.KeyOf(secret)
		if err != nil {
			return nil, nil, d.Errorf("", "%w", err)
		}
		if state, labelled := secret.Labels[sealing.KeyLabel]; !labelled || state == sealing.KeyActive {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, nil, errors.New("the input holds no active sealing key")
	}
	return keys, ids, nil
}

// ParseCertificate reads the public key from a saved copy of what "axle cert" prints. A shell on Windows
// saves it as UTF-16, or with a byte-order mark.
func ParseCertificate(data []byte) (*rsa.PublicKey, error) {
	// PEM ignores the text around its blocks, so that need not be UTF-8.
	if decoded, err := text.Decode(data); err == nil {
		data = decoded
	}
	return sealing.ParseCertificate(data)
}
