// Package sandbox runs Kubernetes clusters on loopback, without containers: a real kube-apiserver
// and kube-controller-manager each, on one embedded etcd. Pods are only simulated.
package sandbox

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

const loopback = "127.0.0.1"

// A Sandbox is a set of clusters that end together.
type Sandbox struct {
	dir     string
	servers Servers
	etcd    *etcd
	egress  egress

	mu       sync.Mutex
	clusters map[string]*Cluster
}

// New starts an empty sandbox. Its clusters keep their keys, kubeconfigs and logs under dir, which
// belongs to the caller.
func New(ctx context.Context, dir string, servers Servers) (*Sandbox, error) {
	proxy, err := startEgress()
	if err != nil {
		return nil, err
	}
	store, err := startEtcd(ctx)
	if err != nil {
		proxy.close()
		return nil, err
	}
	// Starting up is mostly allocation: collecting less often saves processor time.
	servers.Env = slices.Concat([]string{"GOGC=200"}, servers.Env, os.Environ(), proxy.environment())
	return &Sandbox{dir: dir, servers: servers, etcd: store, egress: proxy, clusters: map[string]*Cluster{}}, nil
}

// Start starts clusters in parallel and returns them, ready, in the order of specs. After an error
// the sandbox must still be closed.
func (s *Sandbox) Start(ctx context.Context, specs ...Spec) ([]*Cluster, error) {
	clusters := make([]*Cluster, len(specs))
	group, ctx := errgroup.WithContext(ctx)
	for i, spec := range specs {
		group.Go(func() (err error) {
			if clusters[i], err = s.add(spec); err != nil {
				return fmt.Errorf("prepare cluster %s: %w", spec.Name, err)
			}
			return clusters[i].Start(ctx)
		})
	}
	return clusters, group.Wait()
}

func (s *Sandbox) add(spec Spec) (*Cluster, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clusters[spec.Name] != nil {
		return nil, fmt.Errorf("the name %q is taken", spec.Name)
	}
	c, err := newCluster(spec, filepath.Join(s.dir, spec.Name), s.servers, s.etcd)
	if err == nil {
		s.clusters[spec.Name] = c
	}
	return c, err
}

// Close ends every cluster and discards what they stored.
func (s *Sandbox) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	var stopping sync.WaitGroup
	for _, c := range s.clusters {
		stopping.Go(func() {
			c.Stop()
			c.releaseAddress()
		})
	}
	stopping.Wait()
	s.etcd.close()
	s.egress.close()
}
