package gateway

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
	"github.com/axle-hub/axle/internal/trust/authority"
	"github.com/axle-hub/axle/internal/trust/enrolment"
)

// The rate of joins whose token the cache does not show to be good. Good tokens do not count against it,
// so neither a large fleet nor a flood from behind the same load balancer holds them up.
const (
	unverifiedJoinsPerSecond = 2
	unverifiedJoinBurst      = 20
)

// Join trades a token for a certificate.
func (s *server) Join(ctx context.Context, request *agentv1.JoinRequest) (*agentv1.Certificate, error) {
	token, tokenErr := agentv1.ParseToken(request.GetToken())
	key, keyErr := authority.PublicKey(request.GetCsr())
	err := errors.Join(tokenErr, keyErr)
	if (err != nil || !s.enrolments.tokenLooksValid(ctx, token, key)) && !s.unverifiedJoins.Allow() {
		joins.WithLabelValues(resultLimited).Inc()
		return nil, status.Error(codes.ResourceExhausted, "too many failed joins; try again shortly")
	}
	if err != nil {
		joins.WithLabelValues(resultRefused).Inc()
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}

	from, _ := peer.FromContext(ctx)
	log := s.log.WithValues("spoke", token.Spoke, "address", from.Addr.String())
	issued, err := s.enrolments.redeem(ctx, token, key)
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
