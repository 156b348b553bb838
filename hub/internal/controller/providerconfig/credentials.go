package providerconfig

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // the one auth provider that client-go still has
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/controller/providerconfig/cloudlogin"
	"github.com/axle-hub/axle/internal/content/text"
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
		if cfg, cluster, err = parseKubeconfig(c.kubeconfig, c.identity != nil, l.allowLocal); err != nil {
			return nil, err
		}
		cfg.UserAgent = l.hub.UserAgent
	}
	if c.identity != nil {
		err = cloudlogin.Wrap(ctx, cfg, c.identity.Type, c.login, cluster, cloudlogin.Options{AllowLocal: l.allowLocal})
	}
	return cfg, err
}

// parseKubeconfig returns the configuration and the cluster's name of a kubeconfig's current
// context, or of its only one. With cloudLogin its user is not used. No error quotes a secret.
func parseKubeconfig(data []byte, cloudLogin, allowLocal bool) (*rest.Config, string, error) {
	data, decodeErr := text.Decode(data)
	file, err := clientcmd.Load(data)
	if decodeErr != nil || err != nil {
		return nil, "", errors.New("the credentials are not a kubeconfig in YAML or JSON") // The parser quotes its input.
	}
	if file.CurrentContext == "" && len(file.Contexts) == 1 {
		file.CurrentContext = slices.Collect(maps.Keys(file.Contexts))[0]
	}
	current := file.Contexts[file.CurrentContext]
	if current == nil {
		return nil, "", errors.New("the kubeconfig needs a current-context that names one of its contexts")
	}
	server := file.Clusters[current.Cluster]
	if server == nil {
		return nil, "", fmt.Errorf("the kubeconfig has no cluster %q", current.Cluster)
	}
	user := file.AuthInfos[current.AuthInfo]
	if user == nil && current.AuthInfo != "" && !cloudLogin {
		return nil, "", fmt.Errorf("the kubeconfig has no user %q", current.AuthInfo)
	}
	user = cmp.Or(user, &clientcmdapi.AuthInfo{})
	plugin := user.Exec
	if cloudLogin {
		user = &clientcmdapi.AuthInfo{}
	}
	if fields := localFields(server, user); len(fields) > 0 && !allowLocal {
		return nil, "", fmt.Errorf("the kubeconfig uses %s, which needs the hub's flag --%s", strings.Join(fields, " and "), allowLocalFlag)
	}
	if err := errors.Join(checkURL("server", server.Server, "https", "http"), checkURL("proxy-url", server.ProxyURL, "https", "http", "socks5")); err != nil {
		return nil, "", err
	}
	user.Token = strings.TrimSpace(user.Token)
	if user.Exec != nil {
		user.Exec.InteractiveMode = clientcmdapi.NeverExecInteractiveMode
	}

	file.AuthInfos = map[string]*clientcmdapi.AuthInfo{current.AuthInfo: user}
	cfg, err := clientcmd.NewNonInteractiveClientConfig(*file, file.CurrentContext, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, "", fmt.Errorf("read the kubeconfig: %w", err)
	}
	cfg.AuthConfigPersister = noPersister{}
	if cloudLogin {
		cfg.ExecProvider = plugin // cloudlogin.Wrap reads the plugin's arguments, and removes it.
	}
	return cfg, current.Cluster, nil
}

// localFields names what would have the hub run a program, or read a file of its own.
func localFields(server *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) []string {
	used := map[string]bool{
		"exec": user.Exec != nil, "auth-provider": user.AuthProvider != nil, "tokenFile": user.TokenFile != "",
		"client-certificate": user.ClientCertificate != "", "client-key": user.ClientKey != "",
		"certificate-authority": server.CertificateAuthority != "",
	}
	maps.DeleteFunc(used, func(_ string, is bool) bool { return !is })
	return slices.Sorted(maps.Keys(used))
}

// checkURL comes before client-go's own check, which would quote a password in the URL.
func checkURL(field, value string, schemes ...string) error {
	if u, err := url.Parse(value); value != "" && (err != nil || u.Host == "" || !slices.Contains(schemes, u.Scheme)) {
		return fmt.Errorf("the kubeconfig's %s is not a URL such as https://host:port", field)
	}
	return nil
}

// noPersister stores no renewed token: the auth provider keeps it in memory.
type noPersister struct{}

func (noPersister) Persist(map[string]string) error { return nil }
