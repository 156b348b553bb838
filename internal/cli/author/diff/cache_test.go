package diff

import (
	"context"
	"fmt"
	"io/fs"
	"sync"

	"github.com/axle-hub/axle/internal/content/folder"
)

// The tests compare hundreds of repositories that mostly have the same folders, and a build starts a
// child process. So each distinct folder of plain manifests is built once.
func init() {
	var cache sync.Map
	buildFolder = func(ctx context.Context, tenant string, repo fs.FS, dir string, opts folder.Options, setting folder.Setting) (*folder.Built, error) {
		build := func() (*folder.Built, error) { return folder.Build(ctx, tenant, repo, dir, opts, setting) }
		key, plain := fmt.Sprintf("%q %+v", dir, opts), true
		// A folder that is missing has no files, and its error is cached too.
		_ = fs.WalkDir(repo, dir, func(name string, entry fs.DirEntry, err error) error {
			if err == nil {
				content, _ := fs.ReadFile(repo, name)
				key += fmt.Sprintf(" %q %q", name, content)
				plain = plain && (!entry.IsDir() || folder.IsPlain(repo, name))
			}
			return err
		})
		if !plain {
			return build()
		}
		cached, _ := cache.LoadOrStore(key, sync.OnceValues(build))
		return cached.(func() (*folder.Built, error))()
	}
}
