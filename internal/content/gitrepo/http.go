package gitrepo

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
)

type httpSession struct {
	transport.UploadPackSession
	conns *http.Transport
}

// newTransport trusts the system's CAs, and those in ca.
func newTransport(ca string) (*http.Transport, error) {
	conns := &http.Transport{Proxy: http.ProxyFromEnvironment}
	if ca == "" {
		return conns, nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, fmt.Errorf("read the system's certificates: %w", err)
	}
	if !roots.AppendCertsFromPEM([]byte(ca)) {
		return nil, errors.New("ca.crt holds no PEM certificate")
	}
	conns.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	return conns, nil
}

func dialHTTP(ep *transport.Endpoint, c Credentials, limit int64) (session, error) {
	conns, err := newTransport(c.CA)
	if err != nil {
		return nil, err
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

func (s httpSession) AdvertisedReferencesContext(ctx context.Context) (*packp.AdvRefs, error) {
	refs, err := s.UploadPackSession.AdvertisedReferencesContext(ctx)
	return refs, causeOf(err)
}

func (s httpSession) UploadPack(ctx context.Context, req *packp.UploadPackRequest) (*packp.UploadPackResponse, error) {
	resp, err := s.UploadPackSession.UploadPack(ctx, req)
	return resp, causeOf(err)
}

// causeOf strips go-git's wrapper, which cannot be unwrapped, and the URL. After a redirect to a login, that
// has values that are new each time and may be secret.
func causeOf(err error) error {
	if wrapped, ok := errors.AsType[*plumbing.UnexpectedError](err); ok {
		err = wrapped.Err
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err
	}
	return err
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
	if err := refusalIn(resp, time.Now()); err != nil {
		_ = resp.Body.Close()
		return nil, err
	}
	resp.Body = http.MaxBytesReader(nil, resp.Body, t.limit)
	return resp, nil
}

// maxRetryAfter keeps a server's mistake from stopping a Source for long.
const maxRetryAfter = time.Hour

// A BusyError says that the server has asked not to be called before some time. A Pool honours that.
type BusyError struct {
	status string
	Until  time.Time
}

func (e *BusyError) Error() string {
	return fmt.Sprintf("the git server answered %s, and asks not to be called until %s", e.status, e.Until.UTC().Format(time.RFC3339))
}

// refusalIn returns the error that a reply stands for, or nil.
func refusalIn(resp *http.Response, now time.Time) error {
	code := resp.StatusCode
	status := fmt.Sprintf("%d %s", code, http.StatusText(code))
	mediaType, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	switch wait := retryAfter(resp.Header, now); {
	case code < http.StatusMultipleChoices && mediaType == "text/html":
		return fmt.Errorf("%s answered with a web page, most likely a login page, and not as a git server: check the URL and the credentials", resp.Request.URL.Host)
	case code < http.StatusBadRequest:
		return nil
	case wait > 0: // GitHub also gives it with a 403.
		return &BusyError{status, now.Add(min(wait, maxRetryAfter))}
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return fmt.Errorf("%w (%s)", ErrDenied, status)
	}
	return fmt.Errorf("the git server answered %s", status)
}

// retryAfter reads the header of that name, which has seconds or a date by the server's clock.
func retryAfter(header http.Header, now time.Time) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	if sent, err := http.ParseTime(header.Get("Date")); err == nil {
		now = sent
	}
	return until.Sub(now)
}
