package validate

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/axle-hub/axle/internal/content/capabilities"
	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/internal/content/gitrepo"
	"github.com/axle-hub/axle/internal/content/manifest"
)

// A loader reads files, and builds kustomizations and charts.
type loader struct {
	options Options
	log     *findingLog
	// hasChart is true once a chart has been found.
	hasChart bool
}

// load reads what it can. A file or folder that cannot be read is a finding; a path that does not exist is an error.
func (l *loader) load(ctx context.Context, paths []string) ([]manifest.Document, error) {
	var docs []manifest.Document
	for _, root := range paths {
		info, err := os.Stat(root)
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			docs = append(docs, l.read(root, true)...)
			continue
		}
		tree := os.DirFS(root)
		err = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
			path := filepath.Join(root, name)
			switch hidden := name != "." && strings.HasPrefix(entry.Name(), "."); {
			case err != nil:
				l.log.addFileError(Error, path, err)
			case hidden && entry.IsDir():
				return fs.SkipDir
			case entry.IsDir() && !folder.IsPlain(tree, name):
				docs = append(docs, l.build(ctx, path)...)
				return fs.SkipDir
			case !hidden && !entry.IsDir() && manifest.HasExtension(name):
				docs = append(docs, l.read(path, false)...)
			}
			return ctx.Err()
		})
		if err != nil {
			return nil, err
		}
	}
	return docs, nil
}

func (l *loader) read(path string, named bool) []manifest.Document {
	docs, err := manifest.Reader{Warn: func(err error) { l.log.addFileError(Warning, path, err) }}.ReadFile(path)
	switch {
	case err == nil:
	case !named && errors.Is(err, manifest.ErrNotResource) && !looksLikeResource(path):
		l.log.addFileError(Warning, path, err)
	default:
		l.log.addFileError(Error, path, err)
	}
	return docs
}

// looksLikeResource tells a resource that lacks a field from some other tool's file.
func looksLikeResource(path string) bool {
	data, _ := os.ReadFile(path) // the user named its folder, and it has just been read
	docs, _ := manifest.ParseMappings(path, data)
	return slices.ContainsFunc(docs, func(d manifest.Document) bool { return d.GetAPIVersion() != "" || d.GetKind() != "" })
}

// build makes a kustomization or chart, which may use anything in its git repository.
func (l *loader) build(ctx context.Context, dir string) []manifest.Document {
	absolute, err := filepath.Abs(dir)
	if err == nil {
		absolute, err = filepath.EvalSymlinks(absolute)
	}
	if err != nil {
		l.log.addFileError(Error, dir, err)
		return nil
	}
	top := filepath.VolumeName(absolute) + string(filepath.Separator)
	if clone, err := gitrepo.OpenLocal(absolute); err == nil {
		top = clone.Root
	}
	inside, err := filepath.Rel(top, absolute)
	if err != nil {
		l.log.addFileError(Error, dir, err)
		return nil
	}
	// The build gives paths from the top of the repository. Findings give them as the user typed dir.
	local := func(file string) string {
		if relative, err := filepath.Rel(inside, filepath.FromSlash(file)); err == nil {
			return filepath.Join(dir, relative)
		}
		return file
	}
	l.hasChart = l.hasChart || folder.IsChart(os.DirFS(absolute), ".")
	var docs []manifest.Document
	built, err := folder.Build(ctx, "", os.DirFS(top), filepath.ToSlash(inside), folder.Options{Namespace: l.options.Namespace, Values: l.options.Values},
		folder.Setting{Capabilities: func() (capabilities.Capabilities, error) { return l.options.Capabilities, nil }})
	if err == nil {
		docs, err = built.Documents()
	}
	if at, ok := errors.AsType[*manifest.Error](err); ok {
		at.File = local(at.File)
	}
	if err != nil {
		l.log.addFileError(Error, dir, err)
	}
	for i := range docs {
		docs[i].File = local(docs[i].File)
	}
	return docs
}
