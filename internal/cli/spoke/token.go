package spoke

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/axle-hub/axle/internal/cli/command"
	"github.com/axle-hub/axle/internal/trust/enrolment"
)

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
