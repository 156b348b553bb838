package admin

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/axle-hub/axle/internal/cli/admin/backup"
	"github.com/axle-hub/axle/internal/cli/command"
)

func backupCommand() *cobra.Command {
	var (
		kube           command.KubeFlags
		scope          backup.Scope
		keys, keyFiles []string
		passphraseFile string
	)
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Write the hub's state to an encrypted file",
		Long: "Write the hub's state, with its sealing keys and its agents' CA, to a new file that is encrypted with age. " +
			"With - for FILE it goes to standard output.",
		Example: "  axle backup hub.age --recipients-file operators.txt\n  axle backup hub.age --passphrase-file passphrase.txt",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			recipients, err := backup.Recipients(keys, keyFiles, passphraseFile)
			if err != nil {
				return err
			}
			hub, err := kube.Client()
			if err != nil {
				return err
			}
			return command.WriteNewFile(cmd, args[0], func(w io.Writer) error {
				b, err := backup.Take(cmd.Context(), hub, scope)
				if err != nil {
					return err
				}
				cmd.PrintErrf("Writing %d resources\n", len(b.Resources))
				return b.Write(w, recipients...)
			})
		},
	}
	flags := cmd.Flags()
	kube.AddFlags(flags)
	command.AddHubNamespaceFlag(flags, &scope.Namespace)
	flags.StringSliceVar(&scope.ExtraNamespaces, "include-namespace", nil, "Further namespaces to take all Secrets and ConfigMaps from")
	flags.StringSliceVarP(&keys, "recipient", "r", nil, "Encrypt for this age public key")
	flags.StringArrayVarP(&keyFiles, "recipients-file", "R", nil, "Encrypt for the age public keys in this file, one on each line")
	flags.StringVar(&passphraseFile, "passphrase-file", "", "Encrypt with the passphrase in this file")
	cmd.MarkFlagsOneRequired("recipient", "recipients-file", "passphrase-file")
	cmd.MarkFlagsMutuallyExclusive("recipient", "passphrase-file")
	cmd.MarkFlagsMutuallyExclusive("recipients-file", "passphrase-file")
	return cmd
}
