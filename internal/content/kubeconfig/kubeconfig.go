// Package kubeconfig reads a kubeconfig that someone else has written, such as one in a ProviderConfig's Secret.
package kubeconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // the one auth provider that client-go still has
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/axle-hub/axle/internal/content/text"
)

// Options say how a kubeconfig is used.
type Options struct {
	// CloudLogin drops the user's credentials, since a cloud identity logs in. Whom it impersonates stays.
	CloudLogin bool
	// AllowLocal lets it run programs and read files.
	AllowLocal bool
}

// A LocalError names the fields that need Options.AllowLocal.
type LocalError []string

func (e LocalError) Error() string { return "the kubeconfig uses " + strings.Join(e, " and ") }

// Parse returns the configuration and the cluster's name of a kubeconfig's current context, or of its
// only one. No error quotes a secret.
func Parse(data []byte, o Options) (*rest.Config, string, error) {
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
	if user == nil && current.AuthInfo != "" && !o.CloudLogin {
		return nil, "", fmt.Errorf("the kubeconfig has no user %q", current.AuthInfo)
	}
	user = cmp.Or(user, &clientcmdapi.AuthInfo{})
	plugin := user.Exec
	if o.CloudLogin {
		user = &clientcmdapi.AuthInfo{
			Impersonate: user.Impersonate, ImpersonateUID: user.ImpersonateUID,
			ImpersonateGroups: user.ImpersonateGroups, ImpersonateUserExtra: user.ImpersonateUserExtra,
		}
	}
	if fields := localFields(server, user); len(fields) > 0 && !o.AllowLocal {
		return nil, "", LocalError(fields)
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
	if o.CloudLogin {
		cfg.ExecProvider = plugin // cloudlogin.Wrap reads the plugin's arguments, and removes it.
	}
	return cfg, current.Cluster, nil
}

// localFields names what would run a program, or read a local file.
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
