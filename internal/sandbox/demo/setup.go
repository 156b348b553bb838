package demo

import (
	"context"
	"os"
	"path/filepath"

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
	if err := s.repo.edit(sourcesFile, "https://git.example.com/platform.git", s.repo.server.URL); err != nil {
		return err
	}
	if err := s.repo.edit(environmentsFile, "soak: 10m", "soak: "+soak); err != nil {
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
	s.out.printf("%d files in %s: %s, %s, …", len(files), spokesFolder, files[0].Name(), files[1].Name())
	_, err = s.repo.commit("Add the platform, its spokes and three claims")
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
	s.out.printf("The hub follows %s", s.repo.server.URL)
	if err := s.Hub.JoinAgents(ctx, s.Spokes, s.StartAgent); err != nil {
		return err
	}
	s.out.printf("%d spokes are Reachable, and their agents are connected", len(s.Spokes))
	return nil
}
