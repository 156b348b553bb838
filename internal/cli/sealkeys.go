package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/axle-hub/axle/internal/sealing"
)

func sealingKeysCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "keys", Short: "Back up and restore the hub's sealing keys"}
	cmd.AddCommand(exportKeysCommand(), importKeysCommand())
	return cmd
}

func exportKeysCommand() *cobra.Command {
	var ring keyringFlags
	cmd := &cobra.Command{
		Use:   "export [FILE]",
		Short: "Write the sealing keys to a file",
		Long: `Write the active sealing keys to a new file, or to standard output. They are not encrypted, and
open every SealedSecret: keep them as you would the secrets themselves.`,
		Example: "  axle keys export keys.yaml\n  axle keys export --context old --namespace kube-system | axle keys import -",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			keys, err := ring.load(cmd)
			if err != nil {
				return err
			}
			text, err := yaml.Marshal(keys.List(ring.namespace))
			if err != nil {
				return err
			}
			path := "-"
			if len(args) > 0 {
				path = args[0]
			}
			return writeNewFile(cmd, path, func(w io.Writer) error {
				_, err := w.Write(text)
				return err
			})
		},
	}
	ring.addFlags(cmd.Flags())
	return cmd
}

func importKeysCommand() *cobra.Command {
	var (
		ring keyringFlags
		from string
	)
	read := func(cmd *cobra.Command, paths []string) (sealing.Keys, error) {
		if (from == "") == (len(paths) == 0) {
			return nil, errors.New("give either files (- for standard input) or --from-namespace")
		}
		if from != "" {
			return keyringFlags{kube: ring.kube, namespace: from}.load(cmd)
		}
		documents, err := readFilesOrInput(cmd, paths)
		if err != nil {
			return nil, err
		}
		return sealing.KeysIn(documents)
	}
	cmd := &cobra.Command{
		Use:     "import {FILE... | --from-namespace NAMESPACE}",
		Short:   "Add sealing keys from a backup, or from the Sealed Secrets controller",
		Long:    "Add the sealing keys that the hub lacks. It replaces none, and the hub uses them at once.",
		Example: "  axle keys import keys.yaml\n  axle keys import --from-namespace kube-system",
		RunE: func(cmd *cobra.Command, args []string) error {
			keys, err := read(cmd, args)
			if err != nil {
				return err
			}
			hub, err := ring.kube.client()
			if err != nil {
				return err
			}
			return keys.Import(cmd.Context(), hub, ring.namespace, func(key sealing.Key, outcome sealing.Outcome) {
				_, _ = fmt.Fprintf(cmd.OutOrStdout(), "%s %s\n", key.Fingerprint, outcome)
			})
		},
	}
	ring.addFlags(cmd.Flags())
	cmd.Flags().StringVar(&from, "from-namespace", "", "Take the keys from this namespace of the same cluster")
	return cmd
}
