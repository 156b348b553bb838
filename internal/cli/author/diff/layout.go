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

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/content/capabilities"
	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/internal/content/generated"
	"github.com/axle-hub/axle/internal/content/gitrepo"
	"github.com/axle-hub/axle/internal/content/manifest"
)

const conventionalFolder = "environments"

// A sourceFolder is a folder, and what it built to.
type sourceFolder struct {
	source  *fleet.Source
	dir     string
	options folder.Options
	// capabilities are what its charts see, or nil for Helm's defaults.
	capabilities func() (capabilities.Capabilities, error)

	docs            []manifest.Document
	missing, failed bool
	// generated are the random values of its charts, and generates the resources of those charts.
	generated generated.Record
	hasGeneratedValues map[folder.ID]bool
}

// build gives charts the random values that they had in the earlier state, which may be nil, as the hub would.
func (u *sourceFolder) build(ctx context.Context, repo fs.FS, earlier *prediction) error {
	setting := folder.Setting{Capabilities: u.capabilities, Keep: true}
	if earlier != nil {
		if i := slices.IndexFunc(earlier.folders, func(before sourceFolder) bool { return before.source.Name == u.source.Name }); i >= 0 {
			setting.Generated = earlier.folders[i].generated
		} else if i = slices.IndexFunc(earlier.folders, func(before sourceFolder) bool { return before.dir == u.dir }); i >= 0 {
			setting.Generated = earlier.folders[i].generated
		}
	}
	built, err := folder.Build(ctx, "", repo, u.dir, u.options, setting)
	if err == nil {
		u.docs, err = built.Documents()
	}
	if u.missing = errors.Is(err, folder.ErrMissing); u.missing {
		return nil
	} else if u.failed = err != nil; u.failed {
		return err
	}
	u.generated, u.hasGeneratedValues = built.Generated, map[folder.ID]bool{}
	for i, d := range u.docs {
		u.hasGeneratedValues[folder.IDOf(d.Unstructured)] = built.Resources[i].Generates
	}
	return nil
}

// scanDefinitions finds the definitions and Sources that are written out anywhere in a repository. A file that
// does not parse may be a template; if a Source applies it, building that folder says so. A repeated
// key beside a definition is a fault, since it may hide another.
func (p *prediction) scanDefinitions(repo fs.FS) ([]manifest.Document, error) {
	var found []manifest.Document
	err := fs.WalkDir(repo, ".", func(name string, entry fs.DirEntry, err error) error {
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
		data, err := fs.ReadFile(repo, name)
		if err != nil || !bytes.Contains(data, []byte("crossplane.io")) && !bytes.Contains(data, []byte(fleet.GroupVersion.Group)) {
			return err
		}
		docs, _ := manifest.Parse(name, data)
		if docs = slices.DeleteFunc(docs, func(d manifest.Document) bool { return !isDefinition(d.Unstructured) }); len(docs) == 0 {
			return nil
		}
		if _, err := manifest.ParseStrict(name, data); errors.Is(err, manifest.ErrRepeatedKey) {
			p.errs = append(p.errs, err)
		}
		found = append(found, docs...)
		return nil
	})
	return found, err
}

// findSources gives a Source for each folder to build: from the options, else the repository's own,
// else one for each environments/NAME.
func (p *prediction) findSources(repo fs.FS, written []manifest.Document, opts Options) ([]*fleet.Source, error) {
	if len(opts.Folders) > 0 {
		return sourcesFor(opts.Folders), nil
	}
	sources, err := decodeSources(written, opts.Remotes)
	// A repository's first Source says nothing of the folders that something else has applied until now.
	if p.foldersByConvention = len(sources) == 0; err != nil || !p.foldersByConvention && (p.earlier == nil || !p.earlier.foldersByConvention) {
		return sources, err
	}
	entries, err := fs.ReadDir(repo, conventionalFolder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	folders := map[string]string{}
	for _, entry := range entries {
		name, dir := entry.Name(), path.Join(conventionalFolder, entry.Name())
		covered := slices.ContainsFunc(sources, func(src *fleet.Source) bool {
			other := path.Clean(src.Spec.Path)
			return other == "." || strings.HasPrefix(dir+"/", other+"/") || strings.HasPrefix(other, dir+"/")
		})
		if entry.IsDir() && name[0] != '.' && !slices.Contains([]string{"base", "bases", "components"}, name) && !covered {
			folders[name] = dir
		}
	}
	return append(sources, sourcesFor(folders)...), nil
}

func sourcesFor(folders map[string]string) []*fleet.Source {
	var sources []*fleet.Source
	for _, name := range slices.Sorted(maps.Keys(folders)) {
		src := &fleet.Source{Spec: fleet.SourceSpec{Path: folders[name], Environment: name, Prune: true}}
		src.Name = name
		sources = append(sources, src)
	}
	return sources
}

func decodeSources(docs []manifest.Document, remotes []string) ([]*fleet.Source, error) {
	var all, ours []*fleet.Source
	for _, d := range docs {
		if d.GroupVersionKind().GroupKind() != kindSource || slices.ContainsFunc(all, func(s *fleet.Source) bool { return s.Name == d.GetName() }) {
			continue
		}
		src := &fleet.Source{}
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
func (p *prediction) load(ctx context.Context, repo fs.FS, opts Options) ([]sourceFolder, error) {
	if opts.replay != nil {
		return p.loadReplay(opts.replay), nil
	}
	written, err := p.scanDefinitions(repo)
	if err != nil {
		return nil, fmt.Errorf("read the repository: %w", err)
	}
	sources, err := p.findSources(repo, written, opts)
	if err != nil {
		return nil, err
	}
	// What no folder holds may come from a package or be applied by hand, so it serves until a
	// folder has better. It may also be a fragment, so its faults do not count.
	for _, d := range slices.Backward(written) {
		_ = p.add(d)
	}
	// Unconfined folders go first, since they hold the Environments that the others are built for.
	slices.SortStableFunc(sources, func(a, b *fleet.Source) int { return strings.Compare(a.Spec.Environment, b.Spec.Environment) })
	var units []sourceFolder
	for _, src := range sources {
		if src.Spec.Environment != "" {
			p.environmentNames[src.Spec.Environment] = true
		}
		u := sourceFolder{source: src, capabilities: opts.Capabilities}
		u.dir, u.options = folder.ForSource(src, p.environments.Named(src.Spec.Environment))
		if err := u.build(ctx, repo, p.earlier); err != nil {
			p.errs = append(p.errs, err)
		}
		for _, d := range u.docs {
			if err := p.add(d); err != nil {
				p.errs = append(p.errs, err)
			}
		}
		units = append(units, u)
	}
	p.repo, p.definitionsOnDisk, p.folders = repo, written, units
	return units, ctx.Err()
}
