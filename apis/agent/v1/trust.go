package agentv1

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
)

// ServerName is the name in the gateway's certificate. It is no address: an agent knows its hub by
// the CA, wherever it dialled.
const ServerName = "gateway.axle.invalid"

// ErrUntrusted means that the server is not a gateway of the pinned CA.
var ErrUntrusted = errors.New("the server has no certificate from the CA that this agent trusts")

// Pin identifies a CA by the SHA-256 of its public key.
type Pin [sha256.Size]byte

// PinOf returns the pin of a CA.
func PinOf(ca *x509.Certificate) Pin { return sha256.Sum256(ca.RawSubjectPublicKeyInfo) }

func (p Pin) String() string { return hex.EncodeToString(p[:]) }

// ALPN is the protocol name that an agent offers beside h2, so that a hub with several CAs shows a
// certificate from the right one. That leaves the server name free for proxies that route by it.
func (p Pin) ALPN() string { return "axle-ca/" + p.String() }

// VerifyGateway checks that a server's chain is a gateway's certificate from the pinned CA. An
// agent's certificate has neither the name nor the usage to pass.
func (p Pin) VerifyGateway(chain []*x509.Certificate) error {
	i := slices.IndexFunc(chain, func(c *x509.Certificate) bool { return PinOf(c) == p })
	if i < 1 {
		return ErrUntrusted
	}
	roots := x509.NewCertPool()
	roots.AddCert(chain[i])
	_, err := chain[0].Verify(x509.VerifyOptions{
		Roots:     roots,
		DNSName:   ServerName,
		KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUntrusted, err)
	}
	return nil
}
