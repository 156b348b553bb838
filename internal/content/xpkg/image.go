package xpkg

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/axle-hub/axle/internal/content/manifest"
)

const (
	streamFile = "package.yaml"
	// annotationLayer, with the value baseLayer, marks the layer that holds streamFile.
	annotationLayer = "io.crossplane.xpkg"
	baseLayer       = "base"
)

// readImage returns the package in an image. Where a layer is marked as the base it fetches no other.
func readImage(image v1.Image) (*Package, error) {
	layers, err := candidateLayers(image)
	if err != nil {
		return nil, err
	}
	budget := &io.LimitedReader{N: maxImageBytes}
	for _, descriptor := range slices.Backward(layers) {
		layer, err := image.LayerByDigest(descriptor.Digest)
		if err != nil {
			return nil, err
		}
		found, err := readLayer(layer, budget)
		if budget.N == 0 {
			return nil, fmt.Errorf("the layers unpack to more than the limit of %d GiB", maxImageBytes>>30)
		}
		if found != nil || err != nil {
			return found, err
		}
	}
	return nil, errors.New("the image is not a package: it has no " + streamFile)
}

func candidateLayers(image v1.Image) ([]v1.Descriptor, error) {
	m, err := image.Manifest()
	if err != nil {
		return nil, err
	}
	if len(m.Layers) > maxLayers {
		return nil, fmt.Errorf("more layers than the limit of %d", maxLayers)
	}
	base := slices.DeleteFunc(slices.Clone(m.Layers), func(d v1.Descriptor) bool { return d.Annotations[annotationLayer] != baseLayer })
	switch len(base) {
	case 0:
		return m.Layers, nil
	case 1:
		return base, nil
	}
	return nil, errors.New("more than one layer is marked as the package's base")
}

// readLayer returns nil if the layer has no package.yaml.
func readLayer(layer v1.Layer, budget *io.LimitedReader) (*Package, error) {
	content, err := layer.Uncompressed()
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }() // it was only read
	budget.R = content

	var found *Package
	for archive := tar.NewReader(budget); found == nil; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil, nil
		}
		if err != nil {
			return nil, fmt.Errorf("unpack a layer: %w", err)
		}
		if path.Join("/", header.Name) != "/"+streamFile {
			continue
		}
		if header.Size > maxStreamBytes {
			return nil, errTooLarge
		}
		if found, err = readStream(archive); err != nil {
			return nil, err
		}
	}
	// A layer's digest is checked when its end is read.
	if _, err := io.Copy(io.Discard, budget); err != nil {
		return nil, fmt.Errorf("unpack a layer: %w", err)
	}
	return found, nil
}

var errTooLarge = fmt.Errorf("%s is larger than the limit of %d MiB", streamFile, maxStreamBytes>>20)

// readStream parses one document at a time, since a provider's CRDs exceed the limit on a file.
func readStream(stream io.Reader) (*Package, error) {
	p := &Package{}
	documents := utilyaml.NewYAMLReader(bufio.NewReader(stream))
	size := 0
	for n := 1; ; n++ {
		text, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return p, p.check()
		}
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", streamFile, err)
		}
		docs, err := manifest.Parse(fmt.Sprintf("%s, document %d", streamFile, n), text)
		if err != nil {
			return nil, err
		}
		before := len(p.Objects)
		for _, doc := range docs {
			if err := p.add(doc); err != nil {
				return nil, err
			}
		}
		// Aliases can make a small document a large object.
		for _, o := range p.Objects[before:] {
			if size += len(o.json); size > maxStreamBytes {
				return nil, errTooLarge
			}
		}
	}
}
