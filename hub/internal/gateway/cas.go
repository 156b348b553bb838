package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/axle-hub/axle/internal/trust/authority"
)

var errNoCA = errors.New("the hub has no agent CA yet")

// watchCAs keeps every replica's CAs as the Secrets have them.
func (g *gateway) watchCAs() error {
	all := []reconcile.Request{{}}
	atStartAndOnElection := func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		queue.Add(all[0])
		go func() {
			select {
			case <-g.host.Manager.Elected():
				queue.Add(all[0])
			case <-ctx.Done():
			}
		}()
		return nil
	}
	return builder.ControllerManagedBy(g.host.Manager).Named("agent-ca").
		WithOptions(controller.Options{NeedLeaderElection: ptr.To(false)}).
		WatchesRawSource(source.Func(atStartAndOnElection)).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, secret client.Object) []reconcile.Request {
			if g.owns(secret, authority.Label) {
				return all
			}
			return nil
		})).
		Complete(reconcile.Func(g.reconcileCAs))
}

func (g *gateway) reconcileCAs(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	cas, err := authority.Load(ctx, g.host.Client, g.host.Namespace)
	if err != nil {
		return reconcile.Result{}, err
	}
	g.cas.Store(&cas)
	g.audit.all()
	if len(cas) > 0 {
		caExpiry.WithLabelValues().Set(float64(cas[0].Certificate.NotAfter.Unix()))
	}
	if needsCA(cas) && g.leads() {
		if err := g.createCA(ctx); err != nil {
			return reconcile.Result{}, err
		}
	}
	return reconcile.Result{RequeueAfter: 24 * time.Hour}, nil
}

func (g *gateway) createCA(ctx context.Context) error {
	// The cache may not show the one that was made a moment ago.
	if cas, err := authority.Load(ctx, g.host.Reader, g.host.Namespace); err != nil || !needsCA(cas) {
		return err
	}
	secret, err := authority.NewSecret(g.host.Namespace, time.Now())
	if err != nil {
		return err
	}
	if err := g.host.Client.Create(ctx, secret); err != nil {
		return fmt.Errorf("store a new agent CA: %w", err)
	}
	g.log.Info("Made an agent CA", "secret", secret.Name)
	return nil
}

func needsCA(cas authority.Set) bool { return len(cas) == 0 || cas[0].Retiring(time.Now()) }

func (g *gateway) hasCA(*http.Request) error {
	if len(g.authorities()) == 0 {
		return errNoCA
	}
	return nil
}

func (g *gateway) owns(secret client.Object, label string) bool {
	_, labelled := secret.GetLabels()[label]
	return labelled && secret.GetNamespace() == g.host.Namespace
}
