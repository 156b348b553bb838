// Package command has what the commands of all groups share: the flags that choose a cluster,
// shell completion, and Session, which connects a command to a hub and prints its result.
package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/cli/output"
)

// A Session is a command's connection to a hub, with the common flags of such commands. Create it
// and add its flags while building the command, and give the command's work to Run.
type Session struct {
	// Hub is connected by the time that Run's function, or a Completer, is called.
	Hub hubclient.Client
	// Format is the value of -o, and Namespace that of the -n which AddClaimArgument adds.
	Format    output.Format
	Namespace string

	cmd  *cobra.Command
	kube KubeFlags
}

// NewSession adds --kubeconfig and --context to the command.
func NewSession(cmd *cobra.Command) *Session {
	s := &Session{cmd: cmd}
	s.kube.AddFlags(cmd.Flags())
	return s
}

// AddOutputFlag adds -o, which Print obeys.
func (s *Session) AddOutputFlag() { s.Format.AddFlag(s.cmd.Flags()) }

// AddClaimArgument adds -n, and completes the first argument with the names of claims.
func (s *Session) AddClaimArgument() {
	s.cmd.Flags().StringVarP(&s.Namespace, "namespace", "n", "", "The claim's namespace; otherwise the context's")
	s.CompleteFlag("namespace", NamespaceNames)
	s.CompleteArgs(claimNames)
}

// Run sets the command's RunE, which connects to the hub and then calls run.
func (s *Session) Run(run func(ctx context.Context, args []string) error) {
	s.cmd.RunE = func(cmd *cobra.Command, args []string) error {
		warn := printOnce(cmd.ErrOrStderr())
		s.Hub.Warn = func(message string) { warn("Warning: " + message) }
		err := s.connect()
		if err == nil {
			err = run(cmd.Context(), args)
		}
		if meta.IsNoMatchError(err) {
			return fmt.Errorf("this cluster is not an Axle hub: check --context, or run `axle doctor` (%w)", err)
		}
		return err
	}
}

func (s *Session) connect() (err error) {
	if s.Hub.WithWatch, err = s.kube.Client(); err != nil {
		return err
	}
	cfg, err := s.kube.Config()
	if err != nil {
		return err
	}
	if s.Hub.Discovery, err = discovery.NewDiscoveryClientForConfig(cfg); err != nil {
		return err
	}
	s.Hub.DefaultNamespace, _, err = s.kube.loader().Namespace()
	return err
}

// ClaimNamespace returns the value of -n, or else the namespace of the kubeconfig's context.
func (s *Session) ClaimNamespace() string { return cmp.Or(s.Namespace, s.Hub.DefaultNamespace) }

// FindClaim returns the claim that an argument names, in ClaimNamespace.
func (s *Session) FindClaim(ctx context.Context, arg string) (hubclient.Claim, error) {
	return s.Hub.FindClaim(ctx, s.ClaimNamespace(), arg)
}

// Print prints data in the format of -o. Without -o it calls text.
func (s *Session) Print(data any, text func(output.Printer)) error {
	return s.PrintTo(s.cmd.OutOrStdout(), data, text)
}

// PrintTo is Print into a buffer that is meant for standard output.
func (s *Session) PrintTo(out io.Writer, data any, text func(output.Printer)) error {
	return s.Format.Print(out, data, func(w io.Writer) {
		text(output.Printer{Out: w, Colour: output.Coloured(s.cmd.OutOrStdout())})
	})
}

// Printf prints one line. It is for commands that have no -o.
func (s *Session) Printf(format string, args ...any) error {
	return s.Print(nil, func(p output.Printer) { p.Line(fmt.Sprintf(format, args...)) })
}

// Wait calls poll until it returns an error or nothing to wait for, and prints each new thing that it
// waits for to standard error. With a timeout of 0 it waits for ever.
func (s *Session) Wait(ctx context.Context, timeout time.Duration, poll func() (waiting []string, err error)) error {
	var deadline <-chan time.Time
	if timeout > 0 {
		deadline = time.After(timeout)
	}
	progress := printOnce(s.cmd.ErrOrStderr())
	backoff := wait.Backoff{Duration: 100 * time.Millisecond, Factor: 1.3, Cap: 2 * time.Second, Steps: 100}
	for {
		waiting, err := poll()
		if err != nil || len(waiting) == 0 {
			return err
		}
		for _, line := range waiting {
			progress(line)
		}
		select {
		case <-ctx.Done():
			return errors.New("interrupted; the hub carries on")
		case <-deadline:
			return fmt.Errorf("no longer waiting after %s, though the hub carries on: %s", timeout, waiting[0])
		case <-time.After(backoff.Step()):
		}
	}
}

// printOnce returns a function that prints a line unless it has printed the same one before.
func printOnce(out io.Writer) func(line string) {
	printed := sets.New[string]()
	return func(line string) {
		if !printed.Has(line) {
			printed.Insert(line)
			output.Printer{Out: out}.Line(line)
		}
	}
}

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

// WriteNewFile creates a file that only its owner may read. It never replaces a file, and leaves none
// behind if write fails. The path - is standard output.
func WriteNewFile(cmd *cobra.Command, path string, write func(io.Writer) error) error {
	if path == "-" {
		return write(cmd.OutOrStdout())
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
