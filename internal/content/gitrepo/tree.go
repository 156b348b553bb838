package gitrepo

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"
)

// maxLinkBytes is the longest target that a symbolic link may have, as on Linux.
const maxLinkBytes = 4096

// Tree is the files of one commit, as an fs.ReadLinkFS. It does not follow symbolic links, so that the caller
// decides where one may lead. A submodule is an irregular file.
type Tree struct {
	// Commit is the full hash.
	Commit string
	// Author is the name that the commit gives for its author. Git does not check it.
	Author string

	size    int64 // in memory
	root    plumbing.Hash
	mu      sync.Mutex // go-git's storage is not safe for concurrent use
	objects storer.EncodedObjectStorer
	dirs    map[plumbing.Hash][]object.TreeEntry // sorted by name
}

var _ fs.ReadLinkFS = (*Tree)(nil)

func treeOf(objects storer.EncodedObjectStorer, hash plumbing.Hash, size int64) (*Tree, error) {
	commit, err := object.GetCommit(objects, hash)
	if errors.Is(err, plumbing.ErrObjectNotFound) {
		return nil, fmt.Errorf("the repository has no commit %s", hash)
	} else if err != nil {
		return nil, fmt.Errorf("read commit %s: %w", hash, err)
	}
	dirs := map[plumbing.Hash][]object.TreeEntry{}
	return &Tree{Commit: hash.String(), Author: commit.Author.Name, size: size, root: commit.TreeHash, objects: objects, dirs: dirs}, nil
}

func (t *Tree) entries(dir plumbing.Hash) ([]object.TreeEntry, error) {
	if entries, ok := t.dirs[dir]; ok {
		return entries, nil
	}
	tree, err := object.GetTree(t.objects, dir)
	if err != nil {
		return nil, err
	}
	// Git refuses to check out an entry with such a name, but it can store one.
	entries := slices.DeleteFunc(tree.Entries, func(e object.TreeEntry) bool {
		return e.Name == "" || e.Name == "." || e.Name == ".." || strings.Contains(e.Name, "/")
	})
	slices.SortFunc(entries, func(a, b object.TreeEntry) int { return strings.Compare(a.Name, b.Name) })
	t.dirs[dir] = entries
	return entries, nil
}

func (t *Tree) find(name string) (object.TreeEntry, error) {
	at := object.TreeEntry{Name: ".", Mode: filemode.Dir, Hash: t.root}
	if !fs.ValidPath(name) {
		return at, fs.ErrInvalid
	}
	if name == "." {
		return at, nil
	}
	for part := range strings.SplitSeq(name, "/") {
		if at.Mode != filemode.Dir {
			return at, fs.ErrNotExist
		}
		entries, err := t.entries(at.Hash)
		if err != nil {
			return at, err
		}
		i, found := slices.BinarySearchFunc(entries, part, func(e object.TreeEntry, name string) int { return strings.Compare(e.Name, name) })
		if !found {
			return at, fs.ErrNotExist
		}
		at = entries[i]
	}
	return at, nil
}

func (t *Tree) stat(e object.TreeEntry) (info, error) {
	i := info{name: e.Name, mode: 0o444}
	switch e.Mode {
	case filemode.Dir:
		i.mode = fs.ModeDir | 0o555
		return i, nil
	case filemode.Submodule:
		i.mode |= fs.ModeIrregular
		return i, nil
	case filemode.Symlink:
		i.mode |= fs.ModeSymlink
	}
	var err error
	i.size, err = t.objects.EncodedObjectSize(e.Hash)
	return i, err
}

// Lstat implements fs.ReadLinkFS.
func (t *Tree) Lstat(name string) (fs.FileInfo, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e, err := t.find(name)
	if err != nil {
		return nil, &fs.PathError{Op: "lstat", Path: name, Err: err}
	}
	return t.stat(e)
}

// ReadLink implements fs.ReadLinkFS.
func (t *Tree) ReadLink(name string) (string, error) {
	f, err := t.open(name)
	if err == nil && (f.info.mode&fs.ModeSymlink == 0 || f.info.size > maxLinkBytes) {
		err = fs.ErrInvalid
	}
	if err != nil {
		return "", &fs.PathError{Op: "readlink", Path: name, Err: err}
	}
	target, err := io.ReadAll(f)
	return string(target), errors.Join(err, f.Close())
}

// Open implements fs.FS.
func (t *Tree) Open(name string) (fs.File, error) {
	f, err := t.open(name)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return f, nil
}

func (t *Tree) open(name string) (*file, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e, err := t.find(name)
	if err != nil {
		return nil, err
	}
	f := &file{ReadCloser: io.NopCloser(strings.NewReader(""))}
	if f.info, err = t.stat(e); err != nil {
		return nil, err
	}
	switch e.Mode {
	case filemode.Submodule:
		return f, nil
	case filemode.Dir:
		f.children, err = t.children(e.Hash)
		return f, err
	}
	blob, err := t.objects.EncodedObject(plumbing.BlobObject, e.Hash)
	if err != nil {
		return nil, err
	}
	f.ReadCloser, err = blob.Reader()
	return f, err
}

func (t *Tree) children(dir plumbing.Hash) ([]fs.DirEntry, error) {
	entries, err := t.entries(dir)
	if err != nil {
		return nil, err
	}
	children := make([]fs.DirEntry, len(entries))
	for n, e := range entries {
		i, err := t.stat(e)
		if err != nil {
			return nil, err
		}
		children[n] = fs.FileInfoToDirEntry(i)
	}
	return children, nil
}

type file struct {
	io.ReadCloser
	info     info
	children []fs.DirEntry
}

func (f *file) Stat() (fs.FileInfo, error) { return f.info, nil }

func (f *file) ReadDir(n int) ([]fs.DirEntry, error) {
	if n > 0 && len(f.children) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(f.children) {
		n = len(f.children)
	}
	next := f.children[:n:n]
	f.children = f.children[n:]
	return next, nil
}

type info struct {
	name string
	mode fs.FileMode
	size int64
}

func (i info) Name() string       { return i.name }
func (i info) Size() int64        { return i.size }
func (i info) Mode() fs.FileMode  { return i.mode }
func (i info) ModTime() time.Time { return time.Time{} }
func (i info) IsDir() bool        { return i.mode.IsDir() }
func (i info) Sys() any           { return nil }

// Local is a clone on disk.
type Local struct {
	// Root is the top of the work tree.
	Root string

	repo *git.Repository
}

// OpenLocal finds the clone that dir is in.
func OpenLocal(dir string) (*Local, error) {
	repo, err := git.PlainOpenWithOptions(dir, &git.PlainOpenOptions{DetectDotGit: true, EnableDotGitCommonDir: true})
	if err != nil {
		return nil, fmt.Errorf("find the git repository of %s: %w", dir, err)
	}
	tree, err := repo.Worktree()
	if err != nil {
		return nil, fmt.Errorf("find the work tree of %s: %w", dir, err)
	}
	return &Local{Root: tree.Filesystem.Root(), repo: repo}, nil
}

// WorkTree returns the files as they are on disk.
func (l *Local) WorkTree() fs.FS { return os.DirFS(l.Root) }

// At returns the files of a revision, such as main, origin/main, v1, HEAD~2 or a hash.
func (l *Local) At(revision string) (*Tree, error) {
	hash, err := l.repo.ResolveRevision(plumbing.Revision(revision))
	if err != nil {
		return nil, fmt.Errorf("find revision %q: %w", revision, err)
	}
	return treeOf(l.repo.Storer, *hash, 0)
}

// Remotes lists the repositories that the clone fetches from, as Identify names them.
func (l *Local) Remotes() ([]string, error) {
	config, err := l.repo.Config()
	if err != nil {
		return nil, fmt.Errorf("read git's configuration: %w", err)
	}
	var names []string
	for _, remote := range config.Remotes {
		for _, url := range remote.URLs {
			names = append(names, Identify(url))
		}
	}
	return names, nil
}
