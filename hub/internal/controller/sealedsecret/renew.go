package sealedsecret

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/internal/trust/sealing"
)

// expiryMargin is how long before its certificate ends a key is renewed, whatever the period:
// kubeseal refuses an expired certificate.
const expiryMargin = 30 * 24 * time.Hour

// renewer makes the first key, and a new one on schedule. It never removes one.
type renewer struct {
	host   *host.Host
	ring   *keyring
	period time.Duration
}

func setupRenewer(h *host.Host, ring *keyring, period time.Duration) error {
	keys := ctrl.Request{NamespacedName: client.ObjectKey{Name: h.Namespace}}
	return ctrl.NewControllerManagedBy(h.Manager).Named("sealing-key").
		WatchesRawSource(source.Func(func(_ context.Context, q workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
			q.Add(keys)
			return nil
		})).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, secret client.Object) []ctrl.Request {
			if ring.isKey(secret) {
				return []ctrl.Request{keys}
			}
			return nil
		})).
		Complete(&renewer{host: h, ring: ring, period: period})
}

func (r *renewer) Reconcile(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	keys, _, err := r.ring.load(ctx)
	if err == nil && untilRenewal(keys, r.period, time.Now()) <= 0 {
		// The cache may not yet hold a key that was just made.
		keys, err = sealing.LoadKeys(ctx, r.host.Reader, r.host.Namespace, func(error) {})
	}
	if err != nil {
		return ctrl.Result{}, err
	}
	if wait := untilRenewal(keys, r.period, time.Now()); wait > 0 {
		return ctrl.Result{RequeueAfter: wait}, nil
	}

	key, err := sealing.NewKey()
	if err != nil {
		return ctrl.Result{}, err
	}
	secret := key.Secret(r.host.Namespace)
	if err := r.host.Client.Create(ctx, secret); err != nil {
		return ctrl.Result{}, fmt.Errorf("store a new sealing key: %w", err)
	}
	r.ring.log.Info("Made a sealing key. Back it up with \"axle keys export\"", "secret", secret.Name, "fingerprint", key.Fingerprint)
	return ctrl.Result{}, nil
}

// untilRenewal is how long the current key has left; zero or less if a new one is due.
func untilRenewal(keys sealing.Keys, period time.Duration, now time.Time) time.Duration {
	current, ok := keys.Current()
	if !ok {
		return 0
	}
	created := current.Certificate.NotBefore
	left := current.Certificate.NotAfter.Add(-expiryMargin).Sub(now)
	if period > 0 {
		left = min(left, created.Add(period).Sub(now))
	}
	// The newest certificate is the current one, so a successor must be dated later than this key.
	return max(left, created.Add(minRenewPeriod).Sub(now))
}
