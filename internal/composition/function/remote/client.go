// Package remote is the gRPC client for composition functions that run outside the hub. Start at
// Client.RunFunction.
package remote

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync"
	"time"

	fnv1 "github.com/crossplane/function-sdk-go/proto/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/axle-hub/axle/internal/composition/internal/value"
	"github.com/axle-hub/axle/internal/trust/redact"
)

const (
	// DefaultTimeout bounds one call to a function. It is what Crossplane gives a whole reconcile.
	DefaultTimeout = 2 * time.Minute
	// connectTimeout keeps an address that never answers from holding a caller for as long as a slow function may.
	connectTimeout = 10 * time.Second
)

// Functions built before the protocol reached v1 serve the same messages under this name.
const betaMethod = "/apiextensions.fn.proto.v1beta1.FunctionRunnerService/RunFunction"

// An Endpoint is where a function listens.
type Endpoint struct {
	// Target is a gRPC target, such as dns:///name.namespace:9443 or 127.0.0.1:9443.
	Target string
	// TLS holds the client's certificate and the CA to trust. It is required unless Insecure is set.
	TLS *tls.Config
	// Insecure turns TLS off.
	Insecure bool
	// Version changes whenever TLS does. A connection is reused while Target, Insecure and Version stay the same.
	Version string
}

// A Resolver finds a function's endpoint. For a name that it does not know it returns an error that
// wraps render.ErrUnknownFunction. It is called for every request.
type Resolver func(ctx context.Context, name string) (Endpoint, error)

// A Client keeps one connection to each function. It implements render.Functions.
type Client struct {
	resolve Resolver
	timeout time.Duration

	mu          sync.Mutex
	connections map[string]connection
}

type connection struct {
	*grpc.ClientConn
	to Endpoint // without TLS, so that it can be compared
}

// NewClient returns a client whose calls each end after timeout.
func NewClient(resolve Resolver, timeout time.Duration) *Client {
	return &Client{resolve: resolve, timeout: timeout, connections: map[string]connection{}}
}

// RunFunction calls the named function once.
func (c *Client) RunFunction(ctx context.Context, name string, req *fnv1.RunFunctionRequest) (*fnv1.RunFunctionResponse, error) {
	endpoint, err := c.resolve(ctx, name)
	if err != nil {
		c.Forget(name)
		return nil, err
	}
	conn, err := c.connect(name, endpoint)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", endpoint.Target, err)
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	rsp := &fnv1.RunFunctionResponse{}
	err = conn.Invoke(ctx, fnv1.FunctionRunnerService_RunFunction_FullMethodName, req, rsp)
	if status.Code(err) == codes.Unimplemented {
		err = conn.Invoke(ctx, betaMethod, req, rsp)
	}
	// The function chooses the error's message, so only the code is safe to show for a render with secrets.
	code := status.Code(err)
	if err != nil {
		err = redact.Summarize(err, "code "+code.String())
	}
	switch code {
	case codes.OK:
		return rsp, nil
	case codes.DeadlineExceeded:
		return nil, fmt.Errorf("no answer from %s within %s: %w", endpoint.Target, c.timeout, context.DeadlineExceeded)
	case codes.Unavailable:
		return nil, fmt.Errorf("cannot reach %s: %w", endpoint.Target, err)
	default:
		return nil, fmt.Errorf("call %s: %w", endpoint.Target, err)
	}
}

func (c *Client) connect(name string, endpoint Endpoint) (*grpc.ClientConn, error) {
	to := endpoint
	to.TLS = nil
	c.mu.Lock()
	defer c.mu.Unlock()
	old, ok := c.connections[name]
	if ok && old.to == to {
		return old.ClientConn, nil
	}
	transport := insecure.NewCredentials()
	if !endpoint.Insecure {
		if endpoint.TLS == nil {
			return nil, errors.New("no TLS certificate")
		}
		transport = credentials.NewTLS(endpoint.TLS)
	}
	// gRPC's own back-off reaches two minutes, which a restarted function's claims would have to wait.
	redial := backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 3 * time.Second}
	conn, err := grpc.NewClient(endpoint.Target,
		grpc.WithTransportCredentials(transport),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: redial, MinConnectTimeout: connectTimeout}),
		grpc.WithDefaultServiceConfig(`{"loadBalancingConfig":[{"round_robin":{}}]}`),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(2*value.MaxBytes)))
	if err != nil {
		return nil, err
	}
	if ok {
		_ = old.Close() // fails only if already closed
	}
	c.connections[name] = connection{conn, to}
	return conn, nil
}

// Forget closes the connection to a function that is gone.
func (c *Client) Forget(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if conn, ok := c.connections[name]; ok {
		_ = conn.Close() // fails only if already closed
		delete(c.connections, name)
	}
}

// Close closes every connection.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.connections {
		_ = conn.Close() // fails only if already closed
	}
	clear(c.connections)
}
