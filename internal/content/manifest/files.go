package manifest

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// HasExtension reports whether a file's name says that it holds YAML or JSON.
func HasExtension(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

// Read is ParseStrict for a stream. It stops reading at the limit.
func Read(file string, from io.Reader) ([]Document, error) { return Reader{}.Read(file, from) }

// ReadFile is ParseStrict for a file on disk.
func ReadFile(path string) ([]Document, error) { return Reader{}.ReadFile(path) }

// ReadPaths reads every file that Files lists.
func ReadPaths(paths ...string) ([]Document, error) { return Reader{}.ReadPaths(paths...) }

// A Reader reads a user's files.
type Reader struct {
	// Warn, if set, is told of a second "patches" in a resource of a Composition, which is then not
	// refused. Published Compositions have that fault, so commands that only inspect them accept it.
	Warn func(error)
}

// Read reads a stream, and stops at the limit.
func (r Reader) Read(file string, from io.Reader) ([]Document, error) {
	data, err := io.ReadAll(io.LimitReader(from, MaxFileBytes+1))
	if err != nil {
		return nil, &Error{Position{File: file}, err}
	}
	return parser{uniqueKeys: true, warn: r.Warn}.resources(file, data)
}

// ReadFile reads a file on disk.
func (r Reader) ReadFile(path string) ([]Document, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }() // it was only read
	return r.Read(path, f)
}

// ReadPaths reads every file that Files lists.
func (r Reader) ReadPaths(paths ...string) ([]Document, error) {
	files, err := Files(paths...)
	if err != nil {
		return nil, err
	}
	var all []Document
	for _, file := range files {
		docs, err := r.ReadFile(file)
		if err != nil {
			return nil, err
		}
		all = append(all, docs...)
	}
	return all, nil
}

// Files lists the given files, whatever their names, and the YAML and JSON files under the given
// folders, in lexical order. Hidden files and folders are left out.
func Files(paths ...string) ([]string, error) {
	var files []string
	for _, root := range paths {
		info, err := os.Stat(root)
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			files = append(files, root)
			continue
		}
		err = fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
			switch hidden := path != "." && strings.HasPrefix(filepath.Base(path), "."); {
			case err != nil:
				return &Error{Position{File: root}, err}
			case hidden && entry.IsDir():
				return fs.SkipDir
			case !hidden && !entry.IsDir() && HasExtension(path):
				files = append(files, filepath.Join(root, path))
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}
