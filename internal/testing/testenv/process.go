package testenv

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/axle-hub/axle/internal/sandbox"
)

// A Process is a hub or an agent. It keeps its addresses and its log across restarts, and is killed
// when the test that made it ends. A panic or a data race in its log fails the suite.
type Process struct {
	// Flags follow the usual ones, and Env holds NAME=value pairs. Both are read at each start.
	Flags, Env []string
	// Program is "axle" or "axle-agent". It too is read at each start, and may be set to the path of another build.
	Program string
	// MetricsAddress and ProbeAddress are each a host and port.
	MetricsAddress, ProbeAddress string

	args    []string
	log     string
	current *sandbox.Process
}

func (e *Env) newProcess(t TB, program string, args, flags []string) *Process {
	t.Helper()
	p := &Process{Flags: flags, MetricsAddress: Address(t), ProbeAddress: Address(t), Program: program, log: e.WriteFile(t, program+".log", "")}
	p.args = append(slices.Clone(args), "--metrics-bind-address="+p.MetricsAddress, "--health-probe-bind-address="+p.ProbeAddress)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.processes = append(e.processes, p)
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() && p.current != nil {
			t.Logf("the end of %s:\n%s", p.log, clip(p.current.Tail(15)))
		}
	})
	return p
}

// Address returns a loopback host and port that nothing else gets until the test ends.
func Address(t TB) string {
	t.Helper()
	address, release, err := sandbox.ReserveAddress()
	must(t, err)
	t.Cleanup(release)
	return address
}

// Launch starts the process and does not wait for it to be ready.
func (p *Process) Launch(t TB) {
	t.Helper()
	if p.Running() {
		t.Fatalf("%s is running already", p.Program)
	}
	cmd := exec.Command(Program(t, p.Program), slices.Concat(p.args, p.Flags)...)
	cmd.Env = environment(p.Env)
	started, err := sandbox.StartProcess(cmd, p.log)
	must(t, err)
	p.current = started
}

// Start starts the process and waits for its /readyz.
func (p *Process) Start(t TB) {
	t.Helper()
	p.Launch(t)
	p.WaitReady(t)
}

// WaitReady waits until /readyz answers 200.
func (p *Process) WaitReady(t TB) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), max(Timeout(), defaultTimeout))
	defer cancel()
	must(t, p.current.WaitOK(ctx, http.DefaultClient, "http://"+p.ProbeAddress+"/readyz"))
}

// Running reports whether the process has been started and has not ended.
func (p *Process) Running() bool {
	if p.current == nil {
		return false
	}
	select {
	case <-p.current.Done():
		return false
	default:
		return true
	}
}

// WaitExit waits for the process to end by itself, and returns nil for exit code 0.
func (p *Process) WaitExit(t TB) error {
	t.Helper()
	Eventually(t, func() error { return Expect(!p.Running(), "%s is still running", p.Program) })
	return p.current.Wait()
}

// Stop sends SIGTERM, and fails the test unless the process ends cleanly.
func (p *Process) Stop(t TB) {
	t.Helper()
	if err := p.current.Stop(); err != nil {
		t.Errorf("%s did not stop cleanly: %v\n%s", p.Program, err, clip(p.current.Tail(15)))
	}
}

// Kill is kill -9. It does nothing to a process that is not running.
func (p *Process) Kill() {
	if p.current != nil {
		p.current.Kill()
	}
}

// Restart is Kill and then Start.
func (p *Process) Restart(t TB) {
	t.Helper()
	p.Kill()
	p.Start(t)
}

// PID returns the id of the latest run, for sending it other signals.
func (p *Process) PID() int { return p.current.PID() }

// Log returns what every run so far has printed.
func (p *Process) Log() string { return p.current.Log() }

// WaitLog waits until the log contains text.
func (p *Process) WaitLog(t TB, text string) {
	t.Helper()
	Eventually(t, func() error { return Expect(strings.Contains(p.Log(), text), "%s has not logged %q", p.Program, text) })
}

// Metrics scrapes the process.
func (p *Process) Metrics(t TB) Metrics {
	t.Helper()
	return scrape(t, http.DefaultClient, "http://"+p.MetricsAddress+"/metrics")
}

// PeakMemory returns the highest resident size of the current run, in bytes.
func (p *Process) PeakMemory(t TB) uint64 {
	t.Helper()
	peak, err := p.current.PeakMemory()
	must(t, err)
	return peak
}

var crashed = regexp.MustCompile(`(?m)^(?:panic: |fatal error: |WARNING: DATA RACE|.*Observed a panic).*(?:\n.*){0,30}`)

func (p *Process) crash() string {
	if p.current == nil {
		return ""
	}
	if found := crashed.FindString(p.Log()); found != "" {
		return fmt.Sprintf("%s holds a crash:\n%s", p.log, found)
	}
	return ""
}

var longLine = regexp.MustCompile(`(?m)^(.{500}).+$`)

func clip(text string) string { return longLine.ReplaceAllString(text, "$1…") }

// A Hub is the process "axle hub".
type Hub struct {
	*Process
	// GatewayAddress is the host and port that agents dial.
	GatewayAddress string
}

// NewHub prepares another hub on the cluster, without leader election unless flags turn it on.
// Start or Launch runs it.
func (c *Cluster) NewHub(t TB, flags ...string) *Hub {
	t.Helper()
	gateway := Address(t)
	args := []string{"hub", "--kubeconfig=" + c.Kubeconfig, "--gateway-bind-address=" + gateway, "--leader-elect=false"}
	return &Hub{Process: c.env.newProcess(t, "axle", args, flags), GatewayAddress: gateway}
}

// AgentOptions changes how an agent joins. All are optional.
type AgentOptions struct {
	// Hub is the address to dial. The default is the gateway of Env.Axle.
	Hub string
	// Token is the join token. The default is a new one from "axle spoke token".
	Token string
	// Kubeconfig is the path of the agent's credentials. The default is the cluster's administrator.
	Kubeconfig string
	Flags      []string
}

// NewAgent prepares an agent on the cluster for the ProviderConfig named spoke. It keeps its state in
// the namespace "agent-" + spoke, so that several can share a cluster. Start or Launch runs it.
func (e *Env) NewAgent(t TB, spoke string, c *Cluster, o AgentOptions) *Process {
	t.Helper()
	if o.Token == "" {
		o.Token = e.Run(t, "spoke", "token", spoke).OK(t)
	}
	if o.Hub == "" {
		o.Hub = e.Axle.GatewayAddress
	}
	return e.newProcess(t, "axle-agent", []string{
		"--kubeconfig=" + cmp.Or(o.Kubeconfig, c.Kubeconfig),
		"--namespace=agent-" + spoke,
		"--hub=" + o.Hub,
		"--token-file=" + e.WriteFile(t, "token", o.Token),
	}, o.Flags)
}

// StartAgent runs a NewAgent and waits until the ProviderConfig says that it is connected.
func (e *Env) StartAgent(t TB, spoke string, c *Cluster, flags ...string) *Process {
	t.Helper()
	agent := e.NewAgent(t, spoke, c, AgentOptions{Flags: flags})
	agent.Start(t)
	e.Hub.WaitCondition(t, ProviderConfig.Named(spoke), "AgentConnected", "True")
	return agent
}
