package sealedsecret

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/internal/trust/sealing"
)

var errNoKey = errors.New("there is no sealing key yet")

// keyring follows the key Secrets in the cache, and parses them again only when they change.
type keyring struct {
	cache     client.Reader
	namespace string
	log       logr.Logger

	mu      sync.Mutex
	version string
	keys    sealing.Keys
}

// load returns the active keys, and a version that changes whenever they do.
func (k *keyring) load(ctx context.Context) (sealing.Keys, string, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	secrets, err := sealing.KeySecrets(ctx, k.cache, k.namespace)
	if err != nil {
		return nil, "", err
	}
	versions := make([]string, len(secrets))
	for i := range secrets {
		versions[i] = secrets[i].ResourceVersion
	}
	slices.Sort(versions)
	if version := strings.Join(versions, ","); version != k.version {
		k.version = version
		k.keys = sealing.KeysOf(secrets, func(err error) { k.log.Error(err, "Ignoring a sealing key") })
		expiryGauge.Set(0)
		if current, ok := k.keys.Current(); ok {
			expiryGauge.Set(float64(current.Certificate.NotAfter.Unix()))
		}
	}
	return k.keys, k.version, nil
}

func (k *keyring) current(ctx context.Context) (sealing.Key, error) {
	keys, _, err := k.load(ctx)
	if err != nil {
		return sealing.Key{}, err
	}
	if key, ok := keys.Current(); ok {
		return key, nil
	}
	return sealing.Key{}, errNoKey
}

// isKey is true of retired keys too, so that retiring one is noticed.
func (k *keyring) isKey(secret client.Object) bool {
	_, labelled := secret.GetLabels()[sealing.KeyLabel]
	return labelled && secret.GetNamespace() == k.namespace
}

func (k *keyring) ready(r *http.Request) error {
	_, err := k.current(r.Context())
	return err
}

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
