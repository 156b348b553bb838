// Package sealing reads and makes sealing keys (key.go), seals and opens values (seal.go), and exports and imports
// keys (backup.go), all in the formats of Sealed Secrets.
package sealing

import (
	"cmp"
	"context"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bitnami/sealed-secrets/pkg/crypto"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/names"
)

// A Secret is a key while KeyLabel has the value KeyActive. Any other value retires it.
const (
	KeyLabel  = "sealedsecrets.bitnami.com/sealed-secrets-key"
	KeyActive = "active"
)

const (
	keyBits     = 4096
	keyLifetime = 10 * 365 * 24 * time.Hour
)

// A Key opens what was sealed with its certificate.
type Key struct {
	Certificate *x509.Certificate
	// CertificatePEM is what kubeseal takes.
	CertificatePEM []byte
	// Fingerprint is the public key's, as Sealed Secrets prints it.
	Fingerprint string

	private    *rsa.PrivateKey
	privatePEM []byte
}

// NewKey makes a key, which takes about a second.
func NewKey() (Key, error) {
	private, certificate, err := crypto.GeneratePrivateKeyAndCert(keyBits, keyLifetime, "axle")
	if err != nil {
		return Key{}, fmt.Errorf("make a sealing key: %w", err)
	}
	certificatePEM, certificateErr := cert.EncodeCertificates(certificate)
	privatePEM, privateErr := keyutil.MarshalPrivateKeyToPEM(private)
	if err := errors.Join(certificateErr, privateErr); err != nil {
		return Key{}, fmt.Errorf("encode a sealing key: %w", err)
	}
	return parseKey(certificatePEM, privatePEM)
}

// KeyOf reads the key in a Secret.
func KeyOf(secret *corev1.Secret) (Key, error) {
	key, err := parseKey(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return Key{}, fmt.Errorf("read the sealing key in Secret %s: %w", secret.Name, err)
	}
	return key, nil
}

func parseKey(certificatePEM, privatePEM []byte) (Key, error) {
	pair, err := tls.X509KeyPair(certificatePEM, privatePEM)
	if err != nil {
		return Key{}, err
	}
	private, ok := pair.PrivateKey.(*rsa.PrivateKey)
	if !ok {
		return Key{}, errors.New("it is not an RSA key")
	}
	key := Key{Certificate: pair.Leaf, private: private, privatePEM: privatePEM}
	// Encoded anew because it is published, and a PEM file may hold the private key as well.
	if key.CertificatePEM, err = cert.EncodeCertificates(pair.Leaf); err != nil {
		return Key{}, err
	}
	key.Fingerprint, err = crypto.PublicKeyFingerprint(&private.PublicKey)
	return key, err
}

// Public returns what Seal takes.
func (k Key) Public() *rsa.PublicKey { return &k.private.PublicKey }

// Secret returns the Secret that stores the key. Its name is derived from the key, so a restored key never replaces
// another.
func (k Key) Secret(namespace string) *corev1.Secret {
	return &corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace,
			Name:      names.Hashed("sealed-secrets-key", k.Fingerprint),
			Labels:    map[string]string{KeyLabel: KeyActive},
		},
		Type: corev1.SecretTypeTLS,
		Data: map[string][]byte{corev1.TLSCertKey: k.CertificatePEM, corev1.TLSPrivateKeyKey: k.privatePEM},
	}
}

// Keys are the active keys of a hub, oldest first.
type Keys []Key

// LoadKeys reads the active keys in a namespace. One that cannot be read does not hide the rest:
// it is passed to unreadable.
func LoadKeys(ctx context.Context, r client.Reader, namespace string, unreadable func(error)) (Keys, error) {
	secrets, err := KeySecrets(ctx, r, namespace)
	return KeysOf(secrets, unreadable), err
}

// KeySecrets lists the Secrets of the active keys in a namespace.
func KeySecrets(ctx context.Context, r client.Reader, namespace string) ([]corev1.Secret, error) {
	var list corev1.SecretList
	if err := r.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels{KeyLabel: KeyActive}); err != nil {
		return nil, fmt.Errorf("list the sealing keys in namespace %s: %w", namespace, err)
	}
	return list.Items, nil
}

// KeysOf is LoadKeys for Secrets that have been listed.
func KeysOf(secrets []corev1.Secret, unreadable func(error)) Keys {
	var keys Keys
	for i := range secrets {
		if key, err := KeyOf(&secrets[i]); err != nil {
			unreadable(err)
		} else {
			keys = append(keys, key)
		}
	}
	// By the certificate's date, which a restore keeps, unlike the Secret's.
	slices.SortFunc(keys, func(a, b Key) int {
		return cmp.Or(a.Certificate.NotBefore.Compare(b.Certificate.NotBefore), cmp.Compare(a.Fingerprint, b.Fingerprint))
	})
	return keys
}

// Current returns the key to seal with.
func (k Keys) Current() (Key, bool) {
	if len(k) == 0 {
		return Key{}, false
	}
	return k[len(k)-1], true
}

// ParseCertificate reads the public key from a certificate in PEM.
func ParseCertificate(pem []byte) (*rsa.PublicKey, error) {
	certificates, err := cert.ParseCertsPEM(pem)
	if err != nil {
		return nil, err
	}
	public, ok := certificates[0].PublicKey.(*rsa.PublicKey)
	if !ok {
		return nil, errors.New("the certificate is not for an RSA key")
	}
	return public, nil
}

// The hub publishes its current certificate in a ConfigMap of its namespace. RBAC cannot give the
// certificate in a key's Secret without the private key.
const (
	CertificateConfigMap = "axle-sealing-certificate"
	CertificateKey       = "cert.pem"
)

// PublishedCertificate returns that of the hub in the namespace, as PEM.
func PublishedCertificate(ctx context.Context, r client.Reader, namespace string) ([]byte, error) {
	var published corev1.ConfigMap
	switch err := r.Get(ctx, client.ObjectKey{Namespace: namespace, Name: CertificateConfigMap}, &published); {
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("you may not read the sealing certificate: that takes the ClusterRole axle:tenant, bound in the hub's namespace or in all (%w)", err)
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("there is no sealing certificate in namespace %s: a hub publishes one there, unless it runs with --unseal=false", namespace)
	case err != nil:
		return nil, fmt.Errorf("get the sealing certificate: %w", err)
	}
	pem := []byte(published.Data[CertificateKey])
	if _, err := ParseCertificate(pem); err != nil {
		return nil, fmt.Errorf("read the certificate in ConfigMap %s/%s: %w", namespace, CertificateConfigMap, err)
	}
	return pem, nil
}
