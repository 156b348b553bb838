package cloudlogin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/google/go-containerregistry/pkg/authn"
)

// A token goes only to a host that its own cloud runs.
var (
	ecrHost    = regexp.MustCompile(`^\d{12}\.dkr[.-]ecr(-fips)?\.([a-z0-9-]+)\.(?:amazonaws\.com(?:\.cn)?|on\.aws)$`)
	googleHost = regexp.MustCompile(`^(?:(?:[a-z]+\.)?gcr\.io|[a-z0-9-]+-docker\.pkg\.dev)$`)
	acrHost    = regexp.MustCompile(`^[a-z0-9-]+\.azurecr\.(?:io|cn|us)$`)
)

// Registry logs in to a cloud's registry with the hub's own identity. It returns nil for any other host.
func Registry(ctx context.Context, host string) (authn.Authenticator, error) {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	var login authn.AuthConfig
	var err error
	switch match := ecrHost.FindStringSubmatch(host); {
	case match != nil:
		login, err = ecrLogin(ctx, match[2], match[1] != "")
	case googleHost.MatchString(host):
		login, err = googleLogin(ctx)
	case acrHost.MatchString(host):
		login, err = acrLogin(ctx, host)
	default:
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("log in with the hub's cloud identity: %w", err)
	}
	return authn.FromConfig(login), nil
}

func ecrLogin(ctx context.Context, region string, fips bool) (authn.AuthConfig, error) {
	settings, err := config.LoadDefaultConfig(ctx, config.WithRegion(region))
	if err != nil {
		return authn.AuthConfig{}, err
	}
	answer, err := ecr.NewFromConfig(settings, func(o *ecr.Options) {
		if fips {
			o.EndpointOptions.UseFIPSEndpoint = aws.FIPSEndpointStateEnabled
		}
	}).GetAuthorizationToken(ctx, &ecr.GetAuthorizationTokenInput{})
	if err != nil {
		return authn.AuthConfig{}, err
	}
	if len(answer.AuthorizationData) == 0 {
		return authn.AuthConfig{}, errors.New("ECR gave no token")
	}
	// The token is a Docker config's "auth", which decoding turns into a user and a password.
	var login authn.AuthConfig
	text, _ := json.Marshal(map[string]*string{"auth": answer.AuthorizationData[0].AuthorizationToken}) // Strings always encode.
	err = json.Unmarshal(text, &login)
	return login, err
}

func googleLogin(ctx context.Context) (authn.AuthConfig, error) {
	source, err := gkeTokens(ctx, nil, Options{})
	if err != nil {
		return authn.AuthConfig{}, err
	}
	token, err := source.Token()
	if err != nil {
		return authn.AuthConfig{}, err
	}
	return authn.AuthConfig{Username: "oauth2accesstoken", Password: token.AccessToken}, nil
}

const (
	// acrScope makes a token that is good for registries alone.
	acrScope = "https://containerregistry.azure.net/.default"
	// acrUser is the user name that goes with a refresh token.
	acrUser = "00000000-0000-0000-0000-000000000000"
)

// acrLogin trades the workload's token from Entra for one of the registry's own.
func acrLogin(ctx context.Context, host string) (authn.AuthConfig, error) {
	client := Options{}.client()
	credential, err := azureFile{}.workload(azcore.ClientOptions{Transport: client}, false)
	if err != nil {
		return authn.AuthConfig{}, err
	}
	token, err := credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{acrScope}})
	if err != nil {
		return authn.AuthConfig{}, err
	}
	form := url.Values{"grant_type": {"access_token"}, "service": {host}, "access_token": {token.Token}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+host+"/oauth2/exchange", strings.NewReader(form.Encode()))
	if err != nil {
		return authn.AuthConfig{}, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := client.Do(request)
	if err != nil {
		return authn.AuthConfig{}, err
	}
	defer func() { _ = response.Body.Close() }()
	var answer struct {
		RefreshToken string `json:"refresh_token"`
	}
	if json.NewDecoder(response.Body).Decode(&answer) != nil || answer.RefreshToken == "" {
		return authn.AuthConfig{}, fmt.Errorf("%s gave no token, and answered %d", host, response.StatusCode)
	}
	return authn.AuthConfig{Username: acrUser, Password: answer.RefreshToken}, nil
}
