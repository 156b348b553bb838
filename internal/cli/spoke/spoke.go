// Package spoke has "axle spoke", which adds, lists, drains and removes spokes. Most subcommands only
// edit the spoke's ProviderConfig, and leave the rest to the hub.
package spoke

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/axle-hub/axle/internal/cli/command"
	"github.com/axle-hub/axle/internal/cli/inspect/status"
	"github.com/axle-hub/axle/internal/trust/enrolment"
)

// Commands returns the commands of this group.
func Commands() []*cobra.Command {
	cmd := &cobra.Command{Use: "spoke", Short: "Add, list, drain and remove spokes"}
	cmd.AddCommand(
		addCommand(), tokenCommand(), listCommand(), removeCommand(), acceptCommand(), reclaimCommand(), drainCommand(),
		cordonCommand("cordon", "Keep new copies of claims off a spoke", cordon),
		cordonCommand("uncordon", "Let a cordoned or drained spoke take copies again", uncordon),
	)
	return []*cobra.Command{cmd}
}

func listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the spokes, with their Environments, modes and links",
		Example: "  axle spoke list\n  axle spoke list --environment prod -l region=eu -o yaml",
		Args:    cobra.NoArgs,
	}
	environment := cmd.Flags().String("environment", "", "List only this Environment's")
	selectorText := cmd.Flags().StringP("selector", "l", "", "List only those with these labels")
	s := command.NewSession(cmd)
	s.AddOutputFlag()
	s.CompleteFlag("environment", command.EnvironmentNames)
	s.Run(func(ctx context.Context, _ []string) error {
		selector, err := labels.Parse(*selectorText)
		if err != nil {
			return fmt.Errorf("read --selector: %w", err)
		}
		spokes, err := status.ListSpokes(ctx, s.Hub, *environment, selector)
		if err != nil {
			return err
		}
		return s.Print(spokes, spokes.Print)
	})
	return cmd
}

func tokenCommand() *cobra.Command {
	var (
		kube      command.KubeFlags
		namespace string
		ttl       time.Duration
	)
	cmd := &cobra.Command{
		Use:   "token NAME",
		Short: "Print a token with which a spoke's agent can join",
		Long: `Print a token with which one agent can join for a spoke, and nothing else.

The spoke's ProviderConfig may come before or after the token. Joining revokes the spoke's earlier agent.`,
		Example: `  axle spoke token edge-1 --context hub > token
  axle-agent --context edge-1 --hub hub.example.com:7443 --token-file token`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := kube.Client()
			if err != nil {
				return err
			}
			token, err := enrolment.IssueToken(cmd.Context(), c, namespace, args[0], ttl)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), token)
			return err
		},
	}
	kube.AddFlags(cmd.Flags())
	command.AddHubNamespaceFlag(cmd.Flags(), &namespace)
	cmd.Flags().DurationVar(&ttl, "ttl", time.Hour, "How long the token works, at most 168h")
	return cmd
}
