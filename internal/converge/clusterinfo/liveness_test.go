//go:build integration

package clusterinfo

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"
)

// A freezer is a listener whose connections send nothing while it is locked.
type freezer struct {
	net.Listener
	sync.RWMutex
}

func (f *freezer) Accept() (net.Conn, error) {
	conn, err := f.Listener.Accept()
	return freezable{conn, f}, err
}

type freezable struct {
	net.Conn
	freezer *freezer
}

func (c freezable) Write(p []byte) (int, error) {
	c.freezer.RLock()
	defer c.freezer.RUnlock()
	return c.Conn.Write(p)
}

func TestAFrozenServerIsToldFromAQuietOne(t *testing.T) {
	for _, pings := range []bool{true, false} {
		t.Run(fmt.Sprint("HTTP2=", pings), func(t *testing.T) {
			t.Parallel()
			cluster := &endpoint{id: "one"}
			server := httptest.NewUnstartedServer(cluster)
			link := &freezer{Listener: server.Listener}
			server.Listener, server.EnableHTTP2, server.Config.ErrorLog = link, pings, log.New(io.Discard, "", 0)
			server.StartTLS()
			defer server.Close()
			// A pod reads its CA from a file, for which client-go puts more around the transport.
			ca := filepath.Join(t.TempDir(), "ca.crt")
			if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
				t.Fatal(err)
			}
			p := timeouts{ping: 50 * time.Millisecond, silence: time.Second, check: 2 * time.Second}
			tracker, err := track(&rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{CAFile: ca}}, "", p)
			if err != nil {
				t.Fatal(err)
			}
			defer tracker.Close()
			response, err := (&http.Client{Transport: tracker}).Get(server.URL + "/api")
			if err != nil {
				t.Fatal(err)
			}
			_ = response.Body.Close()

			quiet, cancel := context.WithTimeout(t.Context(), p.silence*3/2)
			defer cancel()
			err = tracker.awaitSilence(quiet)
			cluster.mu.Lock()
			asked := cluster.checks - 1
			cluster.mu.Unlock()
			if !errors.Is(err, context.DeadlineExceeded) || (asked == 0) != pings {
				t.Errorf("a quiet server was asked %d times, and found to be: %v", asked, err)
			}

			tracker.timeouts.check = 100 * time.Millisecond // No answer will come, so there is no need to wait long.
			link.Lock()
			defer link.Unlock()
			frozen, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			if _, noticed := errors.AsType[*checkError](tracker.awaitSilence(frozen)); !noticed {
				t.Error("a frozen server went unnoticed")
			}
		})
	}
}
