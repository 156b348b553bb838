package xpkg

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"sigs.k8s.io/yaml"

	"github.com/axle-hub/axle/internal/content/manifest"
)

const descriptionFile = "crossplane.yaml"

// ReadFolder returns the package that a folder with a crossplane.yaml describes. It leaves out the
// folder examples, and the files and folders whose path within dir matches a pattern of ignore.
func ReadFolder(dir string, ignore []string) (*Package, error) {
	if _, err := os.Stat(filepath.Join(dir, descriptionFile)); err != nil {
		return nil, fmt.Errorf("a package's folder needs a %s: %w", descriptionFile, err)
	}
	patterns := []string{"examples"}
	for _, pattern := range ignore {
		if _, err := path.Match(pattern, ""); err != nil {
			return nil, fmt.Errorf("ignore %q: %w", pattern, err)
		}
		patterns = append(patterns, path.Clean(pattern))
	}
	files, err := manifest.Files(dir)
	if err != nil {
		return nil, err
	}
	p := &Package{}
	for _, file := range files {
		within, err := filepath.Rel(dir, file)
		if err != nil {
			return nil, err
		}
		if ignored(filepath.ToSlash(within), patterns) {
			continue
		}
		docs, err := manifest.ReadFile(file)
		if err != nil {
			return nil, err
		}
		for _, doc := range docs {
			if err := p.add(doc); err != nil {
				return nil, err
			}
		}
	}
	return p, p.check()
}

func ignored(file string, patterns []string) bool {
	return file != "." && (ignored(path.Dir(file), patterns) || slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, file) // The patterns have been checked.
		return matched
	}))
}

// Image returns the package as an image. The same content always gives the same digest.
func (p *Package) Image() (v1.Image, error) {
	var stream bytes.Buffer
	for _, o := range append([]Object{{json: p.description}}, p.Objects...) {
		text, err := yaml.JSONToYAML(o.json)
		if err != nil {
			return nil, err
		}
		stream.WriteString("---\n")
		stream.Write(text)
		if stream.Len() > maxStreamBytes {
			return nil, errTooLarge
		}
	}
	layer, err := fileLayer(streamFile, stream.Bytes())
	if err != nil {
		return nil, err
	}
	digest, err := layer.Digest()
	if err != nil {
		return nil, err
	}
	image, err := mutate.AppendLayers(empty.Image, layer)
	if err != nil {
		return nil, err
	}
	image, err = mutate.Config(image, v1.Config{Labels: map[string]string{layerLabel(digest): baseLayer}})
	if err != nil {
		return nil, err
	}
	return annotate(image)
}

// Save writes the package as a .xpkg file, and returns its digest.
func (p *Package) Save(file string) (v1.Hash, error) {
	image, err := p.Image()
	if err != nil {
		return v1.Hash{}, err
	}
	if err := tarball.WriteToFile(file, nil, image); err != nil {
		return v1.Hash{}, fmt.Errorf("write the package: %w", err)
	}
	return image.Digest()
}

func fileLayer(name string, content []byte) (v1.Layer, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	if err := w.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}); err != nil {
		return nil, err
	}
	if _, err := w.Write(content); err != nil {
		return nil, err
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(archive.Bytes())), nil
	}, tarball.WithCompressedCaching)
}

// Open returns the image in a .xpkg file, once it is known to hold a valid package.
func Open(file string) (v1.Image, error) {
	image, err := tarball.ImageFromPath(file, nil)
	if err == nil {
		image, err = annotate(image)
	}
	if err == nil {
		_, err = readImage(image)
	}
	if err != nil {
		return nil, fmt.Errorf("read the package %s: %w", file, err)
	}
	return image, nil
}

// layerLabel is the key of the image label that repeats a layer's annotation, for which a .xpkg file has no place.
func layerLabel(digest v1.Hash) string { return annotationLayer + ":" + digest.String() }

// annotate gives layers the annotations that the image's labels hold for them.
func annotate(image v1.Image) (v1.Image, error) {
	config, err := image.ConfigFile()
	if err != nil {
		return nil, err
	}
	layers, err := image.Layers()
	if err != nil {
		return nil, err
	}
	additions := make([]mutate.Addendum, len(layers))
	for i, layer := range layers {
		digest, err := layer.Digest()
		if err != nil {
			return nil, err
		}
		additions[i].Layer = layer
		if role := config.Config.Labels[layerLabel(digest)]; role != "" {
			additions[i].Annotations = map[string]string{annotationLayer: role}
		}
	}
	annotated, err := mutate.Append(empty.Image, additions...)
	if err != nil {
		return nil, err
	}
	return mutate.ConfigFile(annotated, config)
}
