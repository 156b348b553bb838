package cloudlogin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"golang.org/x/oauth2"
	"k8s.io/client-go/rest"
)

// aksServerID is the Entra application that every AKS cluster with managed Entra integration uses.
const aksServerID = "6dae42f8-4368-4678-94ff-3960e28e3630"

type azureFile struct {
	TenantID            string `json:"tenantId"`
	ClientID            string `json:"clientId"`
	ClientSecret        string `json:"clientSecret"`
	Certificate         string `json:"clientCertificate"` // PEM, or the path of a PEM or PKCS #12 file
	CertificatePassword string `json:"clientCertificatePassword"`
	TokenFile           string `json:"federatedTokenFile"`
	ServerID            string `json:"serverId"`
	Authority           string `json:"authorityHost"`
	CLIAuthority        string `json:"activeDirectoryEndpointUrl"` // as the Azure CLI writes it
}

func aksTokens(ctx context.Context, cfg *rest.Config, identityType string, credentials []byte, o Options) (oauth2.TokenSource, error) {
	var file azureFile
	if credentials != nil {
		if err := json.Unmarshal(credentials, &file); err != nil {
			return nil, fmt.Errorf("read the credentials: %w", err)
		}
	}
	file.Authority = cmp.Or(file.Authority, file.CLIAuthority)

	login := file.principal
	if identityType == typeAzureWorkload {
		login = file.workload
	}
	credential, err := login(azcore.ClientOptions{
		Cloud:     cloud.Configuration{ActiveDirectoryAuthorityHost: file.Authority},
		Transport: o.client(),
	}, o.AllowLocal)
	if err != nil {
		return nil, err
	}

	scope := cmp.Or(file.ServerID, kubeloginServerID(cfg), aksServerID) + "/.default"
	return boundedSource{ctx, func(ctx context.Context) (*oauth2.Token, error) {
		token, err := credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{scope}})
		if err != nil {
			return nil, fmt.Errorf("log in to Azure: %w", err)
		}
		return &oauth2.Token{AccessToken: token.Token, Expiry: token.ExpiresOn}, nil
	}}, nil
}

// principal logs in with a secret or a certificate. Here and in workload, instance discovery is off: it
// only asks the public cloud whether it knows the authority, which fails in a private one.
func (f azureFile) principal(client azcore.ClientOptions, allowLocal bool) (azcore.TokenCredential, error) {
	if f.TenantID == "" || f.ClientID == "" || f.ClientSecret+f.Certificate == "" {
		return nil, errors.New("the credentials need tenantId, clientId, and clientSecret or clientCertificate")
	}
	if f.Certificate == "" {
		return azidentity.NewClientSecretCredential(f.TenantID, f.ClientID, f.ClientSecret,
			&azidentity.ClientSecretCredentialOptions{ClientOptions: client, DisableInstanceDiscovery: true})
	}

	data := []byte(f.Certificate)
	if !strings.Contains(f.Certificate, "-----BEGIN") {
		if !allowLocal {
			return nil, errLocal("a clientCertificate that is not PEM")
		}
		var err error
		if data, err = os.ReadFile(f.Certificate); err != nil {
			// The path is left out: it may be a key that was pasted in another encoding.
			return nil, fmt.Errorf("read the file that clientCertificate names: %w", errors.Unwrap(err))
		}
	}
	chain, key, err := azidentity.ParseCertificates(data, []byte(f.CertificatePassword))
	if err != nil {
		return nil, fmt.Errorf("read clientCertificate: %w", err)
	}
	return azidentity.NewClientCertificateCredential(f.TenantID, f.ClientID, chain, key,
		&azidentity.ClientCertificateCredentialOptions{ClientOptions: client, DisableInstanceDiscovery: true})
}

// workload trades a projected ServiceAccount token. The operator has already agreed to the token that
// was injected into the hub going to the authority that was injected with it.
func (f azureFile) workload(client azcore.ClientOptions, allowLocal bool) (azcore.TokenCredential, error) {
	if !allowLocal {
		if f.TokenFile != "" && f.TokenFile != os.Getenv("AZURE_FEDERATED_TOKEN_FILE") {
			return nil, errLocal("a federatedTokenFile other than the hub's AZURE_FEDERATED_TOKEN_FILE")
		}
		injected := cmp.Or(os.Getenv("AZURE_AUTHORITY_HOST"), cloud.AzurePublic.ActiveDirectoryAuthorityHost)
		if f.Authority != "" && strings.TrimRight(f.Authority, "/") != strings.TrimRight(injected, "/") {
			return nil, errLocal("an authorityHost other than the hub's AZURE_AUTHORITY_HOST")
		}
	}
	return azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{
		ClientOptions:            client,
		TenantID:                 f.TenantID,
		ClientID:                 f.ClientID,
		TokenFilePath:            f.TokenFile,
		DisableInstanceDiscovery: true,
	})
}

// kubeloginServerID reads --server-id from the plugin that the kubeconfig would have run.
func kubeloginServerID(cfg *rest.Config) string {
	if cfg.ExecProvider == nil {
		return ""
	}
	var words []string
	for _, arg := range cfg.ExecProvider.Args {
		words = append(words, strings.SplitN(arg, "=", 2)...)
	}
	if i := slices.Index(words, "--server-id"); i >= 0 && i+1 < len(words) {
		return words[i+1]
	}
	return ""
}
