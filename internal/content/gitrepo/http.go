package gitrepo

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
)

type httpSession struct {
	transport.UploadPackSession
	conns *http.Transport
}

func dialHTTP(ep *transport.Endpoint, c Credentials, limit int64) (session, error) {
	conns := &http.Transport{Proxy: http.ProxyFromEnvironment}
	if c.CA != "" {
		roots, err := x509.SystemCertPool()
		if err != nil {
			return nil, fmt.Errorf("read the system's certificates: %w", err)
		}
		if !roots.AppendCertsFromPEM([]byte(c.CA)) {
			return nil, errors.New("ca.crt holds no PEM certificate")
		}
		conns.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	ep.Path = strings.TrimRight(ep.Path, "/")
	client := githttp.NewClient(&http.Client{Transport: strictTransport{conns, limit}})
	s, err := client.NewUploadPackSession(ep, httpAuth(ep, c))
	if err != nil {
		return nil, err
	}
	return httpSession{s, conns}, nil
}

func httpAuth(ep *transport.Endpoint, c Credentials) transport.AuthMethod {
	// A Secret made from a file ends in a newline, which no server counts as part of a token.
	line := func(s string) string { return strings.TrimRight(s, "\r\n") }
	switch {
	case c.BearerToken != "":
		return &githttp.TokenAuth{Token: line(c.BearerToken)}
	case c.Username != "", c.Password != "":
		return &githttp.BasicAuth{Username: cmp.Or(line(c.Username), ep.User, "git"), Password: line(c.Password)}
	}
	return nil
}

func (s httpSession) UploadPack(ctx context.Context, req *packp.UploadPackRequest) (*packp.UploadPackResponse, error) {
	resp, err := s.UploadPackSession.UploadPack(ctx, req)
	if wrapped, ok := errors.AsType[*plumbing.UnexpectedError](err); ok {
		return nil, wrapped.Err // the wrapper cannot be unwrapped
	}
	return resp, err
}

func (s httpSession) Close() error {
	s.conns.CloseIdleConnections()
	return s.UploadPackSession.Close()
}

// strictTransport bounds each reply, and turns a failure into an error without the reply's body:
// go-git would quote it, and a server or proxy may echo credentials there.
type strictTransport struct {
	next  http.RoundTripper
	limit int64
}

func (t strictTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode < http.StatusBadRequest {
		resp.Body = http.MaxBytesReader(nil, resp.Body, t.limit)
		return resp, nil
	}
	_ = resp.Body.Close()
	status := fmt.Sprintf("%d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	if resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden {
		return nil, fmt.Errorf("%w (%s)", ErrDenied, status)
	}
	return nil, fmt.Errorf("the git server answered %s", status)
}
