package sealedsecret

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/internal/trust/sealing"
)

// publisher keeps the current certificate in a ConfigMap, for those who may not read the keys.
type publisher struct {
	ring      *keyring
	published client.Reader
	writer    client.Writer
}

func setupPublisher(h *host.Host, ring *keyring) error {
	// The manager's cache would hold every ConfigMap of the cluster.
	one, err := cache.New(h.Manager.GetConfig(), cache.Options{
		HTTPClient: h.Manager.GetHTTPClient(), Scheme: h.Manager.GetScheme(), Mapper: h.Manager.GetRESTMapper(),
		DefaultNamespaces:    map[string]cache.Config{h.Namespace: {}},
		DefaultFieldSelector: fields.OneTermEqualSelector("metadata.name", sealing.CertificateConfigMap),
	})
	if err == nil {
		err = h.Manager.Add(one)
	}
	if err != nil {
		return fmt.Errorf("watch the published sealing certificate: %w", err)
	}
	enqueue := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, changed client.Object) []ctrl.Request {
		if _, isSecret := changed.(*corev1.Secret); isSecret && !ring.isKey(changed) {
			return nil
		}
		return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: h.Namespace, Name: sealing.CertificateConfigMap}}}
	})
	return ctrl.NewControllerManagedBy(h.Manager).Named("sealing-certificate").
		Watches(&corev1.Secret{}, enqueue).
		WatchesRawSource(source.Kind[client.Object](one, &corev1.ConfigMap{}, enqueue)).
		Complete(&publisher{ring: ring, published: one, writer: h.Client})
}

func (p *publisher) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	keys, _, err := p.ring.load(ctx)
	if err != nil {
		return ctrl.Result{}, err
	}
	// Without a key the ConfigMap is emptied, so that nothing more is sealed for one that was retired.
	var want map[string]string
	if key, ok := keys.Current(); ok {
		want = map[string]string{sealing.CertificateKey: string(key.CertificatePEM)}
	}
	live := &corev1.ConfigMap{}
	switch err = p.published.Get(ctx, request.NamespacedName, live); {
	case apierrors.IsNotFound(err) && want != nil:
		err = p.writer.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: request.Namespace, Name: request.Name}, Data: want})
	case err == nil && !maps.Equal(live.Data, want):
		live.Data = want
		err = p.writer.Update(ctx, live)
	}
	// If another write came first, its event is on its way and brings another reconcile.
	if client.IgnoreNotFound(err) == nil || apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, fmt.Errorf("publish the sealing certificate: %w", err)
}

// serveCertificate answers kubeseal on every replica. The certificate is public.
func serveCertificate(h *host.Host, ring *keyring, address string) error {
	if address == "0" || address == "" {
		return nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("serve the sealing certificate: %w", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/cert.pem", func(w http.ResponseWriter, r *http.Request) {
		key, err := ring.current(r.Context())
		if err != nil {
			http.Error(w, errNoKey.Error(), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "application/x-pem-file")
		_, _ = w.Write(key.CertificatePEM)
	})
	const timeout = 10 * time.Second
	return h.Manager.Add(&manager.Server{
		Name:            "sealing certificate",
		Listener:        listener,
		Server:          &http.Server{Handler: mux, ReadTimeout: timeout, WriteTimeout: timeout},
		ShutdownTimeout: new(time.Second),
	})
}
