package command

import (
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"
)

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
