// Package authority is the certificate authority for agents and the gateway. A CA lives in a Secret, and a
// hub may have several: Load returns them as a Set. agent.go issues and verifies agents' certificates.
package authority

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
)

// Label marks the Secrets that hold a CA.
const Label = "gateway.axle.dev/ca"

const (
	year     = 365 * 24 * time.Hour
	lifetime = 10 * year
	// clockSkew is how far a spoke's or another replica's clock may be behind.
	clockSkew = time.Hour
)

// CA signs agents' certificates and the gateway's.
type CA struct {
	// Name is that of its Secret.
	Name        string
	Pin         agentv1.Pin
	Certificate *x509.Certificate
	// Gateway is the server's certificate. It lives in memory only, for as long as the CA.
	Gateway tls.Certificate

	key crypto.PrivateKey
}

// NewSecret makes a CA. Its name comes from its key, so it never collides with a restored one.
func NewSecret(namespace string, now time.Time) (*corev1.Secret, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("generate a CA key: %w", err)
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "Axle agent CA"},
		NotBefore:             now.Add(-clockSkew),
		NotAfter:              now.Add(lifetime),
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
		MaxPathLenZero:        true,
	}
	cert, err := sign(template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, fmt.Errorf("encode a CA key: %w", err)
	}
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace,
			Name:      "axle-ca-" + agentv1.PinOf(cert).String()[:10],
			Labels:    map[string]string{Label: "true"},
		},
		Type: corev1.SecretTypeTLS,
		Data: map[string][]byte{
			corev1.TLSCertKey:       pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw}),
			corev1.TLSPrivateKeyKey: pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
		},
	}, nil
}

// Parse reads a CA from its Secret.
func Parse(secret *corev1.Secret) (*CA, error) {
	pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err == nil && !pair.Leaf.IsCA {
		err = errors.New("its certificate is not a CA's")
	}
	if err != nil {
		return nil, fmt.Errorf("read the agent CA in Secret %s: %w", secret.Name, err)
	}
	ca := &CA{Name: secret.Name, Pin: agentv1.PinOf(pair.Leaf), Certificate: pair.Leaf, key: pair.PrivateKey}

	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("generate the gateway's key: %w", err)
	}
	leaf, err := sign(&x509.Certificate{
		Subject:     pkix.Name{CommonName: "Axle gateway"},
		DNSNames:    []string{agentv1.ServerName},
		NotBefore:   ca.Certificate.NotBefore,
		NotAfter:    ca.Certificate.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, ca.Certificate, key.Public(), ca.key)
	if err != nil {
		return nil, fmt.Errorf("use the agent CA in Secret %s: %w", secret.Name, err)
	}
	ca.Gateway = tls.Certificate{Certificate: [][]byte{leaf.Raw, ca.Certificate.Raw}, PrivateKey: key, Leaf: leaf}
	return ca, nil
}

// ExpiresSoon reports whether the CA is in its last year, in which agents move to its successor.
func (ca *CA) ExpiresSoon(now time.Time) bool { return now.Add(year).After(ca.Certificate.NotAfter) }

func sign(template, parent *x509.Certificate, public crypto.PublicKey, key crypto.PrivateKey) (*x509.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, parent, public, key)
	if err != nil {
		return nil, fmt.Errorf("sign the certificate of %s: %w", template.Subject.CommonName, err)
	}
	return x509.ParseCertificate(der)
}
