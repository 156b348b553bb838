package secrets

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/axle-hub/axle/internal/cli/command"
	"github.com/axle-hub/axle/internal/content/sealedfile"
	"github.com/axle-hub/axle/internal/trust/hubid"
	"github.com/axle-hub/axle/internal/trust/sealing"
)

func keysCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "keys", Short: "Back up and restore the hub's sealing keys"}
	cmd.AddCommand(exportKeysCommand(), importKeysCommand())
	return cmd
}

// loadWithIDs also returns the IDs of the hub whose keys they are.
func (k keyringFlags) loadWithIDs(cmd *cobra.Command) (sealing.Keys, hubid.Set, error) {
	hub, keys, err := k.load(cmd)
	if err != nil {
		return nil, nil, err
	}
	ids, err := hubid.Load(cmd.Context(), hub, k.Namespace)
	return keys, ids, err
}

func exportKeysCommand() *cobra.Command {
	var ring keyringFlags
	cmd := &cobra.Command{
		Use:   "export [FILE]",
		Short: "Write the sealing keys to a file",
		Long: `Write the active sealing keys to a new file, or to standard output. They are not encrypted, and
open every SealedSecret: keep them as you would the secrets themselves. The hub's IDs go with them.`,
		Example: "  axle keys export keys.yaml\n  axle keys export --context old --namespace kube-system | axle keys import -",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			keys, ids, err := ring.loadWithIDs(cmd)
			if err != nil {
				return err
			}
			text, err := yaml.Marshal(keys.List(ring.Namespace, ids))
			if err != nil {
				return err
			}
			path := "-"
			if len(args) > 0 {
				path = args[0]
			}
			return command.WriteNewFile(cmd, path, func(w io.Writer) error {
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
		ring     keyringFlags
		from     string
		keysOnly bool
	)
	read := func(cmd *cobra.Command, paths []string) (sealing.Keys, hubid.Set, error) {
		if (from == "") == (len(paths) == 0) {
			return nil, nil, errors.New("give either files (- for standard input) or --from-namespace")
		}
		if from != "" {
			return keyringFlags{Kube: ring.Kube, Namespace: from}.loadWithIDs(cmd)
		}
		documents, err := readFilesOrInput(cmd, paths)
		if err != nil {
			return nil, nil, err
		}
		return sealedfile.KeysIn(documents)
	}
	cmd := &cobra.Command{
		Use:   "import {FILE... | --from-namespace NAMESPACE}",
		Short: "Add sealing keys from a backup, or from the Sealed Secrets controller",
		Long: `Add the sealing keys that the hub lacks. It replaces none, and the hub uses them at once.

The hub also gains the IDs of the hub that the keys come from, and takes what that one delivered
for its own. If both hubs are to go on running, pass --keys-only.`,
		Example: "  axle keys import keys.yaml\n  axle keys import --from-namespace kube-system",
		RunE: func(cmd *cobra.Command, args []string) error {
			keys, ids, err := read(cmd, args)
			if err != nil {
				return err
			}
			hub, err := ring.Kube.Client()
			if err != nil {
				return err
			}
			if keysOnly {
				ids = nil
			}
			report := func(what string, outcome sealing.Outcome) { _, _ = fmt.Fprintln(cmd.OutOrStdout(), what, outcome) }
			// The IDs go first: a key may unseal a spoke's credentials, and so start deliveries.
			err = sealing.ImportIDs(cmd.Context(), hub, ring.Namespace, ids, func(id string, o sealing.Outcome) { report("hub ID "+id, o) })
			if err != nil {
				return err
			}
			return keys.Import(cmd.Context(), hub, ring.Namespace, func(key sealing.Key, o sealing.Outcome) { report(key.Fingerprint, o) })
		},
	}
	ring.addFlags(cmd.Flags())
	cmd.Flags().StringVar(&from, "from-namespace", "", "Take the keys from this namespace of the same cluster")
	cmd.Flags().BoolVar(&keysOnly, "keys-only", false, "Leave out the other hub's IDs")
	return cmd
}
