// Package clusterinfo follows a cluster's identity, version, free capacity and reachability.
// Start with Tracker.
package clusterinfo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

const (
	probeTimeout = 10 * time.Second
	firstRetry   = 250 * time.Millisecond
	maxRetry     = 5 * time.Second
	// capacityInterval bounds how often pods that come and go change what is reported.
	capacityInterval = 30 * time.Second
)

// Info describes a cluster.
type Info struct {
	Version string
	// Capacity is what the schedulable nodes have free. It is nil if nodes or pods may not be listed.
	Capacity corev1.ResourceList
	// Unreachable is why the API server does not answer. If it is set, nothing else is.
	Unreachable string
}

// Probe returns the cluster's version, if it answers and accepts the credentials.
func Probe(ctx context.Context, cfg *rest.Config) (string, error) {
	client, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(cfg))
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	// Anyone may read /version, but only a known user /api.
	ask := func() error { return client.Get().AbsPath("/api").MaxRetries(0).Do(ctx).Error() }
	if err = ask(); errors.Is(err, errReplaced) {
		err = ask() // A probe is not about a particular cluster.
	}
	if check, failed := errors.AsType[*checkError](err); failed {
		return "", check
	} else if apierrors.IsUnauthorized(err) {
		return "", credentialsRefused(err)
	} else if err != nil {
		return "", withoutLocalPort(err)
	}
	body, err := client.Get().AbsPath("/version").MaxRetries(0).DoRaw(ctx)
	if err != nil {
		return "", withoutLocalPort(err)
	}
	var v version.Info
	if err := json.Unmarshal(body, &v); err != nil {
		return "", fmt.Errorf("read the server's version: %w", err)
	}
	return v.GitVersion, nil
}

func credentialsRefused(err error) error {
	return fmt.Errorf("the API server refuses the credentials: %w", err)
}

// withoutLocalPort leaves the local port out of an error, so that one fault always reads the same.
func withoutLocalPort(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Source != nil {
		return fmt.Errorf("%s %s: %w", op.Op, op.Addr, op.Err)
	}
	return err
}

// Follow calls changed with what it finds, and again on each change, until ctx ends. While the
// cluster answers it makes no request but its watches.
func (t *Tracker) Follow(ctx context.Context, changed func(Info)) error {
	cfg := t.Config()
	client, err := dynamic.NewForConfig(cfg)
	if err != nil {
		return err
	}
	var last *Info
	report := func(info Info) {
		if ctx.Err() == nil && (last == nil || !equality.Semantic.DeepEqual(*last, info)) {
			last = &info
			changed(info)
		}
	}
	for delay := firstRetry; ctx.Err() == nil; delay = min(2*delay, maxRetry) {
		started := time.Now()
		v, err := Probe(ctx, cfg)
		if err == nil {
			err = t.runUntilSilent(ctx, func(ctx context.Context) {
				followCapacity(ctx, client, func(free corev1.ResourceList) { report(Info{Version: v, Capacity: free}) })
			})
		}
		if err != nil {
			report(Info{Unreachable: err.Error()})
		}
		if time.Since(started) > capacityInterval {
			delay = firstRetry
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait.Jitter(delay, 0.2)):
		}
	}
	return nil
}
