package cloudlogin

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"golang.org/x/oauth2"
	"k8s.io/client-go/rest"
)

// EKS accepts a token for 15 minutes, whatever the signed URL says.
const eksTokenLife = 14 * time.Minute

var eksHostRegion = regexp.MustCompile(`\.([a-z0-9-]+)\.eks\.amazonaws\.com`)

// eksTokens signs sts:GetCallerIdentity requests, which EKS sends on to learn who is calling.
func eksTokens(ctx context.Context, cfg *rest.Config, credentials []byte, clusterName string, o Options) (oauth2.TokenSource, error) {
	if credentials != nil {
		return nil, errors.New("its source must be InjectedIdentity")
	}
	name, region, err := eksCluster(clusterName, cfg.Host)
	if err != nil {
		return nil, err
	}
	options := []func(*config.LoadOptions) error{
		config.WithDefaultRegion(region),
		config.WithCredentialsCacheOptions(func(cache *aws.CredentialsCacheOptions) { cache.ExpiryWindow = 2 * renewBefore }),
	}
	if o.Client != nil { // Only the library's own client honours AWS_CA_BUNDLE.
		options = append(options, config.WithHTTPClient(o.Client))
	}
	settings, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return nil, fmt.Errorf("load the hub's AWS settings: %w", err)
	}
	settings.Region = cmp.Or(region, settings.Region)
	if settings.Region == "" {
		return nil, errors.New("no region: name the kubeconfig's cluster by its ARN, or set AWS_REGION on the hub")
	}

	return boundedSource{ctx, func(ctx context.Context) (*oauth2.Token, error) {
		keys, err := settings.Credentials.Retrieve(ctx)
		if err != nil {
			return nil, fmt.Errorf("log in to AWS: %w", err)
		}
		signer := sts.NewPresignClient(sts.NewFromConfig(settings, func(o *sts.Options) {
			o.Credentials = aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return keys, nil })
			o.APIOptions = append(o.APIOptions,
				smithyhttp.SetHeaderValue("x-k8s-aws-id", name),
				smithyhttp.SetHeaderValue("X-Amz-Expires", "60"))
		}))
		signed, err := signer.PresignGetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
		if err != nil {
			return nil, fmt.Errorf("sign a token for EKS cluster %s: %w", name, err)
		}
		expiry := time.Now().Add(eksTokenLife)
		if keys.CanExpire && keys.Expires.Before(expiry) {
			expiry = keys.Expires // A signature is valid only while the keys that made it are.
		}
		return &oauth2.Token{
			AccessToken: "k8s-aws-v1." + base64.RawURLEncoding.EncodeToString([]byte(signed.URL)),
			Expiry:      expiry,
		}, nil
	}}, nil
}

// eksCluster returns a cluster's name and, if its ARN or its address tells, its region.
func eksCluster(nameOrARN, host string) (name, region string, err error) {
	if nameOrARN == "" {
		return "", "", errors.New("the kubeconfig's cluster needs the EKS cluster's name or ARN")
	}
	if !arn.IsARN(nameOrARN) {
		if match := eksHostRegion.FindStringSubmatch(host); match != nil {
			region = match[1]
		}
		return nameOrARN, region, nil
	}
	parsed, err := arn.Parse(nameOrARN)
	name, isCluster := strings.CutPrefix(parsed.Resource, "cluster/")
	if err != nil || !isCluster || name == "" {
		return "", "", fmt.Errorf("%q is not the ARN of an EKS cluster", nameOrARN)
	}
	return name, parsed.Region, nil
}
