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
	"github.com/axle-hub/axle/internal/folder"
	"github.com/axle-hub/axle/internal/gitrepo"
	"github.com/axle-hub/axle/internal/manifest"
)

const conventionalFolder = "environments"

// A unit is a folder, and what it built to.
type unit struct {
	source  *fleet.Source
	dir     string
	options folder.Options
	docs    []manifest.Document
}

// scan finds the definitions and Sources that are written out anywhere in a repository. A file that
// does not parse may be a template; if a Source applies it, building that folder says so. A repeated
// key beside a definition is a fault, since it may hide another.
func (p *prediction) scan(repo fs.FS) ([]manifest.Document, error) {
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
			p.faults = append(p.faults, err)
		}
		found = append(found, docs...)
		return nil
	})
	return found, err
}

// sourcesOf gives a Source for each folder to build: from the options, else the repository's own,
// else one for each environments/NAME.
func sourcesOf(repo fs.FS, written []manifest.Document, opts Options) ([]*fleet.Source, error) {
	folders := opts.Folders
	if len(folders) == 0 {
		sources, err := decodeSources(written, opts.Remotes)
		if err != nil || len(sources) > 0 {
			return sources, err
		}
		entries, err := fs.ReadDir(repo, conventionalFolder)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		folders = map[string]string{}
		for _, entry := range entries {
			if name := entry.Name(); entry.IsDir() && name[0] != '.' && !slices.Contains([]string{"base", "bases", "components"}, name) {
				folders[name] = path.Join(conventionalFolder, name)
			}
		}
	}
	var sources []*fleet.Source
	for _, name := range slices.Sorted(maps.Keys(folders)) {
		src := &fleet.Source{Spec: fleet.SourceSpec{Path: folders[name], Environment: name, Prune: true}}
		src.Name = name
		sources = append(sources, src)
	}
	return sources, nil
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
func (p *prediction) load(ctx context.Context, repo fs.FS, opts Options) ([]unit, error) {
	if opts.replay != nil {
		return p.loadReplay(opts.replay), nil
	}
	written, err := p.scan(repo)
	if err != nil {
		return nil, fmt.Errorf("read the repository: %w", err)
	}
	sources, err := sourcesOf(repo, written, opts)
	if err != nil {
		return nil, err
	}
	// What no folder holds may come from a package or be applied by hand, so it serves until a
	// folder has better. It may also be a fragment, so its faults do not count.
	for _, d := range slices.Backward(written) {
		_ = p.define(d)
	}
	// Unconfined folders go first, since they hold the Environments that the others are built for.
	slices.SortStableFunc(sources, func(a, b *fleet.Source) int { return strings.Compare(a.Spec.Environment, b.Spec.Environment) })
	var units []unit
	for _, src := range sources {
		if src.Spec.Environment != "" {
			p.environmentNames[src.Spec.Environment] = true
		}
		dir, options := folder.ForSource(src, p.environments.Named(src.Spec.Environment))
		docs, err := folder.Build(ctx, repo, dir, options)
		if err != nil && !errors.Is(err, folder.ErrMissing) {
			p.faults = append(p.faults, err)
		}
		for _, d := range docs {
			if err := p.define(d); err != nil {
				p.faults = append(p.faults, err)
			}
		}
		units = append(units, unit{src, dir, options, docs})
	}
	p.repo, p.written, p.units = repo, written, units
	return units, ctx.Err()
}
