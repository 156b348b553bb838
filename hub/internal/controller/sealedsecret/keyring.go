package sealedsecret

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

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
		certificateExpiry.Set(0)
		if current, ok := k.keys.Current(); ok {
			certificateExpiry.Set(float64(current.Certificate.NotAfter.Unix()))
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

// isKey admits retired keys too, so that retiring one is noticed.
func (k *keyring) isKey(secret client.Object) bool {
	_, labelled := secret.GetLabels()[sealing.KeyLabel]
	return labelled && secret.GetNamespace() == k.namespace
}

func (k *keyring) ready(r *http.Request) error {
	_, err := k.current(r.Context())
	return err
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
