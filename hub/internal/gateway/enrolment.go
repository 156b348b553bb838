package gateway

import (
	"context"
	"crypto/ecdsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/internal/trust/authority"
	"github.com/axle-hub/axle/internal/trust/enrolment"
)

var (
	errCAGone   = status.Error(codes.Unauthenticated, "the certificate's CA has been removed from the hub")
	errTryLater = status.Error(codes.Unavailable, "the hub cannot use its own records at present; its log says why")
)

// enrolments decides which agent may speak for a spoke, and issues its certificates.
type enrolments struct {
	log                 logr.Logger
	cached, live        enrolment.Store
	cas                 *caController
	rechecks            *rechecks
	certificateLifetime time.Duration
}

func (e *enrolments) setup(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).Named("agent-enrolment").
		For(&spokev1.ProviderConfig{}).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []reconcile.Request {
			if secret, ok := o.(*corev1.Secret); ok && hasLabelIn(secret, e.cached.Namespace, enrolment.Label) {
				if record, err := enrolment.Parse(secret); err == nil {
					return []reconcile.Request{{NamespacedName: types.NamespacedName{Name: record.Spoke}}}
				}
			}
			return nil
		})).
		Complete(e)
}

// Reconcile revokes the agent of a spoke that has been removed, and has the spoke's streams authorized again.
func (e *enrolments) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	e.rechecks.request(request.Name)
	record, err := e.syncedRecord(ctx, request.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	if record.Agent == nil {
		agentExpiry.DeleteLabelValues(request.Name)
	} else {
		agentExpiry.WithLabelValues(request.Name).Set(float64(record.Agent.Expires.Unix()))
	}
	return reconcile.Result{}, nil
}

// syncedRecord returns a spoke's record, in sync with its ProviderConfig. It makes no request if the
// cache shows that they are.
func (e *enrolments) syncedRecord(ctx context.Context, spoke string) (*enrolment.Record, error) {
	record, err := e.cached.Get(ctx, spoke)
	if err != nil {
		return nil, err
	}
	uid, err := providerConfigUID(ctx, e.cached.Reader, spoke)
	if err != nil || record.InSync(uid) {
		return record, err
	}
	return e.syncLiveRecord(ctx, spoke)
}

func (e *enrolments) syncLiveRecord(ctx context.Context, spoke string) (*enrolment.Record, error) {
	return e.live.Update(ctx, spoke, func(r *enrolment.Record) error {
		uid, err := providerConfigUID(ctx, e.live.Reader, spoke)
		if err == nil {
			r.Sync(uid)
		}
		return err
	})
}

// providerConfigUID is empty for a spoke that does not exist.
func providerConfigUID(ctx context.Context, c client.Reader, spoke string) (types.UID, error) {
	var config spokev1.ProviderConfig
	if err := c.Get(ctx, client.ObjectKey{Name: spoke}, &config); client.IgnoreNotFound(err) != nil {
		return "", fmt.Errorf("get ProviderConfig %s: %w", spoke, err)
	}
	return config.UID, nil
}

// authorize returns the gRPC status that a caller is refused with, or nil.
func (e *enrolments) authorize(ctx context.Context, who caller) error {
	if e.cas.current().Find(who.ca) == nil {
		return errCAGone
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	record, err := e.syncedRecord(ctx, who.Spoke)
	if err == nil && errors.Is(record.Authorize(who.Enrolment), enrolment.ErrUnknownAgent) {
		record, err = e.syncLiveRecord(ctx, who.Spoke) // The cache may not show a join of a moment ago.
	}
	if err == nil {
		err = record.Authorize(who.Enrolment)
	}
	return statusOf(e.log, who.Spoke, err)
}

// statusOf turns an error about an enrolment into a gRPC status. The hub's own errors are logged, and not told to the agent.
func statusOf(log logr.Logger, spoke string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, enrolment.ErrRevoked):
		return status.Error(codes.PermissionDenied, err.Error())
	case errors.Is(err, enrolment.ErrUnknownAgent):
		return status.Error(codes.Unauthenticated, err.Error())
	case !errors.Is(err, context.Canceled):
		log.Error(err, "Cannot use an agent's enrolment", "spoke", spoke)
	}
	return errTryLater
}

// tokenLooksValid tries a token on the cache's copy of its record, and so makes no request.
func (e *enrolments) tokenLooksValid(ctx context.Context, token agentv1.Token, key *ecdsa.PublicKey) bool {
	record, err := e.cached.Get(ctx, token.Spoke)
	return err == nil && record.Redeem(token.Hash(), keyHash(key), time.Now()) == nil
}

// redeem spends a token, and issues the agent's first certificate.
func (e *enrolments) redeem(ctx context.Context, token agentv1.Token, key *ecdsa.PublicKey) (issued *agentv1.Certificate, err error) {
	ca := e.cas.current().Find(token.CA)
	if ca == nil {
		return nil, enrolment.ErrUnknownToken
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err = e.live.Update(ctx, token.Spoke, func(r *enrolment.Record) error {
		uid, err := providerConfigUID(ctx, e.live.Reader, token.Spoke)
		if err != nil {
			return err
		}
		r.Sync(uid) // First, or a repeated join would succeed after its spoke has been removed.
		if err := r.Redeem(token.Hash(), keyHash(key), time.Now()); err != nil {
			return err
		}
		r.Sync(uid)
		issued, err = issue(ca, r, key, time.Now(), e.certificateLifetime)
		return err
	})
	return issued, err
}

// renew issues the next certificate of an agent that has not been revoked. Its error is a gRPC status.
func (e *enrolments) renew(ctx context.Context, who caller, csr []byte) (issued *agentv1.Certificate, err error) {
	key, err := authority.PublicKey(csr)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	ca := e.cas.current().ForRenewal(who.ca, time.Now())
	if ca == nil {
		return nil, errCAGone
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err = e.live.Update(ctx, who.Spoke, func(r *enrolment.Record) (err error) {
		if err = r.Authorize(who.Enrolment); err == nil {
			issued, err = issue(ca, r, key, time.Now(), e.certificateLifetime)
		}
		return err
	})
	return issued, statusOf(e.log, who.Spoke, err)
}

// issue signs a certificate for a record's agent, and notes its expiry in the record.
func issue(ca *authority.CA, r *enrolment.Record, key *ecdsa.PublicKey, now time.Time, lifetime time.Duration) (*agentv1.Certificate, error) {
	cert, err := ca.Issue(authority.Agent{Spoke: r.Spoke, Enrolment: r.Agent.ID}, key, now, lifetime)
	if err != nil {
		return nil, err
	}
	// A small difference is not noted, so that an agent which renews without pause causes no writes.
	if cert.NotAfter.Sub(r.Agent.Expires).Abs() > lifetime/10 {
		r.Agent.Expires = cert.NotAfter
	}
	return &agentv1.Certificate{Certificate: cert.Raw, Ca: ca.Certificate.Raw}, nil
}

func keyHash(key *ecdsa.PublicKey) string {
	der, _ := x509.MarshalPKIXPublicKey(key) // The key was parsed from this form.
	sum := sha256.Sum256(der)
	return hex.EncodeToString(sum[:])
}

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
