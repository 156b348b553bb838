package spoke

import (
	"cmp"
	"crypto/rsa"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/axle-hub/axle/internal/cli/command"
	"github.com/axle-hub/axle/internal/cli/secrets"
	"github.com/axle-hub/axle/internal/trust/sealing"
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

const kubeconfigKey = "kubeconfig"

// A registration is what goes into the two manifests that make a spoke known to the hub.
type registration struct {
	Name   string
	Labels map[string]string
	// SecretNamespace is where the hub unseals the kubeconfig.
	SecretNamespace string
}

// secretName names the Secret that holds the kubeconfig.
func (r registration) secretName() string { return r.Name + "-kubeconfig" }

// validate refuses a name or a label that the hub's API server would.
func (r registration) validate() error {
	// The name also becomes a label's value.
	if problems := append(validation.IsDNS1123Subdomain(r.Name), validation.IsValidLabelValue(r.Name)...); len(problems) > 0 {
		return fmt.Errorf("a spoke cannot be named %q: %s", r.Name, problems[0])
	}
	return metavalidation.ValidateLabels(r.Labels, field.NewPath("label")).ToAggregate()
}

// sealedSecret returns the YAML of the sealed kubeconfig.
func (r registration) sealedSecret(kubeconfig []byte, public *rsa.PublicKey) ([]byte, error) {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.SecretNamespace, Name: r.secretName()},
		Data:       map[string][]byte{kubeconfigKey: kubeconfig},
	}
	sealed, err := sealing.Seal(secret, public, sealing.ScopeOf(secret))
	if err != nil {
		return nil, err
	}
	return yaml.Marshal(sealed)
}

// providerConfig returns the YAML of the spoke's ProviderConfig.
func (r registration) providerConfig() ([]byte, error) {
	return yaml.Marshal(map[string]any{
		"apiVersion": "kubernetes.crossplane.io/v1alpha1",
		"kind":       "ProviderConfig",
		"metadata":   metav1.ObjectMeta{Name: r.Name, Labels: r.Labels},
		"spec": map[string]any{"credentials": map[string]any{
			"source":    "Secret",
			"secretRef": map[string]string{"namespace": r.SecretNamespace, "name": r.secretName(), "key": kubeconfigKey},
		}},
	})
}
