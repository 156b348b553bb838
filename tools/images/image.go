package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"debug/buildinfo"
	"debug/elf"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// A program is a compiled command. Its image's repository has its name.
type program struct {
	path, name string
	platform   v1.Platform
	// dynamic programs need a C library, which the images lack.
	dynamic bool
}

func inspect(path string) (program, error) {
	p := program{path: path, name: filepath.Base(path)}
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return p, err
	}
	for _, setting := range info.Settings {
		switch setting.Key {
		case "GOOS":
			p.platform.OS = setting.Value
		case "GOARCH":
			p.platform.Architecture = setting.Value
		}
	}
	if p.platform.OS != "linux" {
		return p, fmt.Errorf("%s is built for %s: build it with GOOS=linux", path, p.platform.OS)
	}
	executable, err := elf.Open(path)
	if err != nil {
		return p, err
	}
	defer func() { _ = executable.Close() }()
	p.dynamic = slices.ContainsFunc(executable.Progs, func(s *elf.Prog) bool { return s.Type == elf.PT_INTERP })
	return p, nil
}

const (
	// user is a number, because the kubelet cannot check runAsNonRoot against a name.
	user       = "65532:65532"
	programDir = "/usr/local/bin"
	sourceURL  = "https://github.com/axle-hub/axle"
)

// image holds the program and what it needs of a system. It has no timestamp, so the same program
// always gives the same digest.
func (p program) image(version string) (v1.Image, error) {
	content, err := os.ReadFile(p.path)
	if err != nil {
		return nil, err
	}
	entryPoint := path.Join(programDir, p.name)
	base, baseErr := layer(systemFiles()...)
	top, topErr := layer(file{entryPoint, 0o755, content})
	if err := errors.Join(baseErr, topErr); err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: p.platform.OS, Architecture: p.platform.Architecture,
		RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{entryPoint},
			User:       user,
			Env:        []string{"PATH=" + programDir},
			Labels: map[string]string{
				"org.opencontainers.image.title":   p.name,
				"org.opencontainers.image.version": version,
				"org.opencontainers.image.source":  sourceURL,
			},
		},
	})
	if err != nil {
		return nil, err
	}
	image = mutate.ConfigMediaType(mutate.MediaType(image, types.OCIManifestSchema1), types.OCIConfigJSON)
	return mutate.AppendLayers(image, base, top)
}

// A file is a folder if its path ends in a slash.
type file struct {
	path    string
	mode    int64
	content []byte
}

func systemFiles() []file {
	return []file{
		{"/etc/", 0o755, nil},
		{"/etc/group", 0o644, []byte("axle:x:65532:\n")},
		{"/etc/passwd", 0o644, []byte("axle:x:" + user + "::/tmp:\n")},
		{"/etc/ssl/", 0o755, nil},
		{"/etc/ssl/certs/", 0o755, nil},
		{"/etc/ssl/certs/ca-certificates.crt", 0o644, publicRoots()},
		{"/tmp/", 0o1777, nil},
		{"/usr/", 0o755, nil},
		{"/usr/local/", 0o755, nil},
		{programDir + "/", 0o755, nil},
	}
}

// publicRoots returns Mozilla's CAs, without those that it trusts only on a condition: PEM cannot state one.
func publicRoots() []byte {
	var text []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}

func layer(files ...file) (v1.Layer, error) {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	for _, f := range files {
		// The writer takes a name that ends in a slash for a folder.
		header := &tar.Header{Name: strings.TrimPrefix(f.path, "/"), Mode: f.mode, Size: int64(len(f.content))}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(f.content); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(archive.Close(), compressed.Close()); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer))
}
