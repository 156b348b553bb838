package demo

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/axle-hub/axle/internal/sandbox"
)

const hubName = "hub"

// FleetOptions describes a local fleet.
type FleetOptions struct {
	// Dir holds the kubeconfigs and the logs. It belongs to the caller.
	Dir string
	// Spokes names the clusters beside the hub.
	Spokes []string
	// HubFlags follow the fleet's own flags for "axle hub".
	HubFlags []string
	// Progress hears about the installation of the Kubernetes servers.
	Progress io.Writer
}

// A Fleet is local clusters, with "axle hub" running on the first of them.
type Fleet struct {
	Hub    *Hub
	Spokes []Spoke
	// GatewayAddress is what agents dial, and MetricsAddress serves the hub's /metrics.
	GatewayAddress, MetricsAddress string

	dir string
	// fail is called when the hub or an agent ends.
	fail context.CancelCauseFunc

	mu      sync.Mutex
	agents  map[string]*sandbox.Process
	closers []func()
}

func (f *Fleet) startClusters(ctx context.Context, o FleetOptions) error {
	var specs []sandbox.Spec
	names := append([]string{hubName}, o.Spokes...)
	for i, name := range names {
		if len(validation.IsDNS1123Label(name)) > 0 || slices.Contains(names[:i], name) {
			return fmt.Errorf("a spoke cannot be named %q: each cluster needs a name of its own, in lower-case letters, digits and dashes", name)
		}
		specs = append(specs, sandbox.Spec{Name: name, Controllers: true})
	}
	servers, err := sandbox.FindServers(ctx, o.Progress)
	if err != nil {
		return err
	}
	box, err := sandbox.New(ctx, o.Dir, servers)
	if err != nil {
		return err
	}
	f.atClose(box.Close)
	clusters, err := box.Start(ctx, specs...)
	if err != nil {
		return err
	}
	for _, c := range clusters[1:] {
		f.Spokes = append(f.Spokes, Spoke{Name: c.Name, Kubeconfig: c.Kubeconfig})
	}
	axle, err := os.Executable()
	if err != nil {
		return err
	}
	f.Hub, err = NewHub(axle, clusters[0].Kubeconfig)
	return err
}

// startHub returns once the hub is ready. It knows of no spoke yet.
func (f *Fleet) startHub(ctx context.Context, flags []string) (err error) {
	if f.GatewayAddress, err = f.address(); err != nil {
		return err
	}
	if f.MetricsAddress, err = f.address(); err != nil {
		return err
	}
	_, err = f.launch(ctx, filepath.Join(f.dir, hubName, "axle.log"), append([]string{
		f.Hub.axle, "hub", "--kubeconfig=" + f.Hub.Kubeconfig, "--leader-elect=false",
		"--gateway-bind-address=" + f.GatewayAddress, "--metrics-bind-address=" + f.MetricsAddress,
	}, flags...))
	return err
}

// StartAgent runs an agent for the spoke, and returns once it has joined.
func (f *Fleet) StartAgent(ctx context.Context, spoke Spoke, token string) error {
	tokenFile := filepath.Join(f.dir, spoke.Name, "token")
	if err := os.WriteFile(tokenFile, []byte(token), 0o600); err != nil {
		return err
	}
	agent, err := f.launch(ctx, filepath.Join(f.dir, spoke.Name, "axle-agent.log"), append(f.agentCommand(),
		"--kubeconfig="+spoke.Kubeconfig, "--hub="+f.GatewayAddress, "--token-file="+tokenFile, "--metrics-bind-address=0"))
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.agents[spoke.Name] = agent
	return nil
}

// agentCommand prefers the agent's own program, beside axle or on PATH, to the copy inside axle.
func (f *Fleet) agentCommand() []string {
	for _, name := range []string{filepath.Join(filepath.Dir(f.Hub.axle), "axle-agent"), "axle-agent"} {
		if path, err := exec.LookPath(name); err == nil {
			return []string{path}
		}
	}
	return []string{f.Hub.axle, "agent"}
}

// AgentMemory describes each agent's peak resident size.
func (f *Fleet) AgentMemory() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	var figures []string
	for _, spoke := range f.Spokes {
		if agent := f.agents[spoke.Name]; agent != nil {
			peak, err := agent.PeakMemory()
			if err != nil {
				return "not measured on this system"
			}
			figures = append(figures, fmt.Sprintf("%s %.1f MiB", spoke.Name, float64(peak)/(1<<20)))
		}
	}
	text := strings.Join(figures, ", ")
	if len(f.agentCommand()) > 1 {
		text += " (run from axle, as axle-agent is not installed; that program is smaller)"
	}
	return text
}

// launch starts the hub or an agent, and waits for its /readyz.
func (f *Fleet) launch(ctx context.Context, log string, command []string) (*sandbox.Process, error) {
	probes, err := f.address()
	if err != nil {
		return nil, err
	}
	p, err := sandbox.StartProcess(exec.Command(command[0], append(command[1:], "--health-probe-bind-address="+probes)...), log)
	if err != nil {
		return nil, err
	}
	f.atClose(p.Kill)
	if err := p.WaitOK(ctx, http.DefaultClient, "http://"+probes+"/readyz"); err != nil {
		return nil, err
	}
	go func() {
		_ = p.Wait()
		f.fail(fmt.Errorf("the process that logs to %s ended:\n%s", log, p.Tail(15)))
	}()
	return p, nil
}

func (f *Fleet) address() (string, error) {
	address, release, err := sandbox.ReserveAddress()
	if err == nil {
		f.atClose(release)
	}
	return address, err
}

func (f *Fleet) atClose(closer func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closers = append(f.closers, closer)
}

// Close ends every process, the latest first.
func (f *Fleet) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, closer := range slices.Backward(f.closers) {
		closer()
	}
	f.closers = nil
}
