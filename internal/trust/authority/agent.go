package authority

import (
	"crypto/ecdsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"
)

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
