package diff

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/internal/cli/author/offline"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/content/capabilities"
	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/internal/content/generated"
	"github.com/axle-hub/axle/internal/content/gitrepo"
	"github.com/axle-hub/axle/internal/content/manifest"
)

const (
	groupDefinitions = "apiextensions.crossplane.io"
	groupKubernetes  = "kubernetes.crossplane.io"
)

var (
	kindXRD               = schema.GroupKind{Group: groupDefinitions, Kind: "CompositeResourceDefinition"}
	kindComposition       = schema.GroupKind{Group: groupDefinitions, Kind: "Composition"}
	kindEnvironmentConfig = schema.GroupKind{Group: groupDefinitions, Kind: "EnvironmentConfig"}
	kindSecret            = schema.GroupKind{Kind: "Secret"}
	kindObject            = schema.GroupKind{Group: groupKubernetes, Kind: "Object"}
	kindProviderConfig    = schema.GroupKind{Group: groupKubernetes, Kind: "ProviderConfig"}
	kindEnvironment       = fleetv1.GroupVersion.WithKind("Environment").GroupKind()
	kindSource            = fleetv1.GroupVersion.WithKind("Source").GroupKind()
)

// isDefinition reports whether a resource configures the hub. A diff does not list it, but shows its effects.
func isDefinition(u *unstructured.Unstructured) bool {
	return slices.Contains([]schema.GroupKind{kindXRD, kindComposition, kindEnvironmentConfig, kindProviderConfig, kindEnvironment, kindSource}, u.GroupVersionKind().GroupKind())
}

// hubState is what a hub would hold if it had applied the repository.
type hubState struct {
	xrds         offline.XRDs
	compositions []xpv1.Composition
	environments fleetv1.Environments
	configs      []spokev1.ProviderConfig
	all          map[folder.ID]manifest.Document

	// The rest is what the state was loaded from. definitionsOnDisk are the definitions in any file, before a build.
	repo              fs.FS
	definitionsOnDisk []manifest.Document
	folders           []sourceFolder
	// foldersByConvention is true if the folders were found by their names, for lack of Sources.
	foldersByConvention bool
}

// add stores a resource, and replaces any of the same name.
func (h *hubState) add(d manifest.Document) (err error) {
	if isDefinition(d.Unstructured) {
		d.SetNamespace("") // kustomize may have given it one
	}
	id := folder.IDOf(d.Unstructured)
	switch id.GroupKind {
	case kindXRD:
		h.xrds, err = replace(h.xrds, d)
	case kindComposition:
		h.compositions, err = replace(h.compositions, d)
	case kindEnvironment:
		h.environments, err = replace(h.environments, d)
	case kindProviderConfig:
		h.configs, err = replace(h.configs, d)
	}
	h.all[id] = d
	return err
}

func replace[T any, P interface {
	*T
	GetName() string
}](list []T, d manifest.Document) ([]T, error) {
	var item T
	if err := d.Decode(&item); err != nil {
		return list, err
	}
	return append(slices.DeleteFunc(list, func(other T) bool { return P(&other).GetName() == d.GetName() }), item), nil
}

func (h *hubState) isComposite(kind schema.GroupKind) bool {
	xrd, isClaim := h.xrds.Find(kind)
	return xrd != nil && !isClaim
}

// A repoLookup answers a render from the repository, and records where a hub might answer differently.
type repoLookup struct {
	*hubState
	dependencies []string
}

// Resources implements render.Lookup.
func (l *repoLookup) Resources(ctx context.Context, s render.Selector) ([]*unstructured.Unstructured, error) {
	kind := schema.FromAPIVersionAndKind(s.APIVersion, s.Kind).GroupKind()
	var candidates render.StaticResources
	for id, d := range l.all {
		if id.GroupKind == kind {
			candidates = append(candidates, d.Unstructured)
		}
	}
	found, err := candidates.Resources(ctx, s)
	if len(found) == 0 || kind != kindEnvironmentConfig {
		l.dependencies = append(l.dependencies, "the Composition reads "+s.String()+" on the hub")
	}
	return found, err
}

// Secret implements render.Secrets. It returns no data, since only the hub has the Secret.
func (l *repoLookup) Secret(_ context.Context, namespace, name string) (map[string][]byte, error) {
	l.dependencies = append(l.dependencies, "the Composition reads Secret "+namespace+"/"+name+" on the hub")
	return nil, nil
}

const conventionalFolder = "environments"

// buildFolder is a variable so that tests can cache builds, each of which starts a child process.
var buildFolder = folder.Build

// A sourceFolder is a Source's folder, with the result of building it.
type sourceFolder struct {
	source  *fleetv1.Source
	dir     string
	options folder.Options
	// capabilities are what its charts see, or nil for Helm's defaults.
	capabilities func() (capabilities.Capabilities, error)

	docs            []manifest.Document
	missing, failed bool
	// generated are the random values that its charts made, and hasGeneratedValues marks the resources of those charts.
	generated          generated.Record
	hasGeneratedValues map[folder.ID]bool
}

// build builds the folder. As on the hub, charts keep the random values that they had in the earlier state,
// which may be nil.
func (f *sourceFolder) build(ctx context.Context, repo fs.FS, earlier *prediction) error {
	setting := folder.Setting{Capabilities: f.capabilities, Keep: true}
	if earlier != nil {
		if i := slices.IndexFunc(earlier.folders, func(before sourceFolder) bool { return before.source.Name == f.source.Name }); i >= 0 {
			setting.Generated = earlier.folders[i].generated
		} else if i = slices.IndexFunc(earlier.folders, func(before sourceFolder) bool { return before.dir == f.dir }); i >= 0 {
			setting.Generated = earlier.folders[i].generated
		}
	}
	built, err := buildFolder(ctx, "", repo, f.dir, f.options, setting)
	if err == nil {
		f.docs, err = built.Documents()
	}
	if f.missing = errors.Is(err, folder.ErrMissing); f.missing {
		return nil
	} else if f.failed = err != nil; f.failed {
		return err
	}
	f.generated, f.hasGeneratedValues = built.Generated, map[folder.ID]bool{}
	for i, d := range f.docs {
		f.hasGeneratedValues[folder.IDOf(d.Unstructured)] = built.Resources[i].Generates
	}
	return nil
}

// scanDefinitions finds the definitions and Sources that are written out anywhere in a repository. A file that
// does not parse may be a template; if a Source applies it, building that folder says so. A repeated
// key beside a definition is an error, since it may hide another definition.
func (p *prediction) scanDefinitions() error {
	return fs.WalkDir(p.repo, ".", func(name string, entry fs.DirEntry, err error) error {
		switch hidden := name != "." && strings.HasPrefix(entry.Name(), "."); {
		case err != nil:
			return err
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || !entry.Type().IsRegular() || !manifest.HasExtension(name):
			return nil
		}
		if info, err := entry.Info(); err != nil || info.Size() > manifest.MaxFileBytes {
			return err
		}
		data, err := fs.ReadFile(p.repo, name)
		if err != nil || !bytes.Contains(data, []byte("crossplane.io")) && !bytes.Contains(data, []byte(fleetv1.GroupVersion.Group)) {
			return err
		}
		docs, _ := manifest.Parse(name, data)
		if docs = slices.DeleteFunc(docs, func(d manifest.Document) bool { return !isDefinition(d.Unstructured) }); len(docs) == 0 {
			return nil
		}
		if _, err := manifest.ParseStrict(name, data); errors.Is(err, manifest.ErrRepeatedKey) {
			p.errs = append(p.errs, err)
		}
		p.definitionsOnDisk = append(p.definitionsOnDisk, docs...)
		return nil
	})
}

// findSources gives a Source for each folder to build: from the options, else the repository's own,
// else one for each environments/NAME.
func (p *prediction) findSources(opts Options) ([]*fleetv1.Source, error) {
	if len(opts.Folders) > 0 {
		return sourcesFor(opts.Folders), nil
	}
	sources, err := decodeSources(p.definitionsOnDisk, opts.Remotes)
	// If the change adds the repository's first Source, the conventional folders still count: something
	// else has applied them until now, and they must not show as deleted.
	if p.foldersByConvention = len(sources) == 0; err != nil || !p.foldersByConvention && (p.earlier == nil || !p.earlier.foldersByConvention) {
		return sources, err
	}
	entries, err := fs.ReadDir(p.repo, conventionalFolder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	folders := map[string]string{}
	for _, entry := range entries {
		name, dir := entry.Name(), path.Join(conventionalFolder, entry.Name())
		covered := slices.ContainsFunc(sources, func(src *fleetv1.Source) bool {
			other := path.Clean(src.Spec.Path)
			return other == "." || strings.HasPrefix(dir+"/", other+"/") || strings.HasPrefix(other, dir+"/")
		})
		if entry.IsDir() && name[0] != '.' && !slices.Contains([]string{"base", "bases", "components"}, name) && !covered {
			folders[name] = dir
		}
	}
	return append(sources, sourcesFor(folders)...), nil
}

func sourcesFor(folders map[string]string) []*fleetv1.Source {
	var sources []*fleetv1.Source
	for _, name := range slices.Sorted(maps.Keys(folders)) {
		src := &fleetv1.Source{Spec: fleetv1.SourceSpec{Path: folders[name], Environment: name, Prune: true}}
		src.Name = name
		sources = append(sources, src)
	}
	return sources
}

func decodeSources(docs []manifest.Document, remotes []string) ([]*fleetv1.Source, error) {
	var all, ours []*fleetv1.Source
	for _, d := range docs {
		if d.GroupVersionKind().GroupKind() != kindSource || slices.ContainsFunc(all, func(s *fleetv1.Source) bool { return s.Name == d.GetName() }) {
			continue
		}
		src := &fleetv1.Source{}
		if err := d.Decode(src); err != nil {
			return nil, err
		}
		if src.Spec.Git.URL == "" {
			continue // a kustomize patch
		}
		if all = append(all, src); slices.Contains(remotes, gitrepo.Identify(src.Spec.Git.URL)) {
			ours = append(ours, src)
		}
	}
	if len(ours) > 0 {
		return ours, nil
	}
	return all, nil
}

// load builds a repository's folders, and takes the hub's definitions from them.
func (p *prediction) load(ctx context.Context, repo fs.FS, opts Options) error {
	p.repo = repo
	if err := p.scanDefinitions(); err != nil {
		return fmt.Errorf("read the repository: %w", err)
	}
	sources, err := p.findSources(opts)
	if err != nil {
		return err
	}
	// A definition outside the folders may be installed by a package or by hand, so it is used unless a
	// folder replaces it. It may also be a fragment, so its errors are ignored.
	for _, d := range slices.Backward(p.definitionsOnDisk) {
		_ = p.add(d)
	}
	// Sources without an Environment go first, since they hold the Environments that the others are built for.
	slices.SortStableFunc(sources, func(a, b *fleetv1.Source) int { return strings.Compare(a.Spec.Environment, b.Spec.Environment) })
	for _, src := range sources {
		if src.Spec.Environment != "" {
			p.environmentNames[src.Spec.Environment] = true
		}
		f := sourceFolder{source: src, capabilities: opts.Capabilities}
		f.dir, f.options = folder.ForSource(src, p.environments.Named(src.Spec.Environment))
		if err := f.build(ctx, repo, p.earlier); err != nil {
			p.errs = append(p.errs, err)
		}
		for _, d := range f.docs {
			if err := p.add(d); err != nil {
				p.errs = append(p.errs, err)
			}
		}
		p.folders = append(p.folders, f)
	}
	return ctx.Err()
}
