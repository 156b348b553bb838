package fault_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

// A tap stands between one program and one API server, and sees each request in the clear.
type tap struct {
	name string
	// link is the TCP connection to the tap, and config what the program dials it with.
	link   *testenv.Proxy
	config *rest.Config

	upstream *http.Client
	target   *url.URL
	proxy    *httputil.ReverseProxy
	deleted  func(testenv.Resource)

	mu      sync.Mutex
	trap    trap
	watches map[*http.Request]context.CancelFunc
	expired map[string]bool
}

// newTap calls deleted with each resource that the API server agrees to delete.
func newTap(t testenv.TB, name string, c *testenv.Cluster, deleted func(testenv.Resource)) *tap {
	upstream, err := rest.HTTPClientFor(c.Config())
	must(t, err)
	p := &tap{
		name: name, upstream: upstream, target: &url.URL{Scheme: "https", Host: c.Address}, deleted: deleted,
		watches: map[*http.Request]context.CancelFunc{}, expired: map[string]bool{},
	}
	quiet := log.New(io.Discard, "", 0)
	p.proxy = &httputil.ReverseProxy{
		Transport: p, FlushInterval: -1, ErrorLog: quiet,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(p.target)
			r.Out.Header.Del("Authorization")
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { hangUp() },
	}
	server := httptest.NewUnstartedServer(p)
	server.EnableHTTP2, server.Config.ErrorLog = true, quiet
	server.StartTLS()
	t.Cleanup(server.Close)

	p.link = testenv.NewProxy(t, server.Listener.Addr().String())
	p.config = &rest.Config{Host: "https://" + p.link.Address, BearerToken: rand.Text()}
	p.config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return p
}

// hangUp ends a request without an answer.
func hangUp() { panic(http.ErrAbortHandler) }

func (p *tap) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "Bearer "+p.config.BearerToken {
		answer(w, apierrors.NewUnauthorized("not this tap's token"))
		return
	}
	p.mu.Lock()
	set := p.trap
	p.mu.Unlock()
	if set != nil {
		set(w, r, p.forward)
	} else {
		p.forward(w, r)
	}
}

func (p *tap) setTrap(set trap) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trap = set
}

// addTrap puts a trap in front of those that are set.
func (p *tap) addTrap(outer trap) {
	p.mu.Lock()
	defer p.mu.Unlock()
	inner := p.trap
	if p.trap = outer; inner != nil {
		p.trap = func(w http.ResponseWriter, r *http.Request, forward http.HandlerFunc) {
			outer(w, r, func(w http.ResponseWriter, r *http.Request) { inner(w, r, forward) })
		}
	}
}

func (p *tap) forward(w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Get("watch") == "true" {
		p.watch(w, r)
	} else {
		p.proxy.ServeHTTP(w, r)
	}
}

// RoundTrip sends a request on to the API server. A write goes through even if its sender dies.
func (p *tap) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method != http.MethodGet {
		r = r.WithContext(context.WithoutCancel(r.Context()))
	}
	var doomed *unstructured.Unstructured
	if r.Method == http.MethodDelete {
		doomed = p.read(r.URL.Path)
	}
	resp, err := p.upstream.Transport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	if doomed != nil && resp.StatusCode < http.StatusMultipleChoices {
		p.deleted(testenv.Resource{Unstructured: doomed})
	}
	resp.Body = politeBody{resp.Body, r.Context()}
	return resp, nil
}

func (p *tap) read(at string) *unstructured.Unstructured {
	resp, err := p.upstream.Get(p.target.JoinPath(at).String())
	if err != nil {
		return nil
	}
	defer func() { _ = resp.Body.Close() }()
	u := &unstructured.Unstructured{}
	if resp.StatusCode != http.StatusOK || json.NewDecoder(resp.Body).Decode(u) != nil {
		return nil
	}
	return u
}

// politeBody makes a cancelled watch end as one does that has timed out.
type politeBody struct {
	io.ReadCloser
	request context.Context
}

func (b politeBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && b.request.Err() != nil {
		err = io.EOF
	}
	return n, err
}

func subject(r *http.Request) string {
	query := r.URL.Query()
	return strings.Join([]string{r.URL.Path, query.Get("labelSelector"), query.Get("fieldSelector")}, " ")
}

func (p *tap) watch(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	p.mu.Lock()
	tooOld := p.expired[subject(r)] && !r.URL.Query().Has("sendInitialEvents")
	delete(p.expired, subject(r))
	p.watches[r] = cancel
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.watches, r)
	}()
	if tooOld {
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"type":"ERROR","object":%s}`+"\n", statusJSON(apierrors.NewResourceExpired("too old resource version")))
		return
	}
	p.proxy.ServeHTTP(w, r.WithContext(ctx))
}

// expireWatches ends the open watches, refuses to resume them, and reports whether there were any.
func (p *tap) expireWatches() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for r, cancel := range p.watches {
		p.expired[subject(r)] = true
		cancel()
	}
	return len(p.watches) > 0
}

// endWatches ends the open watches of one resource. They resume, without the back-off that follows an expiry.
func (p *tap) endWatches(resource string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for r, cancel := range p.watches {
		if path.Base(r.URL.Path) == resource {
			cancel()
		}
	}
}

func statusJSON(err *apierrors.StatusError) []byte {
	status := err.Status()
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	text, _ := json.Marshal(status) // it holds only strings and numbers
	return text
}

func answer(w http.ResponseWriter, err *apierrors.StatusError) {
	w.Header().Set("Content-Type", "application/json")
	if seconds, ok := apierrors.SuggestsClientDelay(err); ok {
		w.Header().Set("Retry-After", fmt.Sprint(seconds))
	}
	w.WriteHeader(int(err.Status().Code))
	_, _ = w.Write(statusJSON(err))
}
