package gitrepo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"github.com/google/go-github/v88/github"
)

const (
	// appUser is the user name that goes with an installation's token.
	appUser = "x-access-token"
	// renewBefore leaves a token time for the longest fetch.
	renewBefore   = 2 * fetchTimeout
	maxTokenBytes = 1 << 20
)

// GitHubApp is the installation of a GitHub App. Its fields are text, as a Secret has them.
type GitHubApp struct {
	ID, InstallationID string
	// PrivateKey is the app's, as PEM.
	PrivateKey string
	// BaseURL is the address of GitHub's API. If it is empty, it follows from the repository's host.
	BaseURL string
}

// apiOf returns the address of the API of the GitHub that serves repositories from a host.
func apiOf(host string) string {
	if host = strings.ToLower(host); host == "github.com" || strings.HasSuffix(host, ".ghe.com") {
		return "https://api." + host
	}
	return "https://" + host + "/api/v3"
}

// installationToken asks GitHub for a token that can only read the remote's repository, and says for how long it may be used.
func (r Remote) installationToken(ctx context.Context) (token string, life time.Duration, err error) {
	app := r.GitHubApp
	id, idErr := strconv.ParseInt(strings.TrimSpace(app.ID), 10, 64)
	installationID, installationErr := strconv.ParseInt(strings.TrimSpace(app.InstallationID), 10, 64)
	if idErr != nil || installationErr != nil || app.PrivateKey == "" {
		return "", 0, errors.New("a GitHub App needs githubAppPrivateKey, and numbers in githubAppID and githubAppInstallationID")
	}
	if r.Username+r.Password+r.BearerToken != "" {
		return "", 0, errors.New("the Secret has both a GitHub App and a password or token: remove one")
	}
	repository, err := url.Parse(r.URL)
	if err != nil || repository.Scheme != "https" {
		return "", 0, errors.New("a GitHub App needs a repository's URL that starts with https://")
	}
	base := cmp.Or(strings.TrimSpace(app.BaseURL), apiOf(repository.Host))
	if api, err := url.Parse(base); err != nil || api.Scheme != "https" || api.User != nil {
		return "", 0, errors.New("githubAppBaseURL must be a URL such as https://github.example.com/api/v3")
	}

	conns, err := newTransport(r.CA)
	if err != nil {
		return "", 0, err
	}
	defer conns.CloseIdleConnections()
	installation, err := ghinstallation.New(strictTransport{conns, maxTokenBytes}, id, installationID, []byte(app.PrivateKey))
	if err != nil {
		return "", 0, errors.New("githubAppPrivateKey holds no RSA private key as PEM")
	}
	installation.BaseURL = base
	installation.InstallationTokenOptions = &github.InstallationTokenOptions{
		Repositories: []string{strings.TrimSuffix(path.Base(repository.Path), ".git")},
		Permissions:  &github.InstallationPermissions{Contents: new("read")},
	}
	if token, err = installation.Token(ctx); err != nil {
		if failed, ok := errors.AsType[*ghinstallation.HTTPError](err); ok && failed.RootCause != nil {
			err = failed.RootCause
		}
		return "", 0, fmt.Errorf("get a token for installation %d of GitHub App %d, which must be able to read the repository's contents: %w", installationID, id, err)
	}
	expires, _, err := installation.Expiry()
	return token, time.Until(expires) - renewBefore, err
}
