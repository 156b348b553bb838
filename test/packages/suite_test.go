// Package packages_test installs packages from a registry on loopback that has a private CA and
// demands a password.
package packages_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

const password = "open-sesame"

var (
	env testenv.Env

	configurationKind = testenv.KindOf("pkg.crossplane.io/v1", "Configuration")
	providerKind      = testenv.KindOf("pkg.crossplane.io/v1", "Provider")
	accountKind       = testenv.KindOf("v1", "ServiceAccount")

	// host is the registry's address, and dir holds its ca.pem and a config.json that logs in to it.
	host, dir        string
	registryRequests atomic.Int64
	// services maps the host and port of a Service to a loopback address, in place of the cluster's network.
	services sync.Map
	// stray is an address that the hub was refused.
	stray atomic.Value
)

func TestMain(m *testing.M) {
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		registryRequests.Add(1)
		if _, given, _ := r.BasicAuth(); given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="packages"`)
			http.Error(w, "a password is needed", http.StatusUnauthorized)
			return
		}
		images.ServeHTTP(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	host = server.Listener.Addr().String()

	login := fmt.Sprintf(`{"auths": {%q: {"username": "axle", "password": %q}}}`, host, password)
	dir = must(os.MkdirTemp("", "axle-registry-"))
	for name, content := range map[string][]byte{
		"ca.pem":      pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		"config.json": []byte(login),
	} {
		must(0, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}

	// Whatever the hub dials beyond loopback ends at this proxy, which knows only the tests' Services.
	network := httptest.NewServer(http.HandlerFunc(connectToService)).URL
	env.Main(m, testenv.Options{
		Spokes:         []string{"dev"},
		HubControllers: true,
		HubFlags:       []string{"--package-ca-file", filepath.Join(dir, "ca.pem"), "--package-registry", host},
		HubEnv:         append(startClouds(images), "HTTPS_PROXY="+network, "HTTP_PROXY="+network, "NO_PROXY=localhost"),
		Setup: func(t testenv.TB) {
			t.Cleanup(func() {
				_ = os.RemoveAll(dir)
				if address := stray.Load(); address != nil {
					t.Errorf("the hub tried to reach %s", address)
				}
			})
			env.Hub.Applyf(t, `{apiVersion: v1, kind: Secret, metadata: {name: registry, namespace: %s},
  type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: %q}}`, testenv.HubNamespace, login)
		},
	})
}

func connectToService(w http.ResponseWriter, r *http.Request) {
	address, known := services.Load(r.Host)
	if !known || r.Method != http.MethodConnect {
		stray.Store(r.Host)
		http.Error(w, "no such Service", http.StatusBadGateway)
		return
	}
	backend, err := net.Dial("tcp", address.(string))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	caller, buffered, err := http.NewResponseController(w).Hijack()
	if err == nil {
		_, _ = io.WriteString(caller, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(backend, buffered) }()
		_, _ = io.Copy(caller, backend)
		_ = caller.Close()
	}
	_ = backend.Close()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// install applies a package that logs in to the registry. spec is more of it, in YAML's flow style.
func install(t *testing.T, kind, name, image string, spec ...string) testenv.Ref {
	t.Helper()
	return env.Hub.Applyf(t, `{apiVersion: pkg.crossplane.io/v1, kind: %s, metadata: {name: %s},
  spec: {package: %q, packagePullSecrets: [{name: registry}], %s}}`, kind, name, image, strings.Join(spec, ", "))
}

func waitHealthy(t *testing.T, ref testenv.Ref) testenv.Resource {
	t.Helper()
	env.Hub.WaitCondition(t, ref, "Installed", "True")
	return env.Hub.WaitCondition(t, ref, "Healthy", "True")
}

func want(t *testing.T, r testenv.Resource, fields map[string]string) {
	t.Helper()
	for path, value := range fields {
		if got := r.Str(path); got != value {
			t.Errorf("%s has %s = %q, want %q", r.Ref(), path, got, value)
		}
	}
}
