package author

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/client-go/discovery"

	"github.com/axle-hub/axle/internal/cli/author/diff"
	"github.com/axle-hub/axle/internal/cli/command"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/cli/output"
	"github.com/axle-hub/axle/internal/content/capabilities"
	"github.com/axle-hub/axle/internal/content/gitrepo"
)

// An exitError sets the exit code. As with diff(1), it is 1 for differences and 2 for a failure.
type exitError struct {
	error
	code int
}

func (e exitError) ExitCode() int { return e.code }
func (e exitError) Unwrap() error { return e.error }

var errDiffers = exitError{errors.New(""), 1}

func withExitCode2(err error) error {
	if err == nil {
		return nil
	}
	return exitError{err, 2}
}

type diffOptions struct {
	from, to, format string
	folders          map[string]string
	capabilities     capabilities.Capabilities

	askHub bool
	kube   command.KubeFlags
}

func diffCommand() *cobra.Command {
	var o diffOptions
	cmd := &cobra.Command{
		Use:   "diff --from REF [--to REF]",
		Short: "Show what a change in git would do to each environment",
		Long: `Builds each environment's folder at two commits, renders every claim through its Composition,
and shows the resources that would be added or changed, and the fate of each one that goes.

It needs no cluster. With --hub it also reads from the hub what is retained, which resources were
there before Axle, and which are wanted from outside the repository.

The exit code is 0 if nothing differs, 1 if something does, and 2 after an error or if there
is nothing to compare.`,
		Example: `  axle diff --from main
  axle diff --from main --hub
  axle diff --from origin/main --to HEAD -o markdown > comment.md`,
		Args: func(cmd *cobra.Command, args []string) error { return withExitCode2(cobra.NoArgs(cmd, args)) },
		RunE: func(cmd *cobra.Command, _ []string) error {
			differs, err := o.run(cmd)
			if err == nil && differs {
				return errDiffers
			}
			return withExitCode2(err)
		},
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return withExitCode2(err) })
	cmd.Flags().StringVar(&o.from, "from", "", "the branch, tag or commit before the change (required)")
	cmd.Flags().StringVar(&o.to, "to", "", "the one after it (default: the work tree)")
	cmd.Flags().StringVarP(&o.format, "output", "o", "text", "text, markdown, json or yaml")
	cmd.Flags().StringToStringVar(&o.folders, "environment", nil, "NAME=FOLDER, from the top of the repository (default: the repository's Sources, or else environments/NAME)")
	o.capabilities.AddFlags(cmd.Flags())
	cmd.Flags().BoolVar(&o.askHub, "hub", false, "also read the hub, for what only it knows about fates, and for a chart's .Capabilities")
	cmd.Flags().StringVar(&o.kube.Kubeconfig, "kubeconfig", "", "with --hub, the kubeconfig (default: KUBECONFIG or ~/.kube/config)")
	cmd.Flags().StringVar(&o.kube.Context, "context", "", "with --hub, the kubeconfig's context")
	return cmd
}

func (o *diffOptions) run(cmd *cobra.Command) (bool, error) {
	if o.from == "" {
		return false, errors.New("--from is required")
	}
	if !slices.Contains([]string{"text", "markdown", "json", "yaml"}, o.format) {
		return false, fmt.Errorf("the output %q is not text, markdown, json or yaml", o.format)
	}
	if _, err := o.capabilities.Helm(); err != nil {
		return false, err
	}
	opts := diff.Options{Folders: o.folders, Capabilities: func() (capabilities.Capabilities, error) { return o.capabilities, nil }}
	if err := o.addHub(&opts); err != nil {
		return false, err
	}
	clone, err := gitrepo.OpenLocal(".")
	if err != nil {
		return false, err
	}
	var from, to fs.FS
	if from, err = clone.At(o.from); err != nil {
		return false, err
	}
	if to = clone.WorkTree(); o.to != "" {
		if to, err = clone.At(o.to); err != nil {
			return false, err
		}
	}
	if opts.Remotes, err = clone.Remotes(); err != nil {
		return false, err
	}
	report, err := diff.Compare(cmd.Context(), from, to, opts)
	if err != nil {
		return false, err
	}
	return report.Differs(), o.print(cmd.OutOrStdout(), report)
}

// addHub connects to the hub, if it is to be asked.
func (o *diffOptions) addHub(opts *diff.Options) error {
	if !o.askHub {
		if o.kube != (command.KubeFlags{}) {
			return errors.New("--kubeconfig and --context need --hub")
		}
		return nil
	}
	cfg, err := o.kube.Config()
	if err != nil {
		return err
	}
	c, err := o.kube.Client()
	if err != nil {
		return err
	}
	kinds, err := discovery.NewDiscoveryClientForConfig(cfg)
	opts.Hub = &hubclient.Client{WithWatch: c}
	opts.Capabilities = sync.OnceValues(func() (capabilities.Capabilities, error) {
		served, err := capabilities.Discover(kinds, capabilities.Capabilities{})
		served.KubeVersion, served.APIVersions = cmp.Or(o.capabilities.KubeVersion, served.KubeVersion), o.capabilities.APIVersions
		return served, err
	})
	return err
}

func (o *diffOptions) print(out io.Writer, report *diff.Report) (err error) {
	switch o.format {
	case "text":
		// Unlike output.Coloured, this takes no notice of TERM=dumb.
		file, ok := out.(*os.File)
		colour := ok && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == ""
		_, err = io.WriteString(out, report.Text(colour))
	case "markdown":
		_, err = io.WriteString(out, report.Markdown())
	default:
		err = output.Format(o.format).Print(out, report, nil)
	}
	return err
}
