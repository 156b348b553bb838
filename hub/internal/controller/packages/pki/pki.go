// Package pki issues the certificates of packages, as the data of Secrets. Start at Authority.Ensure.
package pki

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/keyutil"
)

// KeyCA holds the CA's certificate in a Secret that it issued.
const KeyCA = "ca.crt"

const (
	organization = "Axle"
	// Stock functions read their certificate once, at start, so it lasts as long as its CA.
	lifetime  = 10 * 365 * 24 * time.Hour
	clockSkew = time.Hour
)

// Data is the content of a Secret.
type Data = map[string][]byte

// An Authority signs certificates.
type Authority struct {
	// PEM is its certificate.
	PEM  []byte
	pair tls.Certificate
}

// Generate returns a new authority's certificate and key.
func Generate(now time.Time) (Data, error) {
	return sign(&x509.Certificate{
		Subject:               pkix.Name{Organization: []string{organization}, CommonName: "Axle packages"},
		NotBefore:             now.Add(-clockSkew),
		NotAfter:              now.Add(lifetime),
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}, nil)
}

// Load reads an authority that Generate, or Crossplane, made.
func Load(data Data, now time.Time) (*Authority, error) {
	pair, err := keyPair(data)
	if err != nil {
		return nil, err
	}
	if !pair.Leaf.IsCA || now.Before(pair.Leaf.NotBefore) || now.After(pair.Leaf.NotAfter) {
		return nil, errors.New("it is not the certificate of a CA that is valid now")
	}
	return &Authority{PEM: data[corev1.TLSCertKey], pair: pair}, nil
}

// Ensure returns existing if it is good for the usage and the names, and otherwise a new certificate.
func (a *Authority) Ensure(existing Data, usage x509.ExtKeyUsage, names []string, now time.Time) (Data, error) {
	if pair, err := keyPair(existing); err == nil && bytes.Equal(existing[KeyCA], a.PEM) {
		roots := x509.NewCertPool()
		roots.AddCert(a.pair.Leaf)
		_, err := pair.Leaf.Verify(x509.VerifyOptions{
			Roots: roots, KeyUsages: []x509.ExtKeyUsage{usage}, CurrentTime: now,
		})
		unnamed := slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(pair.Leaf.DNSNames, name) })
		if err == nil && (!unnamed || usage == x509.ExtKeyUsageClientAuth) {
			return existing, nil
		}
	}
	data, err := sign(&x509.Certificate{
		Subject:     pkix.Name{Organization: []string{organization}},
		DNSNames:    names,
		NotBefore:   now.Add(-clockSkew),
		NotAfter:    a.pair.Leaf.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{usage},
	}, &a.pair)
	if err != nil {
		return nil, err
	}
	data[KeyCA] = a.PEM
	return data, nil
}

// IssuedByAxle reports whether Ensure issued a certificate, and not Crossplane.
func IssuedByAxle(data Data) bool {
	pair, err := keyPair(data)
	return err == nil && slices.Contains(pair.Leaf.Subject.Organization, organization)
}

func keyPair(data Data) (tls.Certificate, error) {
	return tls.X509KeyPair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey])
}

// sign makes a key and a certificate for it. With no issuer, the key signs its own.
func sign(template *x509.Certificate, issuer *tls.Certificate) (Data, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return nil, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return nil, err
	}
	return Data{
		corev1.TLSCertKey:       pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		corev1.TLSPrivateKeyKey: keyPEM,
	}, nil
}
