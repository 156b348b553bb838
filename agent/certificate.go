package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/axle-hub/axle/agent/internal/identity"
	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
	"github.com/axle-hub/axle/internal/content/text"
)

// errNoToken means that trying the same token file again cannot help.
var errNoToken = errors.New("joining takes a fresh token from `axle spoke token`")

// join trades the token for a new identity, unless the agent has joined with it or the hub has refused it.
func (a *Agent) join(ctx context.Context) error {
	token, err := readToken(a.config.TokenFile)
	if err != nil {
		return fmt.Errorf("%w: %w", errNoToken, err)
	}
	if id := a.identity.Load(); token.Hash() == a.refusedToken || id != nil && token.Hash() == id.TokenHash {
		return errNoToken
	}
	key, err := a.identities.JoinKey(ctx)
	if err != nil {
		return fmt.Errorf("store a key to join with: %w", err)
	}

	var issued *agentv1.Certificate
	err = a.call(token.CA, nil, func(gateway agentv1.GatewayClient) (err error) {
		ctx, cancel := context.WithTimeout(ctx, openTimeout)
		defer cancel()
		issued, err = gateway.Join(ctx, &agentv1.JoinRequest{Token: token.Text(), Csr: key.CSR})
		return err
	})
	if status.Code(err) == codes.Unauthenticated {
		a.refusedToken = token.Hash()
		return fmt.Errorf("the hub refused the token: %s; %w", status.Convert(err).Message(), errNoToken)
	}
	if err != nil {
		return fmt.Errorf("join: %w", err)
	}

	id, err := a.identities.Save(ctx, token.Spoke, token.Hash(), key, issued)
	if err != nil {
		return fmt.Errorf("store the certificate: %w", err)
	}
	a.setIdentity(id)
	a.config.Log.Info("Joined the hub", "spoke", id.Spoke, "expires", id.Expires())
	return nil
}

func readToken(path string) (agentv1.Token, error) {
	if path == "" {
		return agentv1.Token{}, errors.New("--token-file is not set")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return agentv1.Token{}, err
	}
	data, _ = text.Decode(data) // What is not text is not a token either, and ParseToken says so.
	token, err := agentv1.ParseToken(strings.Trim(string(data), " \t\r\n"))
	if err != nil {
		return agentv1.Token{}, fmt.Errorf("%s: %w", path, err)
	}
	return token, nil
}

const maxRenewalRetry = time.Minute

// keepRenewed replaces key and certificate half-way through each certificate's life.
func (s *stream) keepRenewed(ctx context.Context) {
	for atLeast := time.Duration(0); ; {
		id := s.agent.identity.Load()
		if !sleep(ctx, max(atLeast, time.Until(id.Expires())-id.Lifetime()/2)) {
			return
		}
		if err := s.renew(ctx, id); err != nil && ctx.Err() == nil {
			s.agent.metrics.renewalFailures.Inc()
			s.agent.config.Log.Error(err, "Cannot renew the certificate", "expires", id.Expires())
		}
		atLeast = min(id.Lifetime()/10, maxRenewalRetry)
	}
}

func (s *stream) renew(ctx context.Context, id *identity.Identity) error {
	key, err := identity.NewKey()
	if err != nil {
		return err
	}
	select {
	case <-s.certificates: // a late answer to an earlier request
	default:
	}
	select {
	case s.requests <- &agentv1.Renew{Csr: key.CSR}:
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case issued := <-s.certificates:
		if id, err = s.agent.identities.Save(ctx, id.Spoke, id.TokenHash, key, issued); err != nil {
			return err
		}
	case <-time.After(s.timeout):
		return errSilent
	case <-ctx.Done():
		return ctx.Err()
	}
	s.agent.setIdentity(id)
	s.agent.config.Log.Info("Renewed the certificate", "expires", id.Expires())
	return nil
}
