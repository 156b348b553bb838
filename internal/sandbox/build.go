package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/mod/modfile"
)

// The release that is built from source matches the client libraries, so the build finds many of
// its packages in Go's cache already.
const (
	sourceModule   = "k8s.io/kubernetes"
	sourceMinor    = "37"
	sourceRelease  = "v1." + sourceMinor + ".2"
	stagingRelease = "v0." + sourceMinor + ".2"
)

// fromSource builds the servers in a module of their own: Kubernetes needs replace directives,
// which would break "go install" for Axle.
func fromSource(ctx context.Context, scratch string, progress io.Writer) error {
	_, _ = fmt.Fprintf(progress, "Building Kubernetes %s with Go. This happens once, and takes about 13 minutes on two cores.\n", sourceRelease)

	goCommand := func(stdout io.Writer, args ...string) error {
		cmd := exec.Command("go", args...)
		cmd.Dir, cmd.Env = scratch, append(os.Environ(), "GOWORK=off")
		cmd.Stdout, cmd.Stderr = stdout, progress
		return run(ctx, cmd)
	}
	if err := os.Mkdir(scratch, 0o755); err != nil {
		return err
	}
	goMod := filepath.Join(scratch, "go.mod")
	if err := os.WriteFile(goMod, []byte("module servers\n"), 0o644); err != nil {
		return err
	}

	var listed bytes.Buffer
	if err := goCommand(&listed, "list", "-m", "-json", sourceModule+"@"+sourceRelease); err != nil {
		return err
	}
	var module struct{ GoMod string }
	if err := json.Unmarshal(listed.Bytes(), &module); err != nil {
		return fmt.Errorf("read the output of go list: %w", err)
	}
	upstream, err := os.ReadFile(module.GoMod)
	if err != nil {
		return err
	}
	tools, err := toolsModule(upstream)
	if err != nil {
		return err
	}
	if err := os.WriteFile(goMod, tools, 0o644); err != nil {
		return err
	}

	// Without a version the servers report one that kubectl cannot parse.
	const stamp = " -X k8s.io/component-base/version."
	ldflags := "-s -w" + stamp + "gitVersion=" + sourceRelease + stamp + "gitMajor=1" + stamp + "gitMinor=" + sourceMinor
	return goCommand(progress, "build", "-mod=mod", "-buildvcs=false", "-ldflags", ldflags, "-o", "bin/",
		sourceModule+"/cmd/"+apiServer, sourceModule+"/cmd/"+controllerManager)
}

// toolsModule writes a go.mod that requires Kubernetes, with each module that Kubernetes takes
// from its own staging folder replaced by its published release.
func toolsModule(upstream []byte) ([]byte, error) {
	file, err := modfile.Parse("go.mod", upstream, nil)
	if err != nil {
		return nil, fmt.Errorf("read the go.mod of %s: %w", sourceModule, err)
	}
	out := fmt.Appendf(nil, "module servers\n\ngo %s\n\nrequire %s %s\n\n", file.Go.Version, sourceModule, sourceRelease)
	for _, r := range file.Replace {
		if strings.HasPrefix(r.New.Path, "./staging/") {
			out = fmt.Appendf(out, "replace %s => %[1]s %s\n", r.Old.Path, stagingRelease)
		}
	}
	return out, nil
}
