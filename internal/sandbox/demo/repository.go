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

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/examples"
)

// Files of the example repository.
const (
	sourcesFile      = "sources.yaml"
	environmentsFile = "platform/environments.yaml"
	compositionFile  = "platform/webapp/composition.yaml"
	devClaimFile     = "environments/dev/shop.yaml"
	spokesFolder     = "platform/spokes"
)

// soak replaces the example's ten minutes.
const soak = "2s"

var environmentNames = []string{"dev", "stage", "prod"}

func (s *Story) commitPlatform(ctx context.Context) error {
	if err := os.CopyFS(s.Dir, examples.Repository); err != nil {
		return err
	}
	if err := s.edit(sourcesFile, "https://git.example.com/platform.git", s.repo.URL); err != nil {
		return err
	}
	if err := s.edit(environmentsFile, "soak: 10m", "soak: "+soak); err != nil {
		return err
	}
	dir := filepath.Join(s.Dir, spokesFolder)
	if err := eachSpoke(ctx, s.Spokes, func(ctx context.Context, spoke Spoke) error { return s.Enroll(ctx, spoke, dir) }); err != nil {
		return err
	}
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	s.sayf("%d files in %s: %s, %s, …", len(files), spokesFolder, files[0].Name(), files[1].Name())
	_, err = s.commit("Add the platform, its spokes and three claims")
	return err
}

func (s *Story) syncAndJoin(ctx context.Context) error {
	content, err := os.ReadFile(filepath.Join(s.Dir, sourcesFile))
	if err != nil {
		return err
	}
	if err := s.Hub.apply(ctx, sourcesFile, content); err != nil {
		return err
	}
	if _, err := s.Hub.await(ctx, sources, "", "platform", is(keys.Synced)); err != nil {
		return err
	}
	s.sayf("The hub follows %s", s.repo.URL)
	if err := s.Hub.JoinAgents(ctx, s.Spokes, s.StartAgent); err != nil {
		return err
	}
	s.sayf("%d spokes are Reachable, and their agents are connected", len(s.Spokes))
	return nil
}

// edit replaces text in a file of the work tree.
func (s *Story) edit(file, old, replacement string) error {
	path := filepath.Join(s.Dir, file)
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if !bytes.Contains(content, []byte(old)) {
		return fmt.Errorf("%s does not contain %q", file, old)
	}
	return os.WriteFile(path, []byte(strings.ReplaceAll(string(content), old, replacement)), 0o644)
}

func (s *Story) commit(message string) (string, error) {
	hash, err := s.repo.Commit(message, nil)
	if err == nil {
		s.sayf("git commit %.7s  %s", hash, message)
	}
	return hash, err
}

// push publishes one edit.
func (s *Story) push(ctx context.Context, message, file, old, replacement string) error {
	if err := s.edit(file, old, replacement); err != nil {
		return err
	}
	return s.publish(ctx, message)
}

// publish commits the work tree, wakes the Sources as a webhook would, and waits until all have applied it.
func (s *Story) publish(ctx context.Context, message string) error {
	hash, err := s.commit(message)
	if err != nil {
		return err
	}
	all, err := s.Hub.list(ctx, sources)
	if err != nil {
		return err
	}
	wake := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{"fleet.axle.dev/sync-requested":%q}}}`, hash))
	for _, source := range all {
		if err := s.Hub.client.Patch(ctx, source.Unstructured, wake); err != nil {
			return err
		}
	}
	for _, source := range all {
		if _, err := s.Hub.await(ctx, sources, "", source.GetName(), has("status.commit", hash)); err != nil {
			return err
		}
	}
	return nil
}
