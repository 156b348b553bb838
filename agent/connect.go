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
	minPause = 200 * time.Millisecond
	// maxPause is for a hub that is away or refuses, and briefPause for one that says "not now".
	maxPause   = 8 * time.Second
	briefPause = time.Second
	// A stream that lasts this long starts the pauses afresh.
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
	defer a.heard()
	var pause backoff
	var said string
	for {
		began := time.Now()
		err := a.connect(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if time.Since(began) > steadyAfter {
			pause, said = backoff{}, ""
		}
		code := status.Code(err)
		if code == codes.PermissionDenied {
			a.keeper.Release()
		}
		if code != codes.Aborted { // a standby's word says nothing of the mode
			a.heard()
		}

		if refused(err) {
			switch joinErr := a.join(ctx); {
			case joinErr == nil:
				pause, said = backoff{}, ""
				continue
			case errors.Is(joinErr, errNoToken) && a.identity.Load() == nil:
				return fmt.Errorf("join the hub at %s: %w", a.config.Hub, joinErr)
			default:
				err = fmt.Errorf("%w; %w", err, joinErr)
			}
		}
		if err.Error() != said {
			said = err.Error()
			a.config.Log.Info("Not connected to the hub; retrying", "hub", a.config.Hub, "reason", said)
		}
		limit := maxPause
		if code == codes.Aborted || code == codes.NotFound {
			limit = briefPause
		}
		if !pause.wait(ctx, limit) {
			return nil
		}
	}
}

// refused reports whether another identity might fare better.
func refused(err error) bool {
	switch status.Code(err) {
	case codes.Unauthenticated, codes.PermissionDenied, codes.NotFound:
		return true
	default:
		return errors.Is(err, errNotJoined) || errors.Is(err, errExpired) || errors.Is(err, agentv1.ErrUntrusted)
	}
}

// call runs use on a connection of its own, so that each attempt may reach another replica.
func (a *Agent) call(ca agentv1.Pin, own []tls.Certificate, use func(agentv1.GatewayClient) error) error {
	var distrust atomic.Pointer[error] // gRPC would pass on only its text
	conn, err := grpc.NewClient("passthrough:///"+a.config.Hub,
		grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{
			MinVersion:         tls.VersionTLS13,
			Certificates:       own,
			NextProtos:         []string{"h2", ca.ALPN()},
			InsecureSkipVerify: true, // the pinned CA is checked instead of the address
			VerifyConnection: func(state tls.ConnectionState) error {
				err := ca.VerifyGateway(state.PeerCertificates)
				if err != nil {
					distrust.Store(&err)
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
	if cause := distrust.Load(); cause != nil && err != nil {
		return *cause
	}
	return err
}

// backoff pauses ever longer, by a random share, so that a fleet does not come back in step.
type backoff struct{ next time.Duration }

// wait returns false if ctx ended first.
func (b *backoff) wait(ctx context.Context, limit time.Duration) bool {
	b.next = min(max(2*b.next, minPause), limit)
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
