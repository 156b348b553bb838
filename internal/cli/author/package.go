package author

import (
	"cmp"
	"fmt"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/spf13/cobra"

	"github.com/axle-hub/axle/internal/content/xpkg"
)

func packageCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "package", Short: "Build and push packages in Crossplane's format"}
	cmd.AddCommand(packageBuildCommand(), packagePushCommand())
	return cmd
}

func packageBuildCommand() *cobra.Command {
	var (
		output string
		ignore []string
	)
	cmd := &cobra.Command{
		Use:     "build FOLDER",
		Short:   "Make a package file from a folder with a crossplane.yaml",
		Long:    "Make a package file from a folder with a crossplane.yaml, and print its digest. The same content gives the same digest.",
		Example: "  axle package build examples/cloud/package --output bucket-app.xpkg",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := xpkg.ReadFolder(args[0], ignore)
			if err != nil {
				return err
			}
			file := cmp.Or(output, p.Contents.Name+".xpkg")
			digest, err := p.Save(file)
			if err != nil {
				return err
			}
			cmd.PrintErrf("Wrote %s %s to %s\n", p.Kind, p.Contents.Name, file)
			_, err = fmt.Fprintln(cmd.OutOrStdout(), digest)
			return err
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "File to write (default: the package's name, with .xpkg)")
	cmd.Flags().StringSliceVar(&ignore, "ignore", nil, "Patterns of files and folders within FOLDER to leave out, besides examples")
	return cmd
}

func packagePushCommand() *cobra.Command {
	var caFile string
	cmd := &cobra.Command{
		Use:     "push FILE REGISTRY/REPOSITORY:TAG",
		Short:   "Upload a package file to a registry",
		Long:    "Upload a package file, and print its reference with the digest. It logs in from your Docker config.",
		Example: "  axle package push bucket-app.xpkg registry.example.com/platform/bucket-app:v1.0.0",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			ref, err := xpkg.ParseReference(args[1], "")
			if err != nil {
				return err
			}
			image, err := xpkg.Open(args[0])
			if err != nil {
				return err
			}
			digest, err := image.Digest()
			if err != nil {
				return err
			}
			registry, err := xpkg.NewRegistry(caFile)
			if err != nil {
				return err
			}
			if err := registry.WithLogins(authn.DefaultKeychain).Push(cmd.Context(), ref, image); err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), ref.Context().Digest(digest.String()))
			return err
		},
	}
	cmd.Flags().StringVar(&caFile, "ca-file", "", "PEM file with further CAs to trust for the registry")
	return cmd
}
