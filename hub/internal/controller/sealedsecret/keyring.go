package sealedsecret

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
