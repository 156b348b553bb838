package clusterinfo

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"k8s.io/client-go/rest"
)

// An endpoint is one address, behind which a test replaces the cluster.
type endpoint struct {
	*httptest.Server

	mu sync.Mutex
	// status, if set, is the answer to everything, and forbids to the reads of namespaces.
	id      string
	status  int
	forbids bool
	checks  int
	// written lists the cluster of each write.
	written []string
}

func (f *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.status != 0:
		w.WriteHeader(f.status)
	case r.Method != http.MethodGet:
		f.written = append(f.written, f.id)
	case r.URL.Path == "/api":
	case f.forbids:
		w.WriteHeader(http.StatusForbidden)
	default:
		f.checks++
		_, _ = fmt.Fprintf(w, `{"metadata": {"name": "kube-system", "uid": %q}}`, f.id)
	}
}

func (f *endpoint) set(id string, status int, forbids bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.id, f.status, f.forbids = id, status, forbids
}

func TestNoWriteReachesAnotherCluster(t *testing.T) {
	for name, replace := range map[string]func(f *endpoint, read func()){
		"on a new connection": func(f *endpoint, _ func()) { f.CloseClientConnections() },
		"behind a proxy that keeps the connection": func(f *endpoint, read func()) {
			f.set("old", http.StatusBadGateway, false)
			read()
		},
		"that is given its roles late": func(f *endpoint, read func()) {
			f.set("new", 0, true)
			f.CloseClientConnections()
			read()
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := &endpoint{id: "old"}
			f.Server = httptest.NewServer(f)
			defer f.Close()
			tracker, err := Track(&rest.Config{Host: f.URL}, "")
			if err != nil {
				t.Fatal(err)
			}
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			tracker.Notify(func(id string) {
				if id == "new" {
					stop()
				}
			})
			send := func(method string) {
				request, _ := http.NewRequestWithContext(ctx, method, f.URL+"/api", nil)
				if response, err := tracker.RoundTrip(request); err == nil {
					_ = response.Body.Close()
				}
			}
			send(http.MethodPost)
			send(http.MethodPost)
			if f.checks != 1 {
				t.Errorf("one connection took %d checks", f.checks)
			}

			replace(f, func() { send(http.MethodGet) })
			f.set("new", 0, false)
			for range 3 {
				send(http.MethodPost)
			}
			if tracker.ID() != "new" || !slices.Equal(f.written, []string{"old", "old"}) {
				t.Errorf("the cluster is %q, and the writes went to %v", tracker.ID(), f.written)
			}
		})
	}
}
