package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/axle-hub/axle/internal/cli/spoke/register"
)

type spokeAdd struct {
	cert    certFlags
	from    kubeFlags
	account register.Account
	labels  map[string]string
	dir     string
	force   bool
}

func spokeAddCommand() *cobra.Command {
	var a spokeAdd
	cmd := &cobra.Command{
		Use:   "add NAME --from-context CONTEXT",
		Short: "Write the two files for git that register a spoke",
		Long: `Make a ServiceAccount for the hub on a spoke, and write a SealedSecret with its kubeconfig and a
ProviderConfig. Your own credentials are in neither, and nothing changes on the hub.`,
		Example: "  axle spoke add prod-eu --from-context eks-prod-eu --label environment=prod --dir platform/spokes",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.run(cmd, args[0]) },
	}
	flags := cmd.Flags()
	a.cert.addFlags(flags)
	flags.StringVar(&a.from.context, "from-context", "", "The context that reaches the spoke")
	flags.StringVar(&a.from.kubeconfig, "from-kubeconfig", "", "The kubeconfig that reaches the spoke; otherwise the hub's")
	flags.StringToStringVar(&a.labels, "label", nil, "A label of the ProviderConfig, as KEY=VALUE; repeat it for more")
	flags.StringVar(&a.account.Server, "server", "", "The URL at which the hub reaches the spoke; otherwise the context's")
	flags.StringVar(&a.account.ClusterRole, "cluster-role", "cluster-admin", "What the hub may do on the spoke")
	flags.StringVar(&a.account.Namespace, "spoke-namespace", "axle-system", "Where the ServiceAccount lives; made if missing")
	flags.StringVar(&a.dir, "dir", ".", "Where the files go; made if missing")
	flags.BoolVar(&a.force, "force", false, "Replace files that exist")
	return cmd
}

func (a *spokeAdd) run(cmd *cobra.Command, name string) error {
	spoke := register.Spoke{Name: name, Labels: a.labels, SecretNamespace: a.cert.namespace}
	secretFile, configFile := filepath.Join(a.dir, spoke.SecretName()+".yaml"), filepath.Join(a.dir, name+".yaml")
	// All that can be refused is refused before the spoke is touched.
	if err := errors.Join(spoke.Validate(), a.account.Validate(), a.check(secretFile, configFile)); err != nil {
		return err
	}
	public, err := a.cert.publicKey(cmd)
	if err != nil {
		return err
	}
	if a.from.kubeconfig == "" {
		a.from.kubeconfig = a.cert.kube.kubeconfig
	}
	admin, err := a.from.config()
	if err != nil {
		return err
	}

	kubeconfig, err := a.account.Kubeconfig(cmd.Context(), admin)
	if err != nil {
		return err
	}
	secret, secretErr := spoke.SealedSecret(kubeconfig, public)
	config, configErr := spoke.ProviderConfig()
	if err := errors.Join(secretErr, configErr, os.MkdirAll(a.dir, 0o755)); err != nil {
		return err
	}
	if err := errors.Join(os.WriteFile(secretFile, secret, 0o644), os.WriteFile(configFile, config, 0o644)); err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s and %s. Commit them, or apply them to the hub.\n", secretFile, configFile)
	return err
}

func (a *spokeAdd) check(files ...string) error {
	if a.from == (kubeFlags{}) {
		return errors.New("say how to reach the spoke, with --from-context or --from-kubeconfig")
	}
	for _, file := range files {
		if _, err := os.Lstat(file); err == nil && !a.force {
			return fmt.Errorf("%s exists: replace it with --force", file)
		}
	}
	return nil
}
