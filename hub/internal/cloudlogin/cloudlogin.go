// Package cloudlogin logs in to AWS, Google Cloud and Azure. Wrap does so for a cluster, as a ProviderConfig's
// identity says, and each cloud has a file that makes its oauth2.TokenSource. Registry does so for a registry.
package cloudlogin

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/oauth2"
	"k8s.io/client-go/rest"

	"github.com/axle-hub/axle/internal/content/text"
)

// The values of a ProviderConfig's spec.identity.type that Axle supports.
const (
	typeAWS            = "AWSWebIdentityCredentials"
	typeGoogle         = "GoogleApplicationCredentials"
	typeAzurePrincipal = "AzureServicePrincipalCredentials"
	typeAzureWorkload  = "AzureWorkloadIdentityCredentials"
)

const (
	loginTimeout = 30 * time.Second
	renewBefore  = time.Minute
)

// Options holds what the hub's operator decides.
type Options struct {
	// AllowLocal lets credentials name files, programs and URLs from which the hub would take a token.
	// Whoever writes such credentials can have the hub's own files sent to them.
	AllowLocal bool
	// Client reaches the vendor's token service. Nil means a client with a deadline.
	Client *http.Client
}

func (o Options) client() *http.Client { return cmp.Or(o.Client, &http.Client{Timeout: loginTimeout}) }

// Wrap makes cfg send tokens of the given identity, and renew them before they expire, in place of
// any token or plugin that its kubeconfig has. Credentials are nil for the hub's injected identity.
// clusterName is the cluster's name in the kubeconfig. The first token is fetched with the first request.
func Wrap(ctx context.Context, cfg *rest.Config, identityType string, credentials []byte, clusterName string, o Options) error {
	ctx = context.WithoutCancel(ctx) // Tokens are renewed for as long as cfg is used.
	if credentials != nil {
		decoded, err := text.Decode(credentials)
		if err != nil {
			return fmt.Errorf("identity %s: %w", identityType, err)
		}
		if credentials = bytes.TrimSpace(decoded); len(credentials) == 0 {
			return fmt.Errorf("identity %s: the credentials are empty", identityType)
		}
	}

	var source oauth2.TokenSource
	var err error
	switch identityType {
	case typeAWS:
		source, err = eksTokens(ctx, cfg, credentials, clusterName, o)
	case typeGoogle:
		source, err = gkeTokens(ctx, credentials, o)
	case typeAzurePrincipal, typeAzureWorkload:
		source, err = aksTokens(ctx, cfg, identityType, credentials, o)
	default:
		return fmt.Errorf("identity type %q is not supported: use %s, %s, %s or %s",
			identityType, typeAWS, typeGoogle, typeAzurePrincipal, typeAzureWorkload)
	}
	if err != nil {
		return fmt.Errorf("identity %s: %w", identityType, err)
	}

	cfg.ExecProvider, cfg.AuthProvider = nil, nil
	cfg.BearerToken, cfg.BearerTokenFile, cfg.Username, cfg.Password = "", "", "", ""
	cached := oauth2.ReuseTokenSourceWithExpiry(nil, source, renewBefore)
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return &oauth2.Transport{Source: cached, Base: next}
	})
	return nil
}

// boundedSource gives each fetch of a token a deadline.
type boundedSource struct {
	ctx   context.Context
	fetch func(context.Context) (*oauth2.Token, error)
}

func (s boundedSource) Token() (*oauth2.Token, error) {
	ctx, cancel := context.WithTimeout(s.ctx, loginTimeout)
	defer cancel()
	return s.fetch(ctx)
}

func errLocal(field string) error {
	return fmt.Errorf("%s would have the hub read local files or run programs, which its operator has not allowed", field)
}
