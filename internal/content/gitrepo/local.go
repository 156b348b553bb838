package gitrepo

import (
	"fmt"
	"io/fs"
	"os"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
)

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
	return treeOf(l.repo.Storer, *hash)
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
