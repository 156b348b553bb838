package providerconfig

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/cloudlogin"
	"github.com/axle-hub/axle/internal/content/kubeconfig"
)

// credentials are what a ProviderConfig's spec points to.
type credentials struct {
	// kubeconfig is nil for the hub's own cluster, and login for the hub's own cloud identity.
	kubeconfig, login []byte
	identity          *spokev1.Identity
	// err is why they cannot be read.
	err      error
	fromFile bool
}

// A digest tells one set of credentials from another without keeping them.
type digest [sha256.Size]byte

func (c credentials) digest() digest {
	kind := "none"
	if c.identity != nil {
		kind = "identity " + c.identity.Type
	}
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q %v", c.kubeconfig, kind, c.login, c.err))
}

// A credentialLoader reads a ProviderConfig's credentials, and makes a client's configuration from them.
type credentialLoader struct {
	client client.Reader
	// hub is the hub's own configuration, which serves the source InjectedIdentity.
	hub        *rest.Config
	allowLocal bool
}

func (l credentialLoader) read(ctx context.Context, config *spokev1.ProviderConfig) credentials {
	c := credentials{identity: config.Spec.Identity}
	read := func(field string, from spokev1.Credentials) []byte {
		c.fromFile = c.fromFile || from.Source == spokev1.SourceFilesystem
		if from.Source == spokev1.SourceInjectedIdentity || c.err != nil {
			return nil
		}
		value, err := l.value(ctx, from)
		if err == nil && len(value) == 0 {
			err = errors.New("the value is missing or empty")
		}
		if err != nil {
			c.err = fmt.Errorf("%s: %w", field, err)
		}
		return value
	}
	c.kubeconfig = read("spec.credentials", config.Spec.Credentials)
	if c.identity != nil {
		c.login = read("spec.identity", c.identity.Credentials)
	}
	return c
}

func (l credentialLoader) value(ctx context.Context, from spokev1.Credentials) ([]byte, error) {
	local := from.Source == spokev1.SourceEnvironment || from.Source == spokev1.SourceFilesystem
	switch {
	case local && !l.allowLocal:
		return nil, fmt.Errorf("the source %s needs the hub's flag --%s", from.Source, allowLocalFlag)
	case from.Source == spokev1.SourceSecret && from.SecretRef != nil:
		return l.secretValue(ctx, from.SecretRef)
	case from.Source == spokev1.SourceEnvironment && from.Env != nil:
		return []byte(os.Getenv(from.Env.Name)), nil
	case from.Source == spokev1.SourceFilesystem && from.Fs != nil:
		return fileValue(from.Fs.Path)
	}
	return nil, fmt.Errorf("the source %s names no credentials: give Secret with secretRef, Environment with env, or Filesystem with fs", from.Source)
}

func (l credentialLoader) secretValue(ctx context.Context, ref *spokev1.SecretKeySelector) ([]byte, error) {
	var secret corev1.Secret
	key := client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}
	if err := l.client.Get(ctx, key, &secret); err != nil {
		return nil, fmt.Errorf("read the Secret %s: %w", key, err)
	}
	value, ok := secret.Data[ref.Key]
	if !ok {
		return nil, fmt.Errorf("the Secret %s has no key %q", key, ref.Key)
	}
	return value, nil
}

func fileValue(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > corev1.MaxSecretSize {
		return nil, fmt.Errorf("%s is not a regular file of at most 1 MiB", path)
	}
	return os.ReadFile(path) // The operator has allowed it.
}

// restConfig may wait for a cloud's metadata service, so no reconcile calls it.
func (l credentialLoader) restConfig(ctx context.Context, c credentials) (cfg *rest.Config, err error) {
	var cluster string
	switch {
	case c.err != nil:
		return nil, c.err
	case c.kubeconfig == nil:
		cfg = rest.CopyConfig(l.hub)
	default:
		cfg, cluster, err = kubeconfig.Parse(c.kubeconfig, kubeconfig.Options{CloudLogin: c.identity != nil, AllowLocal: l.allowLocal})
		if _, local := errors.AsType[kubeconfig.LocalError](err); local {
			return nil, fmt.Errorf("%w, which needs the hub's flag --%s", err, allowLocalFlag)
		} else if err != nil {
			return nil, err
		}
		cfg.UserAgent = l.hub.UserAgent
	}
	if c.identity != nil {
		err = cloudlogin.Wrap(ctx, cfg, c.identity.Type, c.login, cluster, cloudlogin.Options{AllowLocal: l.allowLocal})
	}
	return cfg, err
}
