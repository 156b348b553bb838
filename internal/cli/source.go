package cli

import (
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/cli/gitops"
)

func sourceCommands() []*cobra.Command {
	var kube kubeFlags
	source := gitops.Source(func() (client.Client, error) { return kube.client() })
	kube.addFlags(source.PersistentFlags())
	return []*cobra.Command{source, gitops.Diff()}
}
