package spoke

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
)

// A connection is one set of credentials for one spoke. All its clients share a transport, which
// ends with it.
type connection struct {
	// cluster is not started: its engine keeps informers of its own, which can be stopped one by one.
	cluster cluster.Cluster
	digest  digest
	ctx     context.Context
	close   context.CancelFunc
}

// newConnection makes no request.
func newConnection(ctx context.Context, cfg *rest.Config, d digest) (*connection, error) {
	server, _, err := rest.DefaultServerUrlFor(cfg)
	if err != nil {
		return nil, err
	}
	dialer := connrotation.NewDialer((&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext)
	cfg.Dial = dialer.DialContext
	if cfg.Proxy == nil {
		// The default, but naming it keeps the transport out of client-go's process-wide cache.
		cfg.Proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
	}
	transport, err := rest.TransportFor(cfg)
	if err != nil {
		return nil, fmt.Errorf("use the credentials: %w", err)
	}
	c := &connection{digest: d}
	c.cluster, err = cluster.New(&rest.Config{Host: server.String(), Transport: transport, UserAgent: cfg.UserAgent, QPS: -1})
	if err != nil {
		return nil, fmt.Errorf("make a client: %w", err)
	}
	c.ctx, c.close = context.WithCancel(ctx)
	context.AfterFunc(c.ctx, dialer.CloseAll)
	return c, nil
}
