package admin

import (
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/axle-hub/axle/hub"
	"github.com/axle-hub/axle/internal/cli/command"
	"github.com/axle-hub/axle/internal/trust/logs"
)

func hubCommand() *cobra.Command {
	var (
		kube    command.KubeFlags
		logging logs.Options
		options hub.Options
	)
	cmd := &cobra.Command{
		Use:     "hub",
		Short:   "Run the hub",
		Long:    "Run the hub on a cluster. It installs its own CRDs, and keeps all of its state in that cluster's API.",
		Example: "  axle hub --kubeconfig hub.kubeconfig\n  axle hub --leader-elect --log-format console",
		Args:    cobra.NoArgs,
		// This replaces the root's hook, because controller-runtime keeps only the first logger that is set.
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			logger, err := logging.New()
			if err != nil {
				return err
			}
			log.SetLogger(logger)
			cmd.SetContext(log.IntoContext(cmd.Context(), logger))
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := kube.Config()
			if err != nil {
				return err
			}
			return hub.Run(cmd.Context(), cfg, &options)
		},
	}
	kube.AddFlags(cmd.Flags())
	logging.AddFlags(cmd.Flags())
	options.AddFlags(cmd.Flags())
	return cmd
}
