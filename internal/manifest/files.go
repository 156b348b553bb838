package manifest

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// HasExtension reports whether a file's name says that it holds YAML or JSON.
func HasExtension(name string) bool {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".yaml", ".yml", ".json":
		return true
	}
	return false
}

// Read is Parse for a stream. It stops reading at the limit.
func Read(file string, r io.Reader) ([]Document, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxFileBytes+1))
	if err != nil {
		return nil, &Error{Position{File: file}, err}
	}
	return Parse(file, data)
}

// ReadFile is Parse for a file on disk.
func ReadFile(path string) ([]Document, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }() // it was only read
	return Read(path, f)
}

// ReadPaths reads every file that Files lists.
func ReadPaths(paths ...string) ([]Document, error) {
	files, err := Files(paths...)
	if err != nil {
		return nil, err
	}
	var all []Document
	for _, file := range files {
		docs, err := ReadFile(file)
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
