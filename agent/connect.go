package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
)

const (
	minBackoff = 200 * time.Millisecond
	// maxBackoff is for a hub that is away or refuses, and briefBackoff for one that says "not now".
	maxBackoff   = 8 * time.Second
	briefBackoff = time.Second
	// A stream that lasts this long resets the back-off.
	steadyAfter = 5 * time.Second
	// openTimeout bounds a join, and the way to an open stream.
	openTimeout = 20 * time.Second
)

var (
	errNotJoined = errors.New("the agent has not joined a hub")
	errExpired   = errors.New("the agent's certificate has expired")
)

// stayConnected opens stream after stream until ctx ends.
func (a *Agent) stayConnected(ctx context.Context) error {
	defer a.hubAnswered()
	var pause backoff
	var logged string
	for {
		began := time.Now()
		err := a.connect(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if time.Since(began) > steadyAfter {
			pause, logged = backoff{}, ""
		}
		next := planReconnect(err)
		if next.release {
			a.desired.Release()
		}
		if !next.standby {
			a.hubAnswered()
		}

		if next.join {
			switch joinErr := a.join(ctx); {
			case joinErr == nil:
				pause, logged = backoff{}, ""
				continue
			case errors.Is(joinErr, errNoToken) && a.identity.Load() == nil:
				return fmt.Errorf("join the hub at %s: %w", a.config.Hub, joinErr)
			default:
				err = fmt.Errorf("%w; %w", err, joinErr)
			}
		}
		if err.Error() != logged {
			logged = err.Error()
			a.config.Log.Info("Not connected to the hub; retrying", "hub", a.config.Hub, "reason", logged)
		}
		if !pause.wait(ctx, next.maxBackoff) {
			return nil
		}
	}
}

// reconnectPlan is what to do between one stream and the next.
type reconnectPlan struct {
	// release drops the desired state, since the hub has revoked the agent.
	release bool
	// standby is true if a replica that does not lead has answered, which tells nothing of the spoke's mode.
	standby bool
	// join is true if another identity might fare better.
	join       bool
	maxBackoff time.Duration
}

// planReconnect decides by the error that ended a stream, or kept it from opening.
func planReconnect(err error) reconnectPlan {
	code := status.Code(err)
	plan := reconnectPlan{release: code == codes.PermissionDenied, standby: code == codes.Aborted, maxBackoff: maxBackoff}
	plan.join = code == codes.Unauthenticated || code == codes.PermissionDenied || code == codes.NotFound ||
		errors.Is(err, errNotJoined) || errors.Is(err, errExpired) || errors.Is(err, agentv1.ErrUntrusted)
	if code == codes.Aborted || code == codes.NotFound {
		plan.maxBackoff = briefBackoff
	}
	return plan
}

// call runs use on a connection of its own, so that each attempt may reach another replica.
func (a *Agent) call(ca agentv1.Pin, own []tls.Certificate, use func(agentv1.GatewayClient) error) error {
	var untrusted atomic.Pointer[error] // gRPC would pass on only its text
	conn, err := grpc.NewClient("passthrough:///"+a.config.Hub,
		grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{
			MinVersion:         tls.VersionTLS13,
			Certificates:       own,
			NextProtos:         []string{"h2", ca.ALPN()},
			InsecureSkipVerify: true, // the pinned CA is checked instead of the address
			VerifyConnection: func(state tls.ConnectionState) error {
				err := ca.VerifyGateway(state.PeerCertificates)
				if err != nil {
					untrusted.Store(&err)
				}
				return err
			},
		})),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(agentv1.MaxMessageBytes)),
	)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	err = use(agentv1.NewGatewayClient(conn))
	if cause := untrusted.Load(); cause != nil && err != nil {
		return *cause
	}
	return err
}

// backoff pauses ever longer, by a random share, so that a fleet does not come back in step.
type backoff struct{ next time.Duration }

// wait returns false if ctx ended first.
func (b *backoff) wait(ctx context.Context, limit time.Duration) bool {
	b.next = min(max(2*b.next, minBackoff), limit)
	return sleep(ctx, b.next/4+rand.N(b.next*3/4)) // jitter needs no secrecy
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
