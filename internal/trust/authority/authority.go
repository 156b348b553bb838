// Package authority is the certificate authority for agents and the gateway. A CA lives in a Secret, and a
// hub may have several: Load returns them as a Set. Issue and Verify are for agents' certificates.
package authority

import (
	"cmp"
	"context"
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
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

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

// Agent is what a client certificate says of its holder, as the URI axle://spoke/NAME/ENROLMENT.
type Agent struct {
	Spoke string
	// Enrolment identifies the join. Renewals keep it, and revocation names it.
	Enrolment string
}

// PublicKey takes the key from a certificate request, which is all that an agent gets to choose.
func PublicKey(csr []byte) (*ecdsa.PublicKey, error) {
	request, err := x509.ParseCertificateRequest(csr)
	if err != nil {
		return nil, fmt.Errorf("read the certificate request: %w", err)
	}
	key, ok := request.PublicKey.(*ecdsa.PublicKey)
	if !ok {
		return nil, errors.New("the certificate request is not for an ECDSA key")
	}
	if err := request.CheckSignature(); err != nil {
		return nil, fmt.Errorf("check the certificate request: %w", err)
	}
	return key, nil
}

// Issue signs a client certificate.
func (ca *CA) Issue(agent Agent, key *ecdsa.PublicKey, now time.Time, lifetime time.Duration) (*x509.Certificate, error) {
	notAfter := now.Add(lifetime)
	if notAfter.After(ca.Certificate.NotAfter) {
		notAfter = ca.Certificate.NotAfter
	}
	return sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Axle agent"},
		URIs:    []*url.URL{{Scheme: "axle", Host: "spoke", Path: "/" + agent.Spoke + "/" + agent.Enrolment}},
		// The agent renews half-way, so the allowance for skew must stay a small part of the whole.
		NotBefore:   now.Add(-min(clockSkew, lifetime/10)),
		NotAfter:    notAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, ca.Certificate, key, ca.key)
}

// Verify returns the agent that a certificate from this CA names.
func (ca *CA) Verify(cert *x509.Certificate, now time.Time) (Agent, error) {
	roots := x509.NewCertPool()
	roots.AddCert(ca.Certificate)
	_, err := cert.Verify(x509.VerifyOptions{
		Roots:       roots,
		CurrentTime: now,
		KeyUsages:   []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	if err != nil {
		return Agent{}, err
	}
	for _, uri := range cert.URIs {
		if path, ok := strings.CutPrefix(uri.String(), "axle://spoke/"); ok {
			if spoke, enrolment, ok := strings.Cut(path, "/"); ok {
				return Agent{Spoke: spoke, Enrolment: enrolment}, nil
			}
		}
	}
	return Agent{}, errors.New("the certificate names no spoke")
}

// Set is a hub's CAs, the one that lasts longest first.
type Set []*CA

// Load reads the CAs in a namespace. A Secret that holds none is logged and skipped.
func Load(ctx context.Context, c client.Reader, namespace string) (Set, error) {
	var secrets corev1.SecretList
	if err := c.List(ctx, &secrets, client.InNamespace(namespace), client.HasLabels{Label}); err != nil {
		return nil, fmt.Errorf("list the agent CAs in namespace %s: %w", namespace, err)
	}
	var set Set
	for i := range secrets.Items {
		ca, err := Parse(&secrets.Items[i])
		if err != nil {
			log.FromContext(ctx).Error(err, "Ignoring an agent CA")
			continue
		}
		set = append(set, ca)
	}
	slices.SortFunc(set, func(a, b *CA) int {
		return cmp.Or(b.Certificate.NotAfter.Compare(a.Certificate.NotAfter), cmp.Compare(a.Name, b.Name))
	})
	return set, nil
}

// Find returns the CA with that pin, or nil.
func (s Set) Find(pin agentv1.Pin) *CA {
	for _, ca := range s {
		if ca.Pin == pin {
			return ca
		}
	}
	return nil
}

// ForProtocols returns the CA that a client's ALPN names ask for, and failing that the first, or nil.
func (s Set) ForProtocols(protocols []string) *CA {
	for _, ca := range s {
		if slices.Contains(protocols, ca.Pin.ALPN()) {
			return ca
		}
	}
	if len(s) == 0 {
		return nil
	}
	return s[0]
}

// ForRenewal returns the CA that renews a certificate from the pinned one, or nil if that is gone.
// An agent stays with its CA until that expires soon, so that old backups go on recognising the agent.
func (s Set) ForRenewal(pin agentv1.Pin, now time.Time) *CA {
	ca := s.Find(pin)
	if ca != nil && ca.ExpiresSoon(now) {
		return s[0]
	}
	return ca
}
