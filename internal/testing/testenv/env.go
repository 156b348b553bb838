// Package testenv runs a suite of tests against real clusters and Axle's real programs.
//
//	var env testenv.Env
//
//	func TestMain(m *testing.M) { env.Main(m, testenv.Options{Spokes: []string{"dev"}}) }
//
//	func TestDelivery(t *testing.T) {
//		t.Parallel()
//		name, dev := testenv.Name(t), env.Spoke("dev")
//		env.Register(t, name, dev)
//		object := env.Hub.Applyf(t, objectYAML, name)
//		env.Hub.WaitCondition(t, object, "Ready", "True")
//		got := dev.Get(t, testenv.ConfigMap.In("default", name)).Str("data.greeting")
//	}
//
// A suite's tests share its clusters and keep apart by unique names. A test that stops the hub or
// a cluster, or counts requests, must not be parallel.
//
// AXLE_TEST_TIMEOUT sets how long each wait lasts. AXLE_TEST_BIN names a folder with programs that
// are already built. Otherwise they are built on first use, with the race detector if the test is.
package testenv

import (
	"context"
	"flag"
	"fmt"
	"os"
	"runtime"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/axle-hub/axle/internal/sandbox"
)

// Options says what a suite needs. A cluster costs a few seconds, and controllers one more.
type Options struct {
	// Spokes names the clusters to start beside the hub's. The hub knows of none until Register.
	Spokes []string
	// HubControllers and SpokeControllers add kube-controller-manager and the simulated kubelet,
	// which garbage collection, deleting a namespace and the status of workloads need. The garbage
	// collector takes up to 30 seconds to notice a new CRD.
	HubControllers, SpokeControllers bool
	// NoHub starts the hub's cluster, but not "axle hub". With no Spokes, that is one bare cluster.
	NoHub bool
	// HubFlags follow the usual flags of "axle hub". HubEnv holds NAME=value pairs for it.
	HubFlags, HubEnv []string
	// Setup runs once, before the tests. Its cleanups run after them.
	Setup func(t TB)
}

// Env is a suite's clusters and hub. It is valid once Main runs the tests.
type Env struct {
	// Hub is the hub's cluster.
	Hub *Cluster
	// Axle is the process "axle hub", or nil with NoHub.
	Axle *Hub

	dir     string
	sandbox *sandbox.Sandbox
	spokes  map[string]*Cluster

	mu        sync.Mutex
	processes []*Process
}

// Main starts the environment, runs the tests, cleans up and exits. After a failure it keeps the logs.
func (e *Env) Main(m *testing.M, o Options) {
	ctrllog.SetLogger(logr.Discard())
	suite := &suiteTB{}
	if suite.run(func() { e.start(suite, o) }); !suite.Failed() {
		testsRunning.Store(true)
		if m.Run() != 0 {
			suite.failed.Store(true)
		}
	}
	suite.cleanUp()
	for _, p := range e.processes {
		if report := p.crash(); report != "" {
			suite.Errorf("%s", report)
		}
	}
	if suite.Failed() {
		suite.Logf("FAIL: the logs are in %s", e.dir)
		os.Exit(1)
	}
	_ = os.RemoveAll(e.dir)
	os.Exit(0)
}

func (e *Env) start(t TB, o Options) {
	var err error
	e.dir, err = os.MkdirTemp("", "axle-test-")
	must(t, err)
	if !o.NoHub {
		go func() { _, _ = programs["axle"]() }() // builds while the clusters start
	}
	servers, err := sandbox.FindServers(context.Background(), os.Stderr)
	must(t, err)
	if flag.Parse(); flag.Lookup("test.bench").Value.String() == "" {
		// Suites run side by side. A server that may use every core spends a fifth of its time on
		// waking threads that find no work.
		servers.Env = []string{fmt.Sprintf("GOMAXPROCS=%d", max(1, runtime.NumCPU()/2))}
	}
	e.sandbox, err = sandbox.New(context.Background(), e.dir, servers)
	must(t, err)
	t.Cleanup(e.sandbox.Close)

	specs := []sandbox.Spec{{Name: "hub", Controllers: o.HubControllers}}
	for _, name := range o.Spokes {
		specs = append(specs, sandbox.Spec{Name: name, Controllers: o.SpokeControllers})
	}
	clusters, err := e.sandbox.Start(context.Background(), specs...)
	must(t, err)
	e.Hub, e.spokes = newCluster(t, e, clusters[0]), map[string]*Cluster{}
	for _, c := range clusters[1:] {
		e.spokes[c.Name] = newCluster(t, e, c)
	}

	if !o.NoHub {
		e.Axle = e.Hub.NewHub(t, o.HubFlags...)
		e.Axle.Env = o.HubEnv
		e.Axle.Start(t)
	}
	if o.Setup != nil {
		o.Setup(t)
	}
}

// Spoke returns one of the clusters named in Options.Spokes.
func (e *Env) Spoke(name string) *Cluster {
	c, ok := e.spokes[name]
	if !ok {
		panic(fmt.Sprintf("testenv: %q is not in Options.Spokes", name))
	}
	return c
}

// StartCluster starts one more cluster, which stops when t ends. Its name is unique if spec has none.
func (e *Env) StartCluster(t TB, spec sandbox.Spec) *Cluster {
	t.Helper()
	if spec.Name == "" {
		spec.Name = Name(t)
	}
	clusters, err := e.sandbox.Start(context.Background(), spec)
	must(t, err)
	t.Cleanup(clusters[0].Stop)
	return newCluster(t, e, clusters[0])
}

// WriteFile writes a file with a unique name that ends in name, and returns its path.
func (e *Env) WriteFile(t TB, name, content string) string {
	t.Helper()
	f, err := os.CreateTemp(e.dir, "*-"+name)
	must(t, err)
	_, err = f.WriteString(content)
	must(t, err)
	must(t, f.Close())
	return f.Name()
}
