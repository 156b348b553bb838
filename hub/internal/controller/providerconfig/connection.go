package providerconfig

import (
	"context"
	"fmt"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/axle-hub/axle/internal/converge/clusterinfo"
)

// A connection is one set of credentials for one spoke. All its clients share a transport, which
// ends with it.
type connection struct {
	// cluster is not started: its engine keeps informers of its own, which can be stopped one by one.
	cluster cluster.Cluster
	tracker *clusterinfo.Tracker
	digest  digest
	ctx     context.Context
	close   context.CancelFunc
}

// newConnection makes no request. recorded is the cluster that the ProviderConfig remembers.
func newConnection(ctx context.Context, cfg *rest.Config, d digest, recorded string) (*connection, error) {
	tracker, err := clusterinfo.Track(cfg, recorded)
	if err != nil {
		return nil, err
	}
	c := &connection{digest: d, tracker: tracker}
	if c.cluster, err = cluster.New(tracker.Config()); err != nil {
		return nil, fmt.Errorf("make a client: %w", err)
	}
	c.ctx, c.close = context.WithCancel(ctx)
	context.AfterFunc(c.ctx, tracker.Close)
	return c, nil
}
