package demo

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/sandbox/gitserver"
)

// A repository is the git repository that the hub follows.
type repository struct {
	server *gitserver.Server
	hub    *Hub
	out    stepWriter
}

// edit replaces text in a file of the work tree.
func (r *repository) edit(file, old, replacement string) error {
	path := filepath.Join(r.server.Dir, file)
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if !bytes.Contains(content, []byte(old)) {
		return fmt.Errorf("%s does not contain %q", file, old)
	}
	return os.WriteFile(path, []byte(strings.ReplaceAll(string(content), old, replacement)), 0o644)
}

func (r *repository) commit(message string) (string, error) {
	hash, err := r.server.Commit(message, nil)
	if err == nil {
		r.out.printf("git commit %.7s  %s", hash, message)
	}
	return hash, err
}

// push publishes one edit.
func (r *repository) push(ctx context.Context, message, file, old, replacement string) error {
	if err := r.edit(file, old, replacement); err != nil {
		return err
	}
	return r.publish(ctx, message)
}

// publish commits the work tree, wakes the Sources as a webhook would, and waits until all have applied it.
func (r *repository) publish(ctx context.Context, message string) error {
	hash, err := r.commit(message)
	if err != nil {
		return err
	}
	all, err := r.hub.list(ctx, sources)
	if err != nil {
		return err
	}
	wake := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{"fleet.axle.dev/sync-requested":%q}}}`, hash))
	for _, source := range all {
		if err := r.hub.client.Patch(ctx, source.Unstructured, wake); err != nil {
			return err
		}
	}
	for _, source := range all {
		if _, err := r.hub.await(ctx, sources, "", source.GetName(), has("status.commit", hash)); err != nil {
			return err
		}
	}
	return nil
}
