package delivery_test

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

// mode is one of the design's three ways to reach a spoke.
type mode string

const (
	withAgent mode = "agent"
	alone     mode = "alone"
	pull      mode = "pull"
)

var modes = []mode{withAgent, alone, pull}

// spoke is a ProviderConfig for the suite's one spoke cluster, with its agent if the mode has one.
type spoke struct {
	name  string
	mode  mode
	ref   testenv.Ref
	agent *testenv.Process
	// hubs and agents stand between the cluster and each program. gateway is the agent's way to the hub.
	hubs, agents *recorder
	gateway      *testenv.Proxy
}

// newSpoke registers a spoke. Its agent has the right to write only in pull mode.
func newSpoke(t testenv.TB, name string, m mode) *spoke {
	t.Helper()
	s := &spoke{name: name, mode: m, hubs: newRecorder(t), agents: newRecorder(t)}
	rights := observer
	if m == pull {
		s.ref, rights = env.Hub.Applyf(t, pulling, name), applier
	} else {
		s.ref = env.RegisterConfig(t, name, s.hubs.config(applier))
	}
	if m != alone {
		cluster.Applyf(t, agentsHome, name)
		s.gateway = testenv.NewProxy(t, env.Axle.GatewayAddress)
		s.agent = env.NewAgent(t, name, cluster, testenv.AgentOptions{
			Hub: s.gateway.Address, Flags: []string{"--log-level=debug"},
			Kubeconfig: env.WriteFile(t, "kubeconfig", testenv.Kubeconfig(t, s.agents.config(rights))),
		})
		s.agent.Start(t)
		t.Cleanup(func() { emitted.addProcess(t, "the agent of "+name, s.agent) })
		env.Hub.WaitCondition(t, s.ref, "AgentConnected", "True")
	}
	env.Hub.WaitCondition(t, s.ref, "Reachable", "True")
	return s
}

const pulling = `{apiVersion: kubernetes.crossplane.io/v1alpha1, kind: ProviderConfig, metadata: {name: %s}, spec: {credentials: {source: Agent}}}`

// agentsHome lets a read-only agent keep its certificate.
const agentsHome = `
apiVersion: v1
kind: Namespace
metadata: {name: agent-%[1]s}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: agent, namespace: agent-%[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, namespace: default, name: observer}]
`

// writes lists the writes of hub and agent whose path has the text in it.
func (s *spoke) writes(text string) []string {
	keep := func(r request) bool {
		return r.method != http.MethodGet && strings.Contains(r.path, text) && !strings.Contains(r.path, "/namespaces/agent-")
	}
	return slices.Concat(s.hubs.seen(keep), s.agents.seen(keep))
}

// recorder is an HTTP proxy to the cluster that notes each request, behind a link that a test can break.
type recorder struct {
	*testenv.Proxy
	ca []byte

	mu       sync.Mutex
	requests []request
}

type request struct {
	method, path, token string
	watch, open         bool
	// conflicted is set if the server turned it down because another writer came first.
	conflicted bool
}

func newRecorder(t testenv.TB) *recorder {
	t.Helper()
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(cluster.Config()))
	if err != nil {
		t.Fatalf("%v", err)
	}
	quiet := log.New(io.Discard, "", 0)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: cluster.Address})
	proxy.Transport, proxy.FlushInterval, proxy.ErrorLog = transport, -1, quiet

	d := &recorder{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		i := d.note(req)
		defer d.amend(i, func(q *request) { q.open = false })
		proxy := *proxy
		proxy.ModifyResponse = func(reply *http.Response) error {
			d.amend(i, func(q *request) { q.conflicted = reply.StatusCode == http.StatusConflict })
			return nil
		}
		proxy.ServeHTTP(w, req)
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, quiet
	server.StartTLS()
	t.Cleanup(func() { _ = server.Config.Close() })
	d.Proxy = testenv.NewProxy(t, server.Listener.Addr().String())
	d.ca = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return d
}

func (d *recorder) note(req *http.Request) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	i, token := len(d.requests), strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")
	d.requests = append(d.requests, request{req.Method, req.URL.Path, token, req.URL.Query().Has("watch"), true, false})
	return i
}

func (d *recorder) amend(i int, change func(*request)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change(&d.requests[i])
}

// config leads an account through the recorder.
func (d *recorder) config(account *rest.Config) *rest.Config {
	return &rest.Config{Host: "https://" + d.Address, BearerToken: account.BearerToken, TLSClientConfig: rest.TLSClientConfig{CAData: d.ca}}
}

func (d *recorder) seen(keep func(request) bool) (lines []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, r := range d.requests {
		if keep(r) {
			lines = append(lines, r.method+" "+r.path)
		}
	}
	return lines
}

// waitWatching waits until a watch of the resource, named by its plural, is open or is not.
func (d *recorder) waitWatching(t testenv.TB, resource string, want bool) {
	t.Helper()
	testenv.Eventually(t, func() error {
		open := d.seen(func(r request) bool { return r.watch && r.open && strings.HasSuffix(r.path, "/"+resource) })
		return testenv.Expect(len(open) > 0 == want, "the open watches of %s are %v", resource, open)
	})
}
