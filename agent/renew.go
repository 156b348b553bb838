package agent

import (
	"context"
	"time"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"

	"github.com/axle-hub/axle/agent/internal/identity"
)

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
