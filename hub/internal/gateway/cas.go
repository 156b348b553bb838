package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/axle-hub/axle/internal/trust/authority"
)

var errNoCA = errors.New("the hub has no agent CA yet")

// A caController keeps every replica's CAs as the Secrets have them. On the leader it also makes a CA when one is needed.
type caController struct {
	log       logr.Logger
	client    client.Client
	live      client.Reader
	namespace string
	elected   <-chan struct{}
	rechecks  *rechecks

	loaded atomic.Pointer[authority.Set]
}

// current is empty until the CAs have been loaded.
func (c *caController) current() authority.Set { return *c.loaded.Load() }

func (c *caController) setup(mgr manager.Manager) error {
	c.loaded.Store(&authority.Set{})
	if err := mgr.AddReadyzCheck("agent-ca", c.checkReady); err != nil {
		return err
	}
	all := []reconcile.Request{{}}
	atStartAndOnElection := func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		queue.Add(all[0])
		go func() {
			select {
			case <-c.elected:
				queue.Add(all[0])
			case <-ctx.Done():
			}
		}()
		return nil
	}
	return builder.ControllerManagedBy(mgr).Named("agent-ca").
		WithOptions(controller.Options{NeedLeaderElection: new(false)}).
		WatchesRawSource(source.Func(atStartAndOnElection)).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, secret client.Object) []reconcile.Request {
			if hasLabelIn(secret, c.namespace, authority.Label) {
				return all
			}
			return nil
		})).
		Complete(c)
}

func (c *caController) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	cas, err := authority.Load(ctx, c.client, c.namespace)
	if err != nil {
		return reconcile.Result{}, err
	}
	c.loaded.Store(&cas)
	c.rechecks.request(everySpoke)
	if len(cas) > 0 {
		caExpiry.WithLabelValues().Set(float64(cas[0].Certificate.NotAfter.Unix()))
	}
	if needsCA(cas) && isLeader(c.elected) {
		if err := c.createCA(ctx); err != nil {
			return reconcile.Result{}, err
		}
	}
	return reconcile.Result{RequeueAfter: 24 * time.Hour}, nil // No watch tells that a CA has begun its last year.
}

func (c *caController) createCA(ctx context.Context) error {
	// The cache may not show the one that was made a moment ago.
	if cas, err := authority.Load(ctx, c.live, c.namespace); err != nil || !needsCA(cas) {
		return err
	}
	secret, err := authority.NewSecret(c.namespace, time.Now())
	if err != nil {
		return err
	}
	if err := c.client.Create(ctx, secret); err != nil {
		return fmt.Errorf("store a new agent CA: %w", err)
	}
	c.log.Info("Made an agent CA", "secret", secret.Name)
	return nil
}

func needsCA(cas authority.Set) bool { return len(cas) == 0 || cas[0].ExpiresSoon(time.Now()) }

func (c *caController) checkReady(*http.Request) error {
	if len(c.current()) == 0 {
		return errNoCA
	}
	return nil
}

func hasLabelIn(secret client.Object, namespace, label string) bool {
	_, labelled := secret.GetLabels()[label]
	return labelled && secret.GetNamespace() == namespace
}
