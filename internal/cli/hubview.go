package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"

	"github.com/axle-hub/axle/internal/cli/deliver/rollout"
	"github.com/axle-hub/axle/internal/cli/lookup"
	"github.com/axle-hub/axle/internal/cli/table"
)

// hubView is what the commands that look at a hub, or steer it, have in common.
type hubView struct {
	kube      kubeFlags
	format    format
	namespace string

	cmd *cobra.Command
	hub rollout.Hub
}

// newHubView makes cmd connect to the hub and then call run.
func newHubView(cmd *cobra.Command, run func(ctx context.Context, v *hubView, args []string) error) *hubView {
	v := &hubView{cmd: cmd}
	v.kube.addFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		v.hub.Warn = warnOnce(cmd)
		err := v.connect()
		if err == nil {
			err = run(cmd.Context(), v, args)
		}
		if meta.IsNoMatchError(err) {
			return fmt.Errorf("this cluster is not an Axle hub: check --context, or run `axle doctor` (%w)", err)
		}
		return err
	}
	return v
}

func (v *hubView) connect() (err error) {
	if v.hub.WithWatch, err = v.kube.client(); err != nil {
		return err
	}
	cfg, err := v.kube.config()
	if err != nil {
		return err
	}
	if v.hub.Discovery, err = discovery.NewDiscoveryClientForConfig(cfg); err != nil {
		return err
	}
	v.hub.DefaultNamespace, _, err = v.kube.loader().Namespace()
	return err
}

// warnOnce returns a function that tells each new message on standard error.
func warnOnce(cmd *cobra.Command) func(string) {
	told := map[string]bool{}
	return func(message string) {
		if !told[message] {
			told[message] = true
			table.Printer{Out: cmd.ErrOrStderr()}.Line("Warning: ", message)
		}
	}
}

// printsData adds -o.
func (v *hubView) printsData() *hubView {
	v.format.addFlags(v.cmd.Flags())
	return v
}

// takesClaim adds -n, and completes the argument.
func (v *hubView) takesClaim() *hubView {
	v.cmd.Flags().StringVarP(&v.namespace, "namespace", "n", "", "The claim's namespace; otherwise the context's")
	return v.completeFlag("namespace", namespaceNames).completeArgs(claimNames)
}

func (v *hubView) claimNamespace() string { return cmp.Or(v.namespace, v.hub.DefaultNamespace) }

func (v *hubView) claim(ctx context.Context, given string) (lookup.Claim, error) {
	return v.hub.FindClaim(ctx, v.claimNamespace(), given)
}

// show prints data in the format of -o, or else what text writes.
func (v *hubView) show(data any, text func(table.Printer)) error {
	return v.showOn(v.cmd.OutOrStdout(), data, text)
}

func (v *hubView) showOn(out io.Writer, data any, text func(table.Printer)) error {
	return v.format.print(out, data, func(w io.Writer) {
		text(table.Printer{Out: w, Colour: table.Coloured(v.cmd.OutOrStdout())})
	})
}

func (v *hubView) sayf(format string, args ...any) error {
	return v.show(nil, func(s table.Printer) { s.Line(fmt.Sprintf(format, args...)) })
}

// await calls look until it has nothing left to wait for, and tells each new thing on standard error.
func (v *hubView) await(ctx context.Context, timeout time.Duration, look func() (waiting []string, err error)) error {
	var deadline <-chan time.Time
	if timeout > 0 {
		deadline = time.After(timeout)
	}
	progress, told := table.Printer{Out: v.cmd.ErrOrStderr()}, map[string]bool{}
	pace := wait.Backoff{Duration: 100 * time.Millisecond, Factor: 1.3, Cap: 2 * time.Second, Steps: 100}
	for {
		waiting, err := look()
		if err != nil || len(waiting) == 0 {
			return err
		}
		for _, line := range waiting {
			if !told[line] {
				told[line] = true
				progress.Line(line)
			}
		}
		select {
		case <-ctx.Done():
			return errors.New("interrupted; the hub carries on")
		case <-deadline:
			return fmt.Errorf("no longer waiting after %s, though the hub carries on: %s", timeout, waiting[0])
		case <-time.After(pace.Step()):
		}
	}
}
