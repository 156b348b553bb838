package sandbox

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
)

// etcd stores every cluster of a sandbox, each under a prefix. It has no authentication, so it
// listens only on a socket in a private directory.
type etcd struct {
	server *embed.Etcd
	dir    string
	url    string
}

func startEtcd(ctx context.Context) (*etcd, error) {
	// Not under the sandbox's own directory: a socket's path is limited to about 100 bytes.
	dir, err := os.MkdirTemp("", "axle-etcd-")
	if err != nil {
		return nil, err
	}
	socket := url.URL{Scheme: "unix", Path: filepath.Join(dir, "socket")}

	cfg := embed.NewConfig()
	cfg.Dir = filepath.Join(dir, "data")
	cfg.ListenClientUrls, cfg.ListenPeerUrls = []url.URL{socket}, nil
	cfg.EnableGRPCGateway = false
	cfg.UnsafeNoFsync = true
	cfg.WatchProgressNotifyInterval = 5 * time.Second
	cfg.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())

	server, err := embed.StartEtcd(cfg)
	if err != nil {
		_ = os.RemoveAll(dir)
		return nil, fmt.Errorf("start etcd: %w", err)
	}
	e := &etcd{server: server, dir: dir, url: socket.String()}
	select {
	case <-server.Server.ReadyNotify():
		return e, nil
	case err = <-server.Err():
	case <-ctx.Done():
		err = ctx.Err()
	}
	e.close()
	return nil, fmt.Errorf("start etcd: %w", err)
}

func (e *etcd) deleteUnder(ctx context.Context, prefix string) error {
	prefix += "/"
	_, err := e.server.Server.DeleteRange(ctx, &etcdserverpb.DeleteRangeRequest{
		Key: []byte(prefix), RangeEnd: []byte(clientv3.GetPrefixRangeEnd(prefix)),
	})
	return err
}

func (e *etcd) close() {
	e.server.Close()
	_ = os.RemoveAll(e.dir)
}
