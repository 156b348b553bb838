// Package gitrepo reads commits as file systems: from a git server, within limits and with one fetch shared among
// readers, or from a repository on disk. It needs no git program.
//
// Start at Pool in pool.go for a server, and at Local in tree.go for a clone. Both return a Tree.
package gitrepo

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/transport"
)

// ErrDenied means that the server refused the credentials, or asked for some and got none.
var ErrDenied = errors.New("the git server refused access")

func init() {
	// go-git turns off multi_ack, without which Azure DevOps serves nothing. go-git lacks only the negotiation over
	// commits that the client already has, and this package never claims to have one.
	transport.UnsupportedCapabilities = []capability.Capability{capability.ThinPack}
}

// Credentials are what a Remote logs in with, and what it trusts the server by.
type Credentials struct {
	// Username and Password are for HTTPS. Over SSH, Password unlocks Identity.
	Username, Password string
	// BearerToken is for HTTPS, in place of a password.
	BearerToken string
	// GitHubApp is for HTTPS too, in place of both.
	GitHubApp GitHubApp
	// CA holds PEM certificates to trust beside the system's.
	CA string
	// Identity is an SSH private key.
	Identity string
	// KnownHosts has the format of OpenSSH's known_hosts.
	KnownHosts string
}

// Remote is a repository on a server, and the credentials for it.
type Remote struct {
	URL string
	Credentials
}

// String keeps credentials out of whatever prints a Remote.
func (r Remote) String() string { return Identify(r.URL) }

func (r Remote) key() [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%q %q", r.URL, r.Credentials))
}

// Identify returns one text for the usual spellings of a repository's URL: with or without
// ".git", over SSH or HTTPS.
func Identify(url string) string {
	ep, err := transport.NewEndpoint(url)
	if err != nil {
		return ""
	}
	host := strings.ToLower(ep.Host)
	if !slices.Contains([]int{0, 22, 80, 443}, ep.Port) {
		host += ":" + strconv.Itoa(ep.Port)
	}
	return host + "/" + strings.TrimSuffix(strings.Trim(ep.Path, "/"), ".git")
}

// A session is one conversation with git-upload-pack.
type session interface {
	AdvertisedReferencesContext(context.Context) (*packp.AdvRefs, error)
	UploadPack(context.Context, *packp.UploadPackRequest) (*packp.UploadPackResponse, error)
	Close() error
}

// dial opens a session that ends with ctx and reads at most limit bytes in a reply.
func (r Remote) dial(ctx context.Context, limit int64) (session, error) {
	ep, err := transport.NewEndpoint(r.URL)
	if err != nil {
		// The parser's error quotes the URL, which might hold a password.
		return nil, errors.New("the repository's URL is malformed")
	}
	switch {
	case ep.Password != "", ep.User != "" && ep.Protocol == "http":
		return nil, errors.New("the repository's URL holds credentials: put them in a Secret")
	case ep.Protocol == "http" && r.Username+r.Password+r.BearerToken != "":
		return nil, errors.New("credentials are never sent over plain HTTP: use HTTPS or SSH")
	case ep.Protocol == "http", ep.Protocol == "https":
		return dialHTTP(ep, r.Credentials, limit)
	case ep.Protocol == "ssh":
		return dialSSH(ctx, ep, r.Credentials, limit)
	}
	return nil, errors.New("the repository's URL must be https://, http://, ssh:// or USER@HOST:PATH")
}
