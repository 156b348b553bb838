package cloudlogin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
)

// Without the second scope GKE knows a service account only by its number.
var gkeScopes = []string{
	"https://www.googleapis.com/auth/cloud-platform",
	"https://www.googleapis.com/auth/userinfo.email",
}

// googleFile is the part of a credentials file that says where its secret comes from.
type googleFile struct {
	Type   google.CredentialsType `json:"type"`
	Source *googleFile            `json:"source_credentials"`
}

func (f *googleFile) readsLocally() bool {
	return f != nil && (f.Type == google.ExternalAccount || f.Source.readsLocally())
}

// gkeTokens takes a credentials file, a bare access token, or nil for the default credentials.
func gkeTokens(ctx context.Context, credentials []byte, o Options) (oauth2.TokenSource, error) {
	ctx = context.WithValue(ctx, oauth2.HTTPClient, o.client())
	if credentials == nil {
		return google.DefaultTokenSource(ctx, gkeScopes...)
	}
	if credentials[0] != '{' {
		if bytes.ContainsAny(credentials, " \t\r\n") {
			return nil, errors.New("the credentials are neither a JSON file nor an access token")
		}
		return oauth2.StaticTokenSource(&oauth2.Token{AccessToken: string(credentials)}), nil
	}

	var file googleFile
	if err := json.Unmarshal(credentials, &file); err != nil {
		return nil, fmt.Errorf("read the credentials: %w", err)
	}
	if file.readsLocally() && !o.AllowLocal {
		return nil, errLocal("the type external_account")
	}
	found, err := google.CredentialsFromJSONWithType(ctx, credentials, file.Type, gkeScopes...)
	if err != nil {
		return nil, fmt.Errorf("read the credentials: %w", err)
	}
	return found.TokenSource, nil
}
