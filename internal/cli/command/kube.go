package command

import (
	"fmt"

	"github.com/spf13/pflag"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
)

// KubeFlags choose a cluster as kubectl does.
type KubeFlags struct {
	Kubeconfig, Context string
}

// AddFlags adds --kubeconfig and --context.
func (k *KubeFlags) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&k.Kubeconfig, "kubeconfig", "", "Path of the kubeconfig; otherwise KUBECONFIG, ~/.kube/config or the pod's identity")
	flags.StringVar(&k.Context, "context", "", "Context of the kubeconfig to use")
}

// AddHubNamespaceFlag adds --namespace, for commands that read or write the hub's keys.
func AddHubNamespaceFlag(flags *pflag.FlagSet, namespace *string) {
	flags.StringVar(namespace, "namespace", "axle-system", "The hub's namespace")
}

func (k *KubeFlags) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = k.Kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: k.Context})
}

// Config returns the REST config, without client-side rate limiting.
func (k *KubeFlags) Config() (*rest.Config, error) {
	cfg, err := k.loader().ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("load the kubeconfig: %w", err)
	}
	cfg.QPS = -1
	return cfg, nil
}

// Client returns a client without a cache, which knows the hub's kinds.
func (k *KubeFlags) Client() (client.WithWatch, error) {
	cfg, err := k.Config()
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, extv1.AddToScheme,
		xpv1.AddToScheme, fleetv1.AddToScheme, spokev1.AddToScheme, objectv1.AddToScheme, pkgv1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return nil, err
	}
	return client.NewWithWatch(cfg, client.Options{Scheme: scheme, FieldOwner: "axle-cli"})
}
