package gateway

import (
	"context"
	"crypto/ecdsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
	"github.com/axle-hub/axle/internal/trust/authority"
	"github.com/axle-hub/axle/internal/trust/enrolment"
)

// The allowance for joins with a token that the cache does not show to be good. Good tokens do not
// count, so neither a large fleet nor a flood from behind the same load balancer holds them up.
const (
	doubtfulJoinsPerSecond = 2
	doubtfulJoinBurst      = 20
)

// Join trades a token for a certificate.
func (g *gateway) Join(ctx context.Context, request *agentv1.JoinRequest) (*agentv1.Certificate, error) {
	token, tokenErr := agentv1.ParseToken(request.GetToken())
	key, keyErr := authority.PublicKey(request.GetCsr())
	err := errors.Join(tokenErr, keyErr)
	if (err != nil || !g.promising(ctx, token, key)) && !g.doubtfulJoins.Allow() {
		joins.WithLabelValues(resultLimited).Inc()
		return nil, status.Error(codes.ResourceExhausted, "too many failed joins; try again shortly")
	}
	if err != nil {
		joins.WithLabelValues(resultRefused).Inc()
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}

	from, _ := peer.FromContext(ctx)
	log := g.log.WithValues("spoke", token.Spoke, "address", from.Addr.String())
	issued, err := g.redeem(ctx, token, key)
	switch {
	case errors.Is(err, enrolment.ErrUnknownToken), errors.Is(err, enrolment.ErrUsedToken), errors.Is(err, enrolment.ErrExpiredToken):
		joins.WithLabelValues(resultRefused).Inc()
		log.Info("Refused a join", "reason", err.Error())
		return nil, status.Error(codes.Unauthenticated, err.Error())
	case err != nil:
		joins.WithLabelValues(resultFailed).Inc()
		log.Error(err, "Cannot complete a join")
		return nil, errTryLater
	}
	joins.WithLabelValues(resultAccepted).Inc()
	log.Info("An agent joined")
	return issued, nil
}

// promising tries the token on the cache's copy of its record.
func (g *gateway) promising(ctx context.Context, token agentv1.Token, key *ecdsa.PublicKey) bool {
	record, err := g.cached.Get(ctx, token.Spoke)
	return err == nil && record.Redeem(token.Hash(), keyHash(key), time.Now()) == nil
}

func (g *gateway) redeem(ctx context.Context, token agentv1.Token, key *ecdsa.PublicKey) (issued *agentv1.Certificate, err error) {
	ca := g.authorities().Find(token.CA)
	if ca == nil {
		return nil, enrolment.ErrUnknownToken
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err = g.live.Change(ctx, token.Spoke, func(r *enrolment.Record) error {
		uid, err := providerConfigUID(ctx, g.live.Reader, token.Spoke)
		if err != nil {
			return err
		}
		r.Follow(uid) // or the repeat of a join would outlive its spoke
		if err := r.Redeem(token.Hash(), keyHash(key), time.Now()); err != nil {
			return err
		}
		r.Follow(uid)
		issued, err = g.issue(ca, r, key)
		return err
	})
	return issued, err
}

// renew issues the next certificate of an agent whose enrolment stands.
func (g *gateway) renew(ctx context.Context, who caller, csr []byte) (issued *agentv1.Certificate, err error) {
	key, err := authority.PublicKey(csr)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	ca := g.authorities().Successor(who.ca, time.Now())
	if ca == nil {
		return nil, errCAGone
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err = g.live.Change(ctx, who.Spoke, func(r *enrolment.Record) (err error) {
		if err = r.Admit(who.Enrolment); err == nil {
			issued, err = g.issue(ca, r, key)
		}
		return err
	})
	return issued, g.verdict(who, err)
}

func (g *gateway) issue(ca *authority.CA, r *enrolment.Record, key *ecdsa.PublicKey) (*agentv1.Certificate, error) {
	lifetime := g.options.CertificateLifetime
	cert, err := ca.Issue(authority.Agent{Spoke: r.Spoke, Enrolment: r.Agent.ID}, key, time.Now(), lifetime)
	if err != nil {
		return nil, err
	}
	// An agent that renews without pause causes no write for it.
	if cert.NotAfter.Sub(r.Agent.Expires).Abs() > lifetime/10 {
		r.Agent.Expires = cert.NotAfter
	}
	return &agentv1.Certificate{Certificate: cert.Raw, Ca: ca.Certificate.Raw}, nil
}

func keyHash(key *ecdsa.PublicKey) string {
	der, _ := x509.MarshalPKIXPublicKey(key) // it was parsed from this form
	sum := sha256.Sum256(der)
	return hex.EncodeToString(sum[:])
}
