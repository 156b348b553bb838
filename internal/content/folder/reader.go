package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

const (
	maxLinks = 40 // in one path, as on Linux
	maxDepth = 64
)

var errOutside = errors.New("leads out of the repository")

// A reader is a build's only access to files. It follows symbolic links itself, so that none leads out of the
// repository, and it counts what is read against the build's limits.
type reader struct {
	repo fs.FS

	files int
	bytes int64
}

// resolve returns the path without links or dots that name stands for.
func (r *reader) resolve(name string) (string, fs.FileInfo, error) {
	if path.IsAbs(name) {
		return "", nil, fmt.Errorf("%s %w", name, errOutside)
	}
	at, links := ".", 0
	for rest := strings.Split(name, "/"); len(rest) > 0; {
		part := rest[0]
		rest = rest[1:]
		if part == ".." && at == "." || strings.EqualFold(part, ".git") {
			return "", nil, fmt.Errorf("%s %w", name, errOutside)
		}
		next := path.Join(at, part)
		info, err := fs.Lstat(r.repo, next)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return "", nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
		case err != nil:
			return "", nil, err
		case info.IsDir(), info.Mode().IsRegular():
			at = next
			continue
		case info.Mode()&fs.ModeSymlink == 0:
			return "", nil, fmt.Errorf("%s is a submodule or a special file, and is not read", next)
		}
		if links++; links > maxLinks {
			return "", nil, fmt.Errorf("%s: its links go round in a circle", name)
		}
		target, err := fs.ReadLink(r.repo, next)
		if err != nil {
			return "", nil, err
		}
		if path.IsAbs(target) {
			return "", nil, fmt.Errorf("%s %w", name, errOutside)
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	info, err := fs.Lstat(r.repo, at)
	return at, info, err
}

func (r *reader) read(name string) ([]byte, error) {
	actual, info, err := r.resolve(name)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return nil, fmt.Errorf("%s is a folder, not a file", name)
	}
	if info.Size() > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB for a file", name, maxFileBytes>>20)
	}
	if err := r.count(name, info.Size()); err != nil {
		return nil, err
	}
	return fs.ReadFile(r.repo, actual)
}

// count counts a file or folder against the limits, each time that it is reached.
func (r *reader) count(name string, size int64) error {
	if r.files++; r.files > maxFiles {
		return fmt.Errorf("%s: the build reads more than the limit of %d files", name, maxFiles)
	}
	if r.bytes += size; r.bytes > maxTotalBytes {
		return fmt.Errorf("%s: the build reads more than the limit of %d MiB", name, maxTotalBytes>>20)
	}
	return nil
}

// forEachEntry visits the entries of dir in order, with links followed. above are the folders that led to dir.
func (r *reader) forEachEntry(dir string, above []string, skip func(string, fs.FileInfo) bool, visit func(name, actual string, info fs.FileInfo) error) error {
	if slices.Contains(above, dir) {
		return fmt.Errorf("%s: a link below it leads back to it", dir)
	}
	if len(above) > maxDepth {
		return fmt.Errorf("%s: folders nest deeper than the limit of %d", dir, maxDepth)
	}
	entries, err := fs.ReadDir(r.repo, dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if err := r.count(name, 0); err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if skip(name, info) {
			continue
		}
		actual, info, err := r.resolve(name)
		if err != nil {
			return err
		}
		if err := visit(name, actual, info); err != nil {
			return err
		}
	}
	return nil
}
