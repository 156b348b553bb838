package xpkg

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	corev1 "k8s.io/api/core/v1"

	"github.com/axle-hub/axle/internal/content/text"
	"github.com/axle-hub/axle/internal/trust/signature"
)

// A Registry reaches OCI registries.
type Registry struct {
	transport http.RoundTripper
	keychain  authn.Keychain
	identity  Identity
}

// An Identity logs in to a registry's host without a password. It returns nil for a host that is not its own.
type Identity func(ctx context.Context, host string) (authn.Authenticator, error)

// NewRegistry returns an anonymous Registry that trusts the system's CAs and those in caFile, which may be empty.
func NewRegistry(caFile string) (Registry, error) {
	conns := remote.DefaultTransport.(*http.Transport).Clone()
	if caFile != "" {
		bundle, err := os.ReadFile(caFile)
		if err != nil {
			return Registry{}, fmt.Errorf("read the registry's CA: %w", err)
		}
		roots, err := x509.SystemCertPool()
		if err != nil {
			return Registry{}, fmt.Errorf("read the system's CAs: %w", err)
		}
		if !roots.AppendCertsFromPEM(bundle) {
			return Registry{}, fmt.Errorf("read the registry's CA: %s holds no PEM certificate", caFile)
		}
		conns.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	return Registry{transport: conns, keychain: Logins{}}, nil
}

// WithLogins returns a Registry that logs in from the keychain.
func (r Registry) WithLogins(keychain authn.Keychain) Registry {
	r.keychain = keychain
	return r
}

// WithIdentity returns a Registry that asks identity for a login once a registry has refused a request. So a
// public image needs no cloud, and costs no question to one.
func (r Registry) WithIdentity(identity Identity) Registry {
	r.identity = identity
	return r
}

// request calls do with the options for a repository, and again with the identity's login if it is refused.
func (r Registry) request(ctx context.Context, repository name.Repository, do func(...remote.Option) error) error {
	as := func(login remote.Option) error {
		return do(login, remote.WithContext(ctx), remote.WithTransport(r.transport), remote.WithUserAgent("axle"),
			remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))
	}
	err := as(remote.WithAuthFromKeychain(r.keychain))
	refusal, answered := errors.AsType[*transport.Error](err)
	if r.identity == nil || !answered || refusal.StatusCode != http.StatusUnauthorized && refusal.StatusCode != http.StatusForbidden {
		return err
	}
	login, loginErr := r.identity(ctx, repository.RegistryStr())
	switch {
	case loginErr != nil:
		return fmt.Errorf("%w; %w", err, loginErr)
	case login == nil:
		return err
	}
	return as(remote.WithAuth(login))
}

// Digest returns what ref points to now. For an image of several platforms that is the index.
func (r Registry) Digest(ctx context.Context, ref name.Reference) (string, error) {
	if digest, ok := ref.(name.Digest); ok {
		return digest.DigestStr(), nil
	}
	var descriptor *remote.Descriptor
	err := r.request(ctx, ref.Context(), func(options ...remote.Option) (err error) {
		descriptor, err = remote.Get(ref, options...)
		return err
	})
	if err != nil {
		return "", fmt.Errorf("look up %s: %w", ref, err)
	}
	return descriptor.Digest.String(), nil
}

// Pull fetches and checks the package with the given digest in ref's repository.
func (r Registry) Pull(ctx context.Context, ref name.Reference, digest string) (*Package, error) {
	var image v1.Image
	err := r.request(ctx, ref.Context(), func(options ...remote.Option) (err error) {
		image, err = remote.Image(ref.Context().Digest(digest), options...)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("pull %s: %w", ref, err)
	}
	p, err := readImage(image)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", ref, err)
	}
	return p, nil
}

// Verify checks the signatures of the image with the given digest in ref's repository.
func (r Registry) Verify(ctx context.Context, ref name.Reference, digest string, policy signature.Policy) error {
	return r.request(ctx, ref.Context(), func(options ...remote.Option) error {
		return signature.Verify(ref.Context().Digest(digest), policy, options...)
	})
}

// Tags lists a repository's tags.
func (r Registry) Tags(ctx context.Context, repository name.Repository) ([]string, error) {
	var tags []string
	err := r.request(ctx, repository, func(options ...remote.Option) (err error) {
		tags, err = remote.List(repository, options...)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("list the versions of %s: %w", repository, err)
	}
	return tags, nil
}

// Push uploads an image.
func (r Registry) Push(ctx context.Context, ref name.Reference, image v1.Image) error {
	if err := r.request(ctx, ref.Context(), func(options ...remote.Option) error { return remote.Write(ref, image, options...) }); err != nil {
		return fmt.Errorf("push %s: %w", ref, err)
	}
	return nil
}

// ParseReference parses a package's reference. One that names no registry gets defaultRegistry, and
// is refused if that is empty: Crossplane's versions each assume another.
func ParseReference(reference, defaultRegistry string) (name.Reference, error) {
	ref, err := name.ParseReference(reference, name.WithDefaultRegistry(defaultRegistry))
	if err != nil {
		return nil, err
	}
	if ref.Context().RegistryStr() == "" {
		return nil, fmt.Errorf("%s names no registry", reference)
	}
	return ref, nil
}

// Split takes a reference apart as it is written. Unlike ParseReference, it keeps a tag beside a digest.
func Split(image string) (repository, tag, digest string) {
	repository, digest, _ = strings.Cut(image, "@")
	if i := strings.LastIndex(repository, ":"); i > strings.LastIndex(repository, "/") {
		repository, tag = repository[:i], repository[i+1:]
	}
	return repository, tag, digest
}

// Logins is a keychain made of pull secrets. A key is a host, which may have wildcards, and an
// optional path. As for the kubelet, the longest key that matches wins.
type Logins map[string]authn.AuthConfig

// Add adds the logins in a Secret of either Docker config type. Those of earlier Secrets win.
func (l Logins) Add(secret *corev1.Secret) error {
	var config struct {
		Auths map[string]authn.AuthConfig `json:"auths"`
	}
	data, into := secret.Data[corev1.DockerConfigJsonKey], any(&config)
	if data == nil {
		data, into = secret.Data[corev1.DockerConfigKey], &config.Auths
	}
	// The JSON parser's error is dropped, as it could quote the password.
	if data, err := text.Decode(data); err != nil || json.Unmarshal(data, into) != nil {
		return errors.New("it has no Docker config under the key " + corev1.DockerConfigJsonKey)
	}
	for address, login := range config.Auths {
		key := strings.TrimPrefix(strings.TrimPrefix(address, "https://"), "http://")
		key = strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(key, "/"), "/v1"), "/v2")
		if _, taken := l[key]; !taken {
			l[key] = login
		}
	}
	return nil
}

// Resolve implements authn.Keychain.
func (l Logins) Resolve(target authn.Resource) (authn.Authenticator, error) {
	repository := strings.TrimPrefix(target.String(), target.RegistryStr()) + "/"
	best := ""
	for key := range l {
		host, within, _ := strings.Cut(key, "/")
		if sameRegistry(host, target.RegistryStr()) && (within == "" || strings.HasPrefix(repository, "/"+within+"/")) &&
			(len(key) > len(best) || len(key) == len(best) && key > best) {
			best = key
		}
	}
	if best == "" {
		return authn.Anonymous, nil
	}
	return authn.FromConfig(l[best]), nil
}

// sameRegistry lets a star in pattern stand for one label of the host's name.
func sameRegistry(pattern, host string) bool {
	if registry, err := name.NewRegistry(pattern, name.StrictValidation); err == nil && registry.RegistryStr() == host {
		return true
	}
	matched, _ := path.Match(strings.ReplaceAll(pattern, ".", "/"), strings.ReplaceAll(host, ".", "/"))
	return matched
}
