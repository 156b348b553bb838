// Command images packs compiled programs into container images, with no daemon and no base image.
//
//	images -registry ghcr.io/axle-hub -tag 0.1.0 -out dist/images [-push] PROGRAM...
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

type release struct {
	registry, tag, out string
	push               bool
	progress           io.Writer
}

func main() {
	r := release{progress: os.Stdout}
	flag.StringVar(&r.registry, "registry", "", "Registry and path under which the images are named")
	flag.StringVar(&r.tag, "tag", "", "Tag of the images")
	flag.StringVar(&r.out, "out", ".", "Folder for the archives, which docker and kind can load")
	flag.BoolVar(&r.push, "push", false, "Also push each program's images under one index, with Docker's logins")
	flag.Parse()
	if err := r.run(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "images:", err)
		os.Exit(1)
	}
}

func (r release) run(paths []string) error {
	if len(paths) == 0 {
		return errors.New("name the programs to pack")
	}
	byName := map[string][]program{}
	for _, path := range paths {
		p, err := inspect(path)
		if err != nil {
			return err
		}
		if p.dynamic {
			return fmt.Errorf("%s needs a C library, and the image has none: build it with CGO_ENABLED=0", path)
		}
		byName[p.name] = append(byName[p.name], p)
	}
	for _, repository := range slices.Sorted(maps.Keys(byName)) {
		if err := r.pack(repository, byName[repository]); err != nil {
			return fmt.Errorf("pack %s: %w", repository, err)
		}
	}
	return nil
}

// pack takes one command, compiled for each platform.
func (r release) pack(repository string, programs []program) error {
	tag, err := name.NewTag(r.registry+"/"+repository+":"+r.tag, name.StrictValidation)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(r.out, 0o755); err != nil {
		return err
	}
	var index v1.ImageIndex = empty.Index
	for _, p := range programs {
		image, err := p.image(r.tag)
		if err != nil {
			return err
		}
		archive := filepath.Join(r.out, repository+"-"+p.platform.Architecture+".tar")
		if err := tarball.WriteToFile(archive, tag, image); err != nil {
			return err
		}
		_, _ = fmt.Fprintf(r.progress, "Wrote %s for %s to %s\n", tag, p.platform, archive)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &p.platform}})
	}
	if !r.push {
		return nil
	}
	if err := remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return err
	}
	digest, err := index.Digest()
	if err == nil {
		_, _ = fmt.Fprintf(r.progress, "Pushed %s@%s\n", tag, digest)
	}
	return err
}
