package spoke

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/axle-hub/axle/internal/cli/command"
	"github.com/axle-hub/axle/internal/cli/secrets"
)

type addOptions struct {
	cert    secrets.CertFlags
	from    command.KubeFlags
	account serviceAccount
	labels  map[string]string
	dir     string
	force   bool
}

func addCommand() *cobra.Command {
	var o addOptions
	cmd := &cobra.Command{
		Use:   "add NAME --from-context CONTEXT",
		Short: "Write the two files for git that register a spoke",
		Long: `Make a ServiceAccount for the hub on a spoke, and write a SealedSecret with its kubeconfig and a
ProviderConfig. Your own credentials are in neither, and nothing changes on the hub.`,
		Example: "  axle spoke add prod-eu --from-context eks-prod-eu --label environment=prod --dir platform/spokes",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return o.run(cmd, args[0]) },
	}
	flags := cmd.Flags()
	o.cert.AddFlags(flags)
	flags.StringVar(&o.from.Context, "from-context", "", "The context that reaches the spoke")
	flags.StringVar(&o.from.Kubeconfig, "from-kubeconfig", "", "The kubeconfig that reaches the spoke; otherwise the hub's")
	flags.StringToStringVar(&o.labels, "label", nil, "A label of the ProviderConfig, as KEY=VALUE; repeat it for more")
	flags.StringVar(&o.account.Server, "server", "", "The URL at which the hub reaches the spoke; otherwise the context's")
	flags.StringVar(&o.account.ClusterRole, "cluster-role", "cluster-admin", "What the hub may do on the spoke")
	flags.StringVar(&o.account.Namespace, "spoke-namespace", "axle-system", "Where the ServiceAccount lives; made if missing")
	flags.StringVar(&o.dir, "dir", ".", "Where the files go; made if missing")
	flags.BoolVar(&o.force, "force", false, "Replace files that exist")
	return cmd
}

func (o *addOptions) run(cmd *cobra.Command, name string) error {
	spoke := registration{Name: name, Labels: o.labels, SecretNamespace: o.cert.Namespace}
	secretFile, configFile := filepath.Join(o.dir, spoke.secretName()+".yaml"), filepath.Join(o.dir, name+".yaml")
	// Everything is validated before the first write to the spoke.
	if err := errors.Join(spoke.validate(), o.account.validate(), o.check(secretFile, configFile)); err != nil {
		return err
	}
	public, err := o.cert.PublicKey(cmd)
	if err != nil {
		return err
	}
	o.from.Kubeconfig = cmp.Or(o.from.Kubeconfig, o.cert.Kube.Kubeconfig)
	admin, err := o.from.Config()
	if err != nil {
		return err
	}

	kubeconfig, err := o.account.kubeconfig(cmd.Context(), admin)
	if err != nil {
		return err
	}
	secret, secretErr := spoke.sealedSecret(kubeconfig, public)
	config, configErr := spoke.providerConfig()
	if err := errors.Join(secretErr, configErr, os.MkdirAll(o.dir, 0o755)); err != nil {
		return err
	}
	if err := errors.Join(os.WriteFile(secretFile, secret, 0o644), os.WriteFile(configFile, config, 0o644)); err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s and %s. Commit them, or apply them to the hub.\n", secretFile, configFile)
	return err
}

func (o *addOptions) check(files ...string) error {
	if o.from == (command.KubeFlags{}) {
		return errors.New("say how to reach the spoke, with --from-context or --from-kubeconfig")
	}
	for _, file := range files {
		if _, err := os.Lstat(file); err == nil && !o.force {
			return fmt.Errorf("%s exists: replace it with --force", file)
		}
	}
	return nil
}
