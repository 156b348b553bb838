// Package identity keeps the agent's key and certificate in a Secret on its spoke.
package identity

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/axle-hub/axle/agent/internal/secrets"
	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
)

// The Secret and its keys are a stored format.
const (
	secretName = "axle-agent-identity"

	keyCertificate = "tls.crt"
	keyPrivateKey  = "tls.key"
	keyCA          = "ca.crt"
	keySpoke       = "spoke"
	keyTokenHash   = "token.sha256"
	keyJoinKey     = "join.key"
)

// ErrDamaged means that the Secret holds a certificate that cannot be used.
var ErrDamaged = errors.New("the identity in Secret " + secretName + " is damaged")

// Identity is who the agent is, and whom it trusts.
type Identity struct {
	Spoke       string
	Certificate tls.Certificate
	CA          agentv1.Pin
	// TokenHash identifies the token that the agent joined with.
	TokenHash string
}

// Expires is the end of the certificate.
func (id *Identity) Expires() time.Time { return id.Certificate.Leaf.NotAfter }

// Lifetime is the certificate's whole span.
func (id *Identity) Lifetime() time.Duration { return id.Expires().Sub(id.Certificate.Leaf.NotBefore) }

// Store keeps an Identity in the Secret.
type Store struct {
	Secrets secrets.Client
}

// Load returns the stored identity, or nil if the agent has not joined.
func (s Store) Load(ctx context.Context) (*Identity, error) {
	secret, err := s.Secrets.Get(ctx, secretName)
	if err != nil || secret.Data[keyCertificate] == nil {
		return nil, err
	}
	id, err := parse(secret.Data)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return id, nil
}

// JoinKey returns the key to join with, which stays the same until a certificate is saved. Storing
// it first means that neither a lost reply nor a crash nor a missing right wastes the token.
func (s Store) JoinKey(ctx context.Context) (*Key, error) {
	secret, err := s.Secrets.Get(ctx, secretName)
	if err != nil {
		return nil, err
	}
	if key, err := parseKey(secret.Data[keyJoinKey]); err == nil {
		return key, nil
	}
	key, err := NewKey()
	if err != nil {
		return nil, err
	}
	data := map[string][]byte{}
	maps.Copy(data, secret.Data)
	data[keyJoinKey] = key.pem
	secret.Data = data
	return key, s.Secrets.Put(ctx, secret)
}

// Save replaces the identity with a certificate that the hub has issued for key.
func (s Store) Save(ctx context.Context, spoke, tokenHash string, key *Key, issued *agentv1.Certificate) (*Identity, error) {
	data := map[string][]byte{
		keyCertificate: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issued.GetCertificate()}),
		keyCA:          pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issued.GetCa()}),
		keyPrivateKey:  key.pem,
		keySpoke:       []byte(spoke),
		keyTokenHash:   []byte(tokenHash),
	}
	id, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("read the certificate from the hub: %w", err)
	}
	secret, err := s.Secrets.Get(ctx, secretName)
	if err != nil {
		return nil, err
	}
	secret.Data = data
	return id, s.Secrets.Put(ctx, secret)
}

func parse(data map[string][]byte) (*Identity, error) {
	pair, err := tls.X509KeyPair(data[keyCertificate], data[keyPrivateKey])
	if err != nil {
		return nil, err
	}
	block, _ := pem.Decode(data[keyCA])
	if block == nil {
		return nil, errors.New(keyCA + " holds no certificate")
	}
	ca, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return nil, err
	}
	return &Identity{
		Spoke:       string(data[keySpoke]),
		Certificate: pair,
		CA:          agentv1.PinOf(ca),
		TokenHash:   string(data[keyTokenHash]),
	}, nil
}

// Key is a private key that waits for its certificate.
type Key struct {
	// CSR asks for that certificate.
	CSR []byte

	pem []byte
}

// NewKey generates a key.
func NewKey() (*Key, error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("generate a key: %w", err)
	}
	der, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return nil, fmt.Errorf("encode a key: %w", err)
	}
	return parseKey(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

func parseKey(text []byte) (*Key, error) {
	block, _ := pem.Decode(text)
	if block == nil {
		return nil, errors.New("no key")
	}
	private, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	if err != nil {
		return nil, fmt.Errorf("read a key: %w", err)
	}
	csr, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, private)
	if err != nil {
		return nil, fmt.Errorf("make a certificate request: %w", err)
	}
	return &Key{CSR: csr, pem: text}, nil
}
