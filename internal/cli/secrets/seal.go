package secrets

import (
	"bytes"
	"cmp"
	"crypto/rsa"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/cli/command"
	"github.com/axle-hub/axle/internal/cli/output"
	"github.com/axle-hub/axle/internal/content/manifest"
	"github.com/axle-hub/axle/internal/content/sealedfile"
	"github.com/axle-hub/axle/internal/trust/sealing"
)

// keyringFlags say where a hub keeps its sealing keys.
type keyringFlags struct {
	Kube      command.KubeFlags
	Namespace string
}

func (k *keyringFlags) addFlags(flags *pflag.FlagSet) {
	k.Kube.AddFlags(flags)
	command.AddHubNamespaceFlag(flags, &k.Namespace)
}

// load returns at least one key, and warns of those that it cannot read. It returns its client also
// if the hub refuses the read.
func (k keyringFlags) load(cmd *cobra.Command) (client.Client, sealing.Keys, error) {
	hub, err := k.Kube.Client()
	if err != nil {
		return nil, nil, err
	}
	keys, err := sealing.LoadKeys(cmd.Context(), hub, k.Namespace, func(err error) { cmd.PrintErrln("Warning:", err) })
	if err == nil && len(keys) == 0 {
		err = fmt.Errorf("there is no sealing key in namespace %s: a hub makes one there, unless it runs with --unseal=false", k.Namespace)
	}
	return hub, keys, err
}

// certificate returns the current key's certificate. A user who may not read the keys gets the one that the hub publishes.
func (k keyringFlags) certificate(cmd *cobra.Command) ([]byte, error) {
	hub, keys, err := k.load(cmd)
	if !apierrors.IsForbidden(err) {
		key, _ := keys.Current()
		return key.CertificatePEM, err
	}
	return sealing.PublishedCertificate(cmd.Context(), hub, k.Namespace)
}

// CertFlags choose the certificate to seal with: a file, or that of a hub.
type CertFlags struct {
	keyringFlags
	file string
}

// AddFlags adds --cert, and the flags that choose a hub and its namespace.
func (c *CertFlags) AddFlags(flags *pflag.FlagSet) {
	c.addFlags(flags)
	flags.StringVar(&c.file, "cert", "", `Seal with this file from "axle cert", and do not ask the hub`)
}

// PublicKey returns the certificate's key.
func (c *CertFlags) PublicKey(cmd *cobra.Command) (*rsa.PublicKey, error) {
	if c.file == "" {
		pem, err := c.certificate(cmd)
		if err != nil {
			return nil, err
		}
		return sealing.ParseCertificate(pem)
	}
	pem, err := os.ReadFile(c.file)
	if err != nil {
		return nil, err
	}
	public, err := sealedfile.ParseCertificate(pem)
	if err != nil {
		return nil, fmt.Errorf("read the certificate in %s: %w", c.file, err)
	}
	return public, nil
}

func certCommand() *cobra.Command {
	var ring keyringFlags
	cmd := &cobra.Command{
		Use:     "cert",
		Short:   "Print the hub's sealing certificate",
		Long:    `Print the certificate of the hub's newest sealing key, for "kubeseal --cert" or "axle seal --cert". It is public.`,
		Example: "  axle cert > cert.pem",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			pem, err := ring.certificate(cmd)
			if err == nil {
				_, err = cmd.OutOrStdout().Write(pem)
			}
			return err
		},
	}
	ring.addFlags(cmd.Flags())
	return cmd
}

func sealCommand() *cobra.Command {
	var (
		cert   CertFlags
		scope  sealing.Scope
		format output.Format
	)
	cmd := &cobra.Command{
		Use:   "seal [FILE...]",
		Short: "Turn Secrets into SealedSecrets that can live in git",
		Long:  "Read Secrets from files or standard input, and print SealedSecrets that only the hub can open.",
		Example: `  kubectl create secret generic db -n dev --from-literal=password=s3cret --dry-run=client -o yaml | axle seal
  axle seal --cert cert.pem --scope namespace-wide secret.yaml`,
		RunE: func(cmd *cobra.Command, args []string) error {
			public, err := cert.PublicKey(cmd)
			if err != nil {
				return err
			}
			documents, err := readFilesOrInput(cmd, args)
			if err != nil {
				return err
			}
			var chosen *sealing.Scope
			if cmd.Flags().Changed("scope") {
				chosen = &scope
			}
			sealed, err := sealedfile.SealDocuments(documents, public, chosen)
			if err != nil {
				return err
			}
			format = cmp.Or(format, output.YAML)
			var text bytes.Buffer
			for i, s := range sealed {
				if i > 0 && format == output.YAML {
					text.WriteString("---\n")
				}
				if err := format.Print(&text, s, nil); err != nil {
					return err
				}
			}
			_, err = text.WriteTo(cmd.OutOrStdout())
			return err
		},
	}
	cert.AddFlags(cmd.Flags())
	format.AddFlag(cmd.Flags())
	cmd.Flags().Var(&scope, "scope", "strict, namespace-wide or cluster-wide; otherwise what the Secret's annotations ask for")
	return cmd
}

// readFilesOrInput reads standard input for "-", or if there are no paths.
func readFilesOrInput(cmd *cobra.Command, paths []string) ([]manifest.Document, error) {
	if len(paths) == 0 || len(paths) == 1 && paths[0] == "-" {
		return manifest.Read("standard input", cmd.InOrStdin())
	}
	return manifest.ReadPaths(paths...)
}
