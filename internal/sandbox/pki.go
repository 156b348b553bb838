package sandbox

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// A keyPair is a certificate and its key. All are ECDSA, which is made in microseconds.
type keyPair struct {
	cert            *x509.Certificate
	key             crypto.Signer
	certPEM, keyPEM []byte
}

// writePKI writes a new cluster's keys and certificates into dir, and returns an administrator's
// credentials. No two clusters share any of them, so one's credentials do not open another.
func writePKI(cluster, dir string) (rest.TLSClientConfig, error) {
	ca, err := issue(nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: "axle-sandbox-" + cluster},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	if err != nil {
		return rest.TLSClientConfig{}, err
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
	tokensKey, tokensErr := keyutil.MakeEllipticPrivateKeyPEM() // It signs the tokens of ServiceAccounts.
	if err := errors.Join(servingErr, adminErr, tokensErr); err != nil {
		return rest.TLSClientConfig{}, err
	}
	for name, content := range map[string][]byte{
		"ca.crt": ca.certPEM, "tls.crt": serving.certPEM, "tls.key": serving.keyPEM, "tokens.key": tokensKey,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			return rest.TLSClientConfig{}, err
		}
	}
	return rest.TLSClientConfig{CAData: ca.certPEM, CertData: admin.certPEM, KeyData: admin.keyPEM}, nil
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
	pair := keyPair{key: key, certPEM: pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: der})}
	if pair.cert, err = x509.ParseCertificate(der); err != nil {
		return keyPair{}, err
	}
	pair.keyPEM, err = keyutil.MarshalPrivateKeyToPEM(key)
	return pair, err
}
