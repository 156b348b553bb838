//go:build linux && integration

// These tests compile small programs. The suite test/install packs and runs the real ones.

package main

import (
	"archive/tar"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func unpack(t *testing.T, image v1.Image) (root string) {
	t.Helper()
	root = t.TempDir()
	content := mutate.Extract(image)
	defer func() { _ = content.Close() }()
	for archive := tar.NewReader(content); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return root
		}
		if path := filepath.Join(root, must(header, err).Name); header.Typeflag == tar.TypeReg {
			must(0, os.MkdirAll(filepath.Dir(path), 0o755))
			must(0, os.WriteFile(path, must(io.ReadAll(archive)), header.FileInfo().Mode()))
		}
	}
}

// compile builds a program that imports nothing, and so is quick to build for any platform.
func compile(t *testing.T, arch string, flags ...string) string {
	t.Helper()
	dir := t.TempDir()
	must(0, os.WriteFile(filepath.Join(dir, "tiny.go"), []byte("package main\n\nfunc main() {}\n"), 0o600))
	cmd := exec.Command("go", slices.Concat([]string{"build"}, flags, []string{"tiny.go"})...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOARCH="+arch)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return filepath.Join(dir, "tiny")
}

func TestAPushHasAnImageForEachPlatformAndCanBeRepeated(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	r := release{registry: server.Listener.Addr().String(), tag: "1.2.3", out: t.TempDir(), push: true, progress: io.Discard}
	programs := map[string]string{"amd64": compile(t, "amd64"), "arm64": compile(t, "arm64")}
	tag := must(name.NewTag(r.registry + "/tiny:1.2.3"))
	push := func() v1.Hash {
		must(0, r.run([]string{programs["amd64"], programs["arm64"]}))
		return must(remote.Head(tag)).Digest
	}
	if first, second := push(), push(); first != second {
		t.Errorf("the same programs gave %s and then %s", first, second)
	}
	for arch := range programs {
		root := unpack(t, must(remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))))
		if got := must(inspect(filepath.Join(root, programDir, "tiny"))).platform.Architecture; got != arch {
			t.Errorf("the image for %s holds a program for %s", arch, got)
		}
	}
}

func TestAProgramThatCouldNotStartIsRefused(t *testing.T) {
	t.Parallel()
	refusals := map[string]string{"main.go": "Go build info", filepath.Join(t.TempDir(), "absent"): "no such file"}
	refusals[compile(t, "amd64", "-buildmode=pie")] = "CGO_ENABLED=0" // It too asks for the system's loader.
	for path, want := range refusals {
		r := release{registry: "registry.example.com", tag: "1", out: t.TempDir(), progress: io.Discard}
		if err := r.run([]string{path}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", path, err, want)
		}
	}
}
