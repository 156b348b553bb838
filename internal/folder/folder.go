// Package folder builds one folder of a repository into resources. The folder is plain YAML or
// JSON, a kustomization or a Helm chart. A build runs no program, uses no network, and reads
// nothing outside the repository.
package folder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/axle-hub/axle/internal/manifest"
)

// Limits on one build.
const (
	maxFileBytes  = 8 << 20
	maxTotalBytes = 32 << 20
	maxFiles      = 50_000
	maxResources  = 10_000
	maxDuration   = 30 * time.Second
)

// ErrMissing means that the repository has no such folder. Git keeps no empty folders, so this is
// also what removing a folder's last file looks like.
var ErrMissing = errors.New("the repository has no such folder")

// Options are a build's input beside the files. The zero value is usable.
type Options struct {
	// Namespace is a chart's .Release.Namespace. The default is "default".
	Namespace string
	// ReleaseName is a chart's .Release.Name. The default is the chart's name.
	ReleaseName string
	// ValuesFiles are merged over a chart's own values, in order. Paths start at the chart.
	ValuesFiles []string
	// Values is JSON or YAML that is merged last.
	Values []byte
}

// Build returns the resources of dir, a slash-separated path from the top of repo. Positions and
// errors name files in the same way. If repo has symbolic links it must be an fs.ReadLinkFS, as
// os.DirFS is.
//
// A plain folder is read with all that is below it but for hidden names, and a kustomization or
// chart found there is built as such.
func Build(ctx context.Context, repo fs.FS, dir string, opts Options) ([]manifest.Document, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, maxDuration,
		fmt.Errorf("%s: the build took longer than the limit of %s: %w", dir, maxDuration, context.DeadlineExceeded))
	defer cancel()

	type result struct {
		docs []manifest.Document
		err  error
	}
	done := make(chan result, 1)
	// The libraries take no context. They stop at their next read or template step, unwatched.
	go func() {
		defer func() {
			if p := recover(); p != nil {
				done <- result{err: fmt.Errorf("%s: the build failed: %v", dir, p)}
			}
		}()
		b := &builder{reader: &reader{ctx: ctx, repo: repo}, opts: opts}
		err := b.top(dir)
		done <- result{b.docs, err}
	}()
	select {
	case r := <-done:
		if r.err == nil {
			return r.docs, nil
		} else if ctx.Err() == nil {
			return nil, r.err
		}
	case <-ctx.Done():
	}
	return nil, context.Cause(ctx)
}

// IsPlain reports whether dir is neither a kustomization nor a chart.
func IsPlain(repo fs.FS, dir string) bool {
	return !isKustomization(repo, dir) && !isChart(repo, dir)
}

func isChart(repo fs.FS, dir string) bool { return has(repo, dir, chartFile) }

func isKustomization(repo fs.FS, dir string) bool {
	return slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool { return has(repo, dir, name) })
}

func has(repo fs.FS, dir, name string) bool {
	_, err := fs.Lstat(repo, path.Join(dir, name))
	return err == nil
}

type builder struct {
	*reader
	opts Options
	docs []manifest.Document
}

func (b *builder) top(dir string) error {
	actual, info, err := b.resolve(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s: %w", dir, ErrMissing)
	case err != nil:
		return err
	case !info.IsDir():
		return fmt.Errorf("%s is a file, not a folder", dir)
	}
	if err := b.folder(actual, nil); err != nil {
		return err
	}
	return CheckUnique(b.docs)
}

// folder builds dir, which has no link in its path. above are the folders on the way there.
func (b *builder) folder(dir string, above []string) error {
	switch chart, kustomization := isChart(b.repo, dir), isKustomization(b.repo, dir); {
	case chart && kustomization:
		return fmt.Errorf("%s has both a %s and a kustomization: keep one", dir, chartFile)
	case chart:
		return b.chart(dir)
	case kustomization:
		return b.kustomization(dir)
	}
	hidden := func(name string, _ fs.FileInfo) bool { return strings.HasPrefix(path.Base(name), ".") }
	return b.each(dir, above, hidden, func(name, actual string, info fs.FileInfo) error {
		if info.IsDir() {
			return b.folder(actual, append(above, dir))
		}
		if !manifest.HasExtension(name) {
			return nil
		}
		data, err := b.read(name)
		if err != nil {
			return err
		}
		docs, err := manifest.ParseStrict(name, data)
		if err != nil {
			return err
		}
		return b.add(docs...)
	})
}

func (b *builder) add(docs ...manifest.Document) error {
	for _, d := range docs {
		if len(b.docs) == maxResources {
			return d.Errorf("", "the folder has more than the limit of %d resources", maxResources)
		}
		if err := checkIdentity(d); err != nil {
			return err
		}
		b.docs = append(b.docs, d)
	}
	return nil
}
