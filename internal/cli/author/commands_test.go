package author

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func execute(t *testing.T, cmd *cobra.Command, stdin string, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	var out, errOut bytes.Buffer
	cmd.SetArgs(args)
	cmd.SetIn(strings.NewReader(stdin))
	cmd.SetOut(&out)
	cmd.SetErr(&errOut)
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	err = cmd.ExecuteContext(t.Context())
	return out.String(), errOut.String(), err
}

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// edited copies the fixtures to a new folder, with one replacement in one file, and moves there.
func edited(t *testing.T, file, old, replacement string) {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	text := read(t, file)
	if !strings.Contains(text, old) {
		t.Fatalf("%s has no %q", file, old)
	}
	if err := os.WriteFile(filepath.Join(dir, file), []byte(strings.Replace(text, old, replacement, 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
}

// A use is one run of a command among the fixtures, to which files are added.
type use struct {
	files map[string]string
	args  string
	want  []string // in the output, the warnings or the error
	fails bool
}

func tryAll(t *testing.T, command func() *cobra.Command, uses map[string]use) {
	for name, u := range uses {
		t.Run(name, func(t *testing.T) {
			edited(t, "claim.yaml", "", "")
			for file, text := range u.files {
				if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(text), 0o600)); err != nil {
					t.Fatal(err)
				}
			}
			out, warnings, err := execute(t, command(), "", strings.Fields(u.args)...)
			out += warnings + fmt.Sprint(err)
			for _, want := range u.want {
				if !strings.Contains(out, want) {
					t.Errorf("%q is not in:\n%s", want, out)
				}
			}
			if (err != nil) != u.fails || strings.Contains(out, "hunter2") {
				t.Errorf("it should fail: %v, and show no secret:\n%s", u.fails, out)
			}
		})
	}
}

func with(file, text string) map[string]string { return map[string]string{file: text} }
