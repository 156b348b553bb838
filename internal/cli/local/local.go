// Package local has the commands that run a hub and its spokes on this machine. Their logic is in
// internal/sandbox/demo.
package local

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/axle-hub/axle/agent"
	"github.com/axle-hub/axle/internal/sandbox/demo"
)

// Commands returns the commands of this group.
func Commands() []*cobra.Command {
	return []*cobra.Command{sandboxCommand(), demoCommand(), agentCommand()}
}

func sandboxCommand() *cobra.Command {
	var o demo.SandboxOptions
	cmd := &cobra.Command{
		Use:   "sandbox [-- HUB-FLAG...]",
		Short: "Run a hub with dev, stage and prod on this machine",
		Long: `Run a hub and its spokes on loopback until interrupted, and print their kubeconfigs' paths.

Each cluster is a real kube-apiserver and kube-controller-manager, which are installed if they are
missing. Pods are only simulated. Flags after -- go to "axle hub".`,
		Example: "  axle sandbox\n  axle sandbox --spokes dev,prod-eu,prod-us --agents -- --log-level debug",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
				return errors.New("name the spokes with --spokes, and put the hub's flags after --")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			o.HubFlags, o.Progress = args, cmd.ErrOrStderr()
			return demo.RunSandbox(cmd.Context(), o, cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&o.Spokes, "spokes", []string{"dev", "stage", "prod"}, "The spokes' names")
	flags.BoolVar(&o.Agents, "agents", false, "Also run an agent on each spoke")
	flags.StringVar(&o.Repository, "repository", "", "Also serve the git repository in this folder, made if missing")
	flags.StringVar(&o.Dir, "dir", "", "Keep the kubeconfigs and logs in this folder")
	return cmd
}

func demoCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Take the example repository through a local fleet",
		Long: `Start a local fleet and, unattended, deliver the example repository to it from git: sealed
kubeconfigs, agents, drift and its repair, and a bad and a good rollout. Each step checks what it says.`,
		Example: "  axle demo\n  axle demo --dir demo-logs",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return demo.Run(cmd.Context(), dir, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	cmd.Flags().StringVar(&dir, "dir", "", "Keep the repository and the logs in this folder, which must be new or empty")
	return cmd
}

// agentCommand lets the sandbox and the demo run agents where only axle is installed.
func agentCommand() *cobra.Command {
	cmd := agent.Command()
	cmd.Use, cmd.Hidden = "agent", true
	return cmd
}
