package admin

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/axle-hub/axle/internal/cli/admin/backup"
	"github.com/axle-hub/axle/internal/cli/command"
	"github.com/axle-hub/axle/internal/cli/output"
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

func restoreCommand() *cobra.Command {
	var (
		kube           command.KubeFlags
		format         output.Format
		options        backup.RestoreOptions
		keyFiles       []string
		passphraseFile string
		check          bool
	)
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Load a backup into an empty cluster",
		Long: "Load a backup into an empty cluster, before or after a hub starts there. It overwrites and deletes nothing. " +
			"After an interruption, run it again. With - for FILE it reads standard input.",
		Example: "  axle restore hub.age --identity key.txt --check\n  axle restore hub.age --identity key.txt",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			b, err := readBackup(cmd, args[0], keyFiles, passphraseFile)
			if err != nil {
				return err
			}
			if check {
				return printContents(cmd.OutOrStdout(), format, b)
			}
			hub, err := kube.Client()
			if err != nil {
				return err
			}
			begun := false
			options.Progress = func(stage string, resources int) {
				begun = true
				cmd.PrintErrf("Restoring %s: %d\n", stage, resources)
			}
			result, err := b.Restore(cmd.Context(), hub, options)
			if !begun {
				return err
			}
			return errors.Join(err, format.Print(cmd.OutOrStdout(), result, func(w io.Writer) { printRestored(w, result) }))
		},
	}
	flags := cmd.Flags()
	kube.AddFlags(flags)
	format.AddFlag(flags)
	flags.StringArrayVarP(&keyFiles, "identity", "i", nil, "Decrypt with the age private keys in this file")
	flags.StringVar(&passphraseFile, "passphrase-file", "", "Decrypt with the passphrase in this file")
	flags.BoolVar(&check, "check", false, "Only verify the file and count what it holds; needs no cluster")
	flags.BoolVar(&options.Merge, "merge", false, "Add what is missing to a cluster that is not empty")
	flags.BoolVar(&options.KeepGoing, "keep-going", false, "Go on past resources that cannot be restored")
	cmd.MarkFlagsOneRequired("identity", "passphrase-file")
	cmd.MarkFlagsMutuallyExclusive("identity", "passphrase-file")
	return cmd
}

func readBackup(cmd *cobra.Command, path string, keyFiles []string, passphraseFile string) (*backup.Backup, error) {
	identities, err := backup.Identities(keyFiles, passphraseFile)
	if err != nil {
		return nil, err
	}
	if path == "-" {
		return backup.Read(cmd.InOrStdin(), identities...)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return backup.Read(file, identities...)
}

func printContents(out io.Writer, format output.Format, b *backup.Backup) error {
	kinds := map[string]int{}
	for _, u := range b.Resources {
		kinds[u.GroupVersionKind().GroupKind().String()]++
	}
	return format.Print(out, map[string]any{"created": b.Created, "namespace": b.Namespace, "kinds": kinds}, func(w io.Writer) {
		_, _ = fmt.Fprintf(w, "Taken at %s from the hub in %s\n", b.Created.Format(time.RFC3339), b.Namespace)
		for _, kind := range slices.Sorted(maps.Keys(kinds)) {
			_, _ = fmt.Fprintf(w, "  %s\t%d\n", kind, kinds[kind])
		}
	})
}

func printRestored(w io.Writer, result backup.Result) {
	_, _ = fmt.Fprintf(w, "%d created, %d already there, %d failed\n", result.Created, result.Existing, len(result.Failed))
	for _, name := range result.Revived {
		_, _ = fmt.Fprintf(w, "%s was being deleted, and is back: delete it again if it should go\n", name)
	}
	for _, failure := range result.Failed {
		_, _ = fmt.Fprintln(w, failure)
	}
}
