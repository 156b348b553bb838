package admin

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/axle-hub/axle/internal/cli/admin/doctor"
	"github.com/axle-hub/axle/internal/cli/command"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check an installation, and say how to mend each finding",
		Long: `Checks the hub's APIs, leader and keys, and the state of all that it reconciles. It changes nothing.
It fails if it finds a problem, and not for a warning.`,
		Example: "  axle doctor\n  axle doctor --context hub -o json",
		Args:    cobra.NoArgs,
	}
	var namespace string
	command.AddHubNamespaceFlag(cmd.Flags(), &namespace)
	s := command.NewSession(cmd)
	s.AddOutputFlag()
	s.CompleteFlag("namespace", command.NamespaceNames)
	s.Run(func(ctx context.Context, _ []string) error {
		report := doctor.Run(ctx, s.Hub, namespace)
		err := s.Print(report, report.Print)
		if err == nil && report.Failed() {
			return errors.New("the installation has problems")
		}
		return err
	})
	return cmd
}
