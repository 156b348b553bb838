package xpkg

import (
	"encoding/json"
	"errors"
	"path"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"

	"github.com/axle-hub/axle/internal/content/text"
)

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
