package author

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/transport"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/internal/cli/author/offline"
	"github.com/axle-hub/axle/internal/composition/function/remote"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/composition/xcrd"
	"github.com/axle-hub/axle/internal/content/manifest"
	"github.com/axle-hub/axle/internal/content/xpkg"
)

// A renderJob is one render, read from files.
type renderJob struct {
	composition xpv1.Composition
	source      manifest.Document // of the Composition
	input       render.Input
	functions   *remote.Client
}

// A loader reads files, and remembers what went wrong with them.
type loader struct {
	stdin io.Reader // nil once it has been read
	warn  func(string)
	err   error
}

func (l *loader) read(paths ...string) []manifest.Document {
	var all []manifest.Document
	files := manifest.Reader{Warn: func(err error) { l.warn(err.Error()) }}
	for _, path := range paths {
		var docs []manifest.Document
		var err error
		switch {
		case path != "-":
			docs, err = files.ReadPaths(path)
		case l.stdin == nil:
			err = errors.New("only one file can be standard input")
		default:
			docs, err = files.Read("standard input", l.stdin)
			l.stdin = nil
		}
		if err == nil && len(docs) == 0 {
			l.warn(path + " holds no resources")
		}
		all, l.err = append(all, docs...), errors.Join(l.err, err)
	}
	return all
}

func (l *loader) load(o *renderOptions, args []string) (*renderJob, error) {
	subjects, compositions, functions := l.read(args[0]), l.read(args[1]), l.read(args[2:]...)
	observed, extra, credentials := l.read(o.observed...), l.read(o.extra...), l.read(o.credentials...)
	definitions := l.read(o.xrds...)
	fleet := l.fleetInputs(o, slices.Concat(subjects, extra, compositions, definitions, functions))
	subjects = slices.DeleteFunc(subjects, isFleetInput)
	xrds := decodeAll[xpv1.CompositeResourceDefinition](l, ofKind(definitions, xpv1.CompositeResourceDefinitionKind))
	given := compositions
	compositions = ofKind(slices.Clone(given), xpv1.CompositionKind, xpv1.CompositionRevisionKind)
	candidates := decodeAll[xpv1.Composition](l, compositions)
	initial := l.pipelineContext(o)
	switch {
	case l.err != nil:
		return nil, l.err
	case len(subjects) != 1:
		return nil, fmt.Errorf("%s must hold one composite or claim, and holds %s", args[0], plural(len(subjects), "resource"))
	case len(given) == 0:
		return nil, fmt.Errorf("%s is empty", args[1])
	case len(compositions) == 0:
		return nil, fmt.Errorf("%s holds no Composition; its first kind is %q", args[1], given[0].GetKind())
	case subjects[0].GetName() == "":
		return nil, subjects[0].Errorf("metadata", "metadata.name is required")
	}
	subject := subjects[0]
	if len(validation.IsDNS1123Subdomain(subject.GetName())) > 0 {
		return nil, subject.Errorf("metadata.name", "the name %q may hold only lower-case letters, digits, and inner dashes and dots", subject.GetName())
	}
	xrd, _ := offline.XRDs(xrds).Find(subject.GroupVersionKind().GroupKind())
	if xrd == nil && len(o.xrds) > 0 {
		return nil, subject.Errorf("kind", "no XRD in %s defines %s", strings.Join(o.xrds, ", "), subject.GroupVersionKind().GroupKind())
	}
	chosen, err := chooseComposition(subject, xrd, candidates)
	if err != nil {
		return nil, err
	}
	composite, err := l.composite(subject, xrd, &candidates[chosen], fleet)
	if err != nil {
		return nil, err
	}
	client := remote.NewClient(functionResolver(functions, o.tlsDir), remote.DefaultTimeout)
	return &renderJob{composition: candidates[chosen], source: compositions[chosen], functions: client, input: render.Input{
		Composite:   composite,
		Observed:    observedResources(observed, resourcesOf(slices.Concat(observed, extra))),
		Context:     initial,
		IgnoreFleet: xrd != nil && xcrd.AuthorDefines(xrd, "spec", "fleet"),
		IsComposite: func(kind schema.GroupKind) bool {
			return slices.ContainsFunc(xrds, func(d xpv1.CompositeResourceDefinition) bool {
				return d.CompositeGVK().GroupKind() == kind && !xcrd.AuthorDefines(&d, "spec", "fleet")
			})
		},
		Lookup:    resourcesOf(extra),
		Secrets:   resourcesOf(credentials),
		Functions: client,
	}}, nil
}

func ofKind(docs []manifest.Document, kinds ...string) []manifest.Document {
	return slices.DeleteFunc(docs, func(d manifest.Document) bool { return !slices.Contains(kinds, d.GetKind()) })
}

func decodeAll[T any](l *loader, docs []manifest.Document) []T {
	all := make([]T, len(docs))
	for i, doc := range docs {
		l.err = errors.Join(l.err, doc.Decode(&all[i]))
	}
	return all
}

func resourcesOf(docs []manifest.Document) render.StaticResources {
	all := make(render.StaticResources, len(docs))
	for i, doc := range docs {
		all[i] = doc.Unstructured
	}
	return all
}

// observedResources gives each resource the connection details of the Secret that it names, if that is among secrets.
func observedResources(docs []manifest.Document, secrets render.StaticResources) []render.Observed {
	var observed []render.Observed
	for _, doc := range docs {
		if doc.GetKind() == "Secret" && doc.GetAnnotations()[keys.AnnotationResourceName] == "" {
			continue
		}
		ref, _, _ := unstructured.NestedStringMap(doc.Object, "spec", "writeConnectionSecretToRef")
		details, _ := secrets.Data(ref["namespace"], ref["name"]) // it need not exist yet
		observed = append(observed, render.Observed{Resource: doc.Unstructured, ConnectionDetails: details})
	}
	return observed
}

func (l *loader) pipelineContext(o *renderOptions) map[string]any {
	values := map[string]any{}
	add := func(flag string, pairs []string, parse func(key, rest string) (any, error)) {
		for _, pair := range pairs {
			key, rest, ok := strings.Cut(pair, "=")
			if !ok {
				l.err = errors.Join(l.err, fmt.Errorf("%s needs a key, = and a value", flag))
				continue
			}
			var err error
			values[key], err = parse(key, rest)
			l.err = errors.Join(l.err, err)
		}
	}
	add("--context-files", o.contextFiles, func(_, file string) (any, error) {
		data, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		return manifest.ParseValueStrict(file, data)
	})
	add("--context-values", o.contextValues, func(key, text string) (any, error) {
		return manifest.ParseValueStrict("--context-values "+key, []byte(text))
	})
	return values
}

const (
	annotationInsecure = "axle.dev/insecure"

	annotationRuntime           = "render.crossplane.io/runtime"
	annotationDevelopmentTarget = "render.crossplane.io/runtime-development-target"
	defaultDevelopmentTarget    = "localhost:9443"
)

// functionResolver finds endpoints among the Functions of a file.
func functionResolver(docs []manifest.Document, tlsDir string) remote.Resolver {
	return func(_ context.Context, name string) (remote.Endpoint, error) {
		i := slices.IndexFunc(docs, func(d manifest.Document) bool { return d.GetKind() == "Function" && d.GetName() == name })
		if i < 0 {
			return remote.Endpoint{}, fmt.Errorf("%w: it is not built in, so start it and list it in a FUNCTIONS file", render.ErrUnknownFunction)
		}
		annotations := docs[i].GetAnnotations()
		repository, _, _ := xpkg.Split(field.Text(docs[i].Object, "spec", "package"))
		image := path.Base(repository)
		switch target := annotations[pkgv1.AnnotationEndpoint]; {
		case target != "" && annotations[annotationInsecure] == "true":
			return remote.Endpoint{Target: target, Insecure: true}, nil
		case target != "":
			config, err := clientTLS(tlsDir)
			return remote.Endpoint{Target: target, TLS: config}, err
		case annotations[annotationRuntime] == "Development":
			return remote.Endpoint{Target: cmp.Or(annotations[annotationDevelopmentTarget], defaultDevelopmentTarget), Insecure: true}, nil
		case render.IsBuiltin(image):
			return remote.Endpoint{}, render.AliasError(image)
		}
		return remote.Endpoint{}, docs[i].Errorf("metadata", "axle render starts no containers: run the function, and give its address in the annotation %s", pkgv1.AnnotationEndpoint)
	}
}

func clientTLS(dir string) (*tls.Config, error) {
	if dir == "" {
		return nil, fmt.Errorf(`give --function-tls-dir, or annotate the Function with %s: "true"`, annotationInsecure)
	}
	return transport.TLSConfigFor(&transport.Config{TLS: transport.TLSConfig{
		CertFile: filepath.Join(dir, "tls.crt"), KeyFile: filepath.Join(dir, "tls.key"), CAFile: filepath.Join(dir, "ca.crt"),
	}})
}
