package sandbox

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestToolsModuleReplacesOnlyStagingModules(t *testing.T) {
	got, err := toolsModule([]byte(`module k8s.io/kubernetes
go 1.26.0
replace (
	k8s.io/api => ./staging/src/k8s.io/api
	example.com/old => example.com/new v1.0.0
)
`))
	want := "module servers\n\ngo 1.26.0\n\nrequire k8s.io/kubernetes " + sourceRelease + "\n\nreplace k8s.io/api => k8s.io/api " + stagingRelease + "\n"
	if err != nil || string(got) != want {
		t.Errorf("got %v:\n%s\nwant:\n%s", err, got, want)
	}
}

func TestAFailedInstallLeavesNothingInTheCache(t *testing.T) {
	dir, interrupted := t.TempDir(), errors.New("interrupted")
	err := install(t.Context(), dir, func(_ context.Context, scratch string, _ io.Writer) error {
		bin := filepath.Join(scratch, "bin")
		return errors.Join(interrupted, os.MkdirAll(bin, 0o755), os.WriteFile(filepath.Join(bin, apiServer), nil, 0o755))
	}, io.Discard)
	if left, _ := os.ReadDir(dir); !errors.Is(err, interrupted) || len(left) > 0 {
		t.Errorf("got %v, and %v is left", err, left)
	}
}

func TestWithNoWayToInstallTheErrorSaysWhatToDo(t *testing.T) {
	for _, name := range []string{"PATH", "HOME", "XDG_CACHE_HOME"} {
		t.Setenv(name, t.TempDir())
	}
	if _, err := FindServers(t.Context(), io.Discard); err == nil || !strings.Contains(err.Error(), "install micromamba or Go") {
		t.Errorf("got %v", err)
	}
}
