package sandbox

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// A keyPair is a certificate and its key. All are ECDSA, which is made in microseconds.
type keyPair struct {
	cert            *x509.Certificate
	key             crypto.Signer
	certPEM, keyPEM []byte
}

// pki is what one cluster trusts. No two clusters share any of it, so one's credentials do not
// open another.
type pki struct {
	ca, serving, admin keyPair
	// tokens signs the tokens of ServiceAccounts.
	tokens keyPair
}

func newPKI(cluster string) (pki, error) {
	ca, err := issue(nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: "axle-sandbox-" + cluster},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	if err != nil {
		return pki{}, err
	}
	serving, servingErr := issue(&ca, &x509.Certificate{
		Subject:  pkix.Name{CommonName: apiServer},
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.ParseIP(loopback)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
	admin, adminErr := issue(&ca, &x509.Certificate{
		Subject:     pkix.Name{CommonName: "admin", Organization: []string{"system:masters"}},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	tokens, tokensErr := issue(nil, &x509.Certificate{})
	return pki{ca: ca, serving: serving, admin: admin, tokens: tokens}, errors.Join(servingErr, adminErr, tokensErr)
}

// issue makes a key and has ca sign template for it. With no ca the key signs for itself.
func issue(ca *keyPair, template *x509.Certificate) (keyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return keyPair{}, err
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	template.KeyUsage |= x509.KeyUsageDigitalSignature
	if ca == nil {
		ca = &keyPair{cert: template, key: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.cert, key.Public(), ca.key)
	if err != nil {
		return keyPair{}, err
	}
	pair := keyPair{key: key}
	if pair.cert, err = x509.ParseCertificate(der); err != nil {
		return keyPair{}, err
	}
	if pair.certPEM, err = cert.EncodeCertificates(pair.cert); err != nil {
		return keyPair{}, err
	}
	pair.keyPEM, err = keyutil.MarshalPrivateKeyToPEM(key)
	return pair, err
}
