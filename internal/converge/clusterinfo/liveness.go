package clusterinfo

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// timeouts say when a cluster counts as unreachable.
//
// A frozen API server, or a link that drops packets, closes no connection, and its watches look like
// those of a cluster in which nothing changes. HTTP/2 pings tell the two apart, and are no requests.
type timeouts struct {
	// ping is how long a connection may be quiet before it is pinged, and silence how long all may be
	// before the cluster is asked on a new one.
	ping, silence time.Duration
	// check is how long the answer may take.
	check time.Duration
}

var defaultTimeouts = timeouts{ping: 5 * time.Second, silence: 10 * time.Second, check: probeTimeout}

// enablePings sets the pings of the transport under rt, which client-go would send only after 30 seconds.
func (limits timeouts) enablePings(rt http.RoundTripper) http.RoundTripper {
	for inner := rt; ; {
		switch t := inner.(type) {
		case *http.Transport:
			// The connection outlasts the check, whose result would be lost if the watches ended first.
			t.HTTP2 = &http.HTTP2Config{SendPingTimeout: limits.ping, PingTimeout: limits.silence + limits.check}
			return rt
		case utilnet.RoundTripperWrapper:
			inner = t.WrappedRoundTripper()
		default:
			return rt
		}
	}
}

// activity notes when anything last arrived on a set of connections.
type activity struct {
	open atomic.Int64
	last atomic.Pointer[time.Time]
}

func (a *activity) record() { a.last.Store(new(time.Now())) }

// quiet returns for how long the open connections have been silent.
func (a *activity) quiet() time.Duration {
	if a.open.Load() == 0 {
		return 0
	}
	return time.Since(*a.last.Load())
}

func (a *activity) monitor(conn net.Conn) net.Conn {
	a.record()
	a.open.Add(1)
	return &monitoredConn{Conn: conn, activity: a, closed: sync.OnceFunc(func() { a.open.Add(-1) })}
}

type monitoredConn struct {
	net.Conn
	activity *activity
	closed   func()
}

func (c *monitoredConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.activity.record()
	}
	return n, err
}

func (c *monitoredConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

// runUntilSilent runs do, and ends its context if the cluster falls silent. It then returns the check's failure.
func (t *Tracker) runUntilSilent(ctx context.Context, do func(context.Context)) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	go func() { end(t.awaitSilence(ctx)) }()
	do(ctx)
	return context.Cause(ctx)
}

// awaitSilence returns once the cluster has fallen silent and fails a check too, or ctx has ended.
// HTTP/1.1 has no pings, so there each quiet spell costs a check.
func (t *Tracker) awaitSilence(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(t.timeouts.silence - t.activity.quiet()):
		}
		if t.activity.quiet() < t.timeouts.silence {
			continue
		}
		before := t.activity.last.Load()
		if failure, failed := errors.AsType[*checkError](t.Check(ctx)); failed && t.activity.last.Load() == before {
			return failure
		}
		t.activity.record()
	}
}
