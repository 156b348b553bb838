// Package demo runs a hub with spokes on this machine, for "axle sandbox" (RunSandbox) and "axle demo" (Run).
//
// A Fleet is the processes. A Story is the steps of the demo, and tests also run it against other hubs.
package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/axle-hub/axle/internal/sandbox"
	"github.com/axle-hub/axle/internal/sandbox/gitserver"
)

// Run starts a fleet, tells the story on it and ends it. With no dir it leaves no file behind.
func Run(ctx context.Context, dir string, out, progress io.Writer) error {
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty", dir)
	}
	start := time.Now()
	_, _ = fmt.Fprintf(out, "Starting a hub and the spokes %s: real API servers, with simulated pods and volumes\n", strings.Join(StorySpokes, ", "))
	err := withFleet(ctx, FleetOptions{Dir: dir, Spokes: StorySpokes, Progress: progress}, func(ctx context.Context, f *Fleet) error {
		story := Story{
			Hub: f.Hub, Spokes: f.Spokes, Enroll: f.Hub.SealSpoke, StartAgent: f.StartAgent,
			Dir: filepath.Join(f.dir, "repository"), Out: out,
		}
		if err := story.Run(ctx); err != nil {
			return err
		}
		_, _ = fmt.Fprintf(out, "\nDone in %s. The agents' peak memory: %s\n", time.Since(start).Round(time.Second), f.AgentMemory())
		return nil
	})
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return errors.New("interrupted")
	case dir == "":
		return fmt.Errorf("%w\nTo keep the logs, run it again with --dir", err)
	}
	return fmt.Errorf("%w\nThe logs are in %s", err, dir)
}

// SandboxOptions describes a fleet for a person to try things on.
type SandboxOptions struct {
	FleetOptions
	// Agents runs an agent on each spoke.
	Agents bool
	// Repository is a folder to serve as a git repository, if any.
	Repository string
}

// RunSandbox starts a fleet, says how to reach it, and runs it until ctx ends, which is no error.
func RunSandbox(ctx context.Context, o SandboxOptions, out io.Writer) error {
	var repository string
	if o.Repository != "" {
		server, err := gitserver.Start(o.Repository)
		if err != nil {
			return err
		}
		defer func() { _ = server.Close() }()
		repository = server.URL
	}
	_, _ = fmt.Fprintln(o.Progress, "Starting the clusters: real API servers, with simulated pods and volumes")
	err := withFleet(ctx, o.FleetOptions, func(ctx context.Context, f *Fleet) error {
		if err := f.Hub.Register(ctx, f.Spokes); err != nil {
			return err
		}
		if o.Agents {
			if err := f.Hub.JoinAgents(ctx, f.Spokes, f.StartAgent); err != nil {
				return err
			}
		}
		if err := f.describe(out, repository); err != nil {
			return err
		}
		<-ctx.Done()
		return context.Cause(ctx)
	})
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (f *Fleet) describe(out io.Writer, repository string) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	_, _ = fmt.Fprintf(table, "\nCLUSTER\tKUBECONFIG\n%s\t%s\n", hubName, f.Hub.Kubeconfig)
	for _, spoke := range f.Spokes {
		_, _ = fmt.Fprintf(table, "%s\t%s\n", spoke.Name, spoke.Kubeconfig)
	}
	_, _ = fmt.Fprintf(table, "\nGateway\t%s\nMetrics\thttp://%s/metrics\nLogs\t%s\n", f.GatewayAddress, f.MetricsAddress, f.dir)
	if repository != "" {
		_, _ = fmt.Fprintf(table, "Repository\t%s\n", repository)
	}
	_, _ = fmt.Fprintf(table, "\nReady, until Ctrl-C. To reach the hub from another terminal:\n\n  export KUBECONFIG=%s\n", f.Hub.Kubeconfig)
	return table.Flush()
}

// withFleet runs use on a new fleet, in a temporary folder if o names none. The context that use
// gets also ends if the hub or an agent does.
func withFleet(ctx context.Context, o FleetOptions, use func(context.Context, *Fleet) error) (err error) {
	if o.Dir == "" {
		if o.Dir, err = os.MkdirTemp("", "axle-sandbox-"); err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(o.Dir) }()
	}
	if o.Dir, err = filepath.Abs(o.Dir); err != nil {
		return err
	}
	running, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	f := &Fleet{dir: o.Dir, fail: fail, agents: map[string]*sandbox.Process{}}
	defer f.Close()
	if err := f.startClusters(ctx, o); err != nil {
		return err
	}
	if err := f.startHub(ctx, o.HubFlags); err != nil {
		return err
	}
	if err := use(running, f); err != nil {
		return cmp.Or(context.Cause(running), err)
	}
	return nil
}
