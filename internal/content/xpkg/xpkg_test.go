package xpkg

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	corev1 "k8s.io/api/core/v1"

	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
)

const (
	configuration = "apiVersion: meta.pkg.crossplane.io/v1\nkind: Configuration\nmetadata: {name: shop}\n"
	composition   = "apiVersion: apiextensions.crossplane.io/v1\nkind: Composition\nmetadata: {name: web}\nspec:\n  note: |\n    a\n    ---\n    b\n"
	configMap     = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: stray}\n"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func folder(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for file, content := range files {
		path := filepath.Join(dir, file)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func layer(file, content string, base bool) mutate.Addendum {
	addition := mutate.Addendum{Layer: must(fileLayer(file, []byte(content)))}
	if base {
		addition.Annotations = map[string]string{annotationLayer: baseLayer}
	}
	return addition
}

func image(layers ...mutate.Addendum) v1.Image { return must(mutate.Append(empty.Image, layers...)) }

func TestAFolderSurvivesTheTripThroughAFile(t *testing.T) {
	description := configuration + `spec:
  dependsOn:
  - {provider: r.example.com/p, version: ">=v1"}
  - {apiVersion: pkg.crossplane.io/v1, kind: Function, package: r.example.com/f, version: v2.0.0}
`
	clean := must(must(ReadFolder(folder(t, map[string]string{descriptionFile: description, "web.yaml": composition}), nil)).Image())
	messy := must(must(ReadFolder(folder(t, map[string]string{
		descriptionFile:     "\ufeff" + strings.ReplaceAll(description, "\n", "\r\n"),
		"apis/web.yml":      "---\n---\n" + composition + "---\n",
		"examples/a.yaml":   configMap,
		"tests/deep/b.yaml": configMap,
	}), []string{"tests/"})).Image())

	file := filepath.Join(t.TempDir(), "shop.xpkg")
	if err := tarball.WriteToFile(file, nil, messy); err != nil {
		t.Fatal(err)
	}
	opened := must(Open(file))
	if got, want := must(opened.Digest()), must(clean.Digest()); got != want {
		t.Errorf("the digest is %s, but %s for the clean folder", got, want)
	}
	if got := must(opened.Manifest()).Layers[0].Annotations[annotationLayer]; got != baseLayer {
		t.Errorf("the layer is marked %q", got)
	}
	p := must(readImage(opened))
	want := pkgv1.Contents{Name: "shop", DependsOn: []pkgv1.Dependency{
		{Kind: pkgv1.KindProvider, Package: "r.example.com/p", Version: ">=v1"},
		{Kind: pkgv1.KindFunction, Package: "r.example.com/f", Version: "v2.0.0"},
	}}
	if diff := cmp.Diff(want, p.Contents); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(map[string]any{"note": "a\n---\nb\n"}, must(p.Objects[0].Decode()).Object["spec"]); diff != "" {
		t.Error(diff)
	}
}

func TestTheBaseLayerWinsAndOtherwiseTheTopmost(t *testing.T) {
	other := strings.Replace(configuration, "shop", "other", 1)
	for want, img := range map[string]v1.Image{
		"shop":  image(layer(streamFile, configuration, true), layer(streamFile, other, false)),
		"other": image(layer(streamFile, configuration, false), layer("./"+streamFile, other, false), layer("provider", "", false)),
	} {
		if got := must(readImage(img)).Contents.Name; got != want {
			t.Errorf("read %s, want %s", got, want)
		}
	}
}

func TestABadPackageIsRefusedWithTheCause(t *testing.T) {
	stream := func(docs ...string) v1.Image { return image(layer(streamFile, strings.Join(docs, "---\n"), true)) }
	var header bytes.Buffer
	if err := tar.NewWriter(&header).WriteHeader(&tar.Header{Name: streamFile, Size: maxStreamBytes + 1}); err != nil {
		t.Fatal(err)
	}
	huge := must(tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(header.Bytes())), nil }))
	many := []string{configuration}
	for i := range maxObjects + 1 {
		many = append(many, strings.Replace(composition, "web", fmt.Sprint("web", i), 1))
	}

	for want, img := range map[string]v1.Image{
		"has no package.yaml": image(layer("app", "", false)),
		"more than one layer": image(layer(streamFile, configuration, true), layer(streamFile, "", true)),
		"limit of 128 MiB":    image(mutate.Addendum{Layer: huge}),
		"limit of 4000":       stream(many...),
		"no description":      stream(composition),
		"second description":  stream(configuration, configuration),
		"document 2:1: a Configuration cannot hold ConfigMap stray": stream(configuration, configMap),
		"a Provider cannot hold Composition web":                    stream(strings.Replace(configuration, "Configuration", "Provider", 1), composition),
		"Composition web is also at":                                stream(configuration, composition, composition),
		`version "soon" is neither`:                                 stream(configuration + "spec: {dependsOn: [{provider: a/b, version: soon}]}"),
		"spec.dependsOn[0]: give one of":                            stream(configuration + "spec: {dependsOn: [{provider: a/b, function: a/c, version: v1}]}"),
		"without tag or digest":                                     stream(configuration + "spec: {dependsOn: [{provider: 'a/b:v1', version: v1}]}"),
	} {
		if _, err := readImage(img); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestALoginGoesOnlyToItsOwnRegistry(t *testing.T) {
	logins := Logins{}
	if err := logins.Add(&corev1.Secret{Data: map[string][]byte{corev1.DockerConfigJsonKey: []byte(`{"auths": {
		"https://r.example.com/v1/": {"auth": "aG9zdDpwdw=="},
		"r.example.com/team": {"username": "team", "password": "pw"},
		"*.example.org": {"username": "star", "password": "pw"}}}`)}}); err != nil {
		t.Fatal(err)
	}
	for repository, want := range map[string]string{
		"r.example.com/app":          "host",
		"r.example.com/team/app":     "team",
		"r.example.com/teammate/app": "host",
		"r.example.com:5000/app":     "",
		"r.example.com.test/app":     "",
		"eu.example.org/app":         "star",
		"a.eu.example.org/app":       "",
	} {
		if got := must(must(logins.Resolve(must(name.NewRepository(repository)))).Authorization()).Username; got != want {
			t.Errorf("%s: logs in as %q, want %q", repository, got, want)
		}
	}
}

func FuzzReadStream(f *testing.F) {
	f.Add(configuration + "---\n" + composition)
	f.Add(configuration + "spec: {dependsOn: [{provider: a/b, version: 'sha256:00'}]}")
	f.Fuzz(func(t *testing.T, stream string) {
		if p, err := readStream(strings.NewReader(stream)); err == nil && (p.Contents.Name == "" || allowedKinds[p.Kind] == nil) {
			t.Errorf("accepted a package without name or type: %+v", p)
		}
	})
}

func TestAPullSecretMayStartWithAByteOrderMark(t *testing.T) {
	logins := Logins{}
	config := "\ufeff" + `{"auths": {"r.example.com": {"username": "me", "password": "pw"}}}`
	if err := logins.Add(&corev1.Secret{Data: map[string][]byte{corev1.DockerConfigJsonKey: []byte(config)}}); err != nil || logins["r.example.com"].Username != "me" {
		t.Errorf("got %d logins, %v", len(logins), err)
	}
}
