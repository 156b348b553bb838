package demo

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/examples"
	"github.com/axle-hub/axle/internal/sandbox/gitserver"
)

// StorySpokes are the spokes that the story needs.
var StorySpokes = []string{"dev", "stage", "prod-eu", "prod-us"}

// A Story takes the example repository through a fleet, step by step. Every step checks what it
// prints, so the story is also a test of whatever hub and agents it is given.
type Story struct {
	Hub *Hub
	// Spokes are clusters with controllers, named as in StorySpokes.
	Spokes []Spoke
	// Enroll writes the files that register a spoke into dir. Hub.SealSpoke is one way.
	Enroll     func(ctx context.Context, spoke Spoke, dir string) error
	StartAgent StartAgent
	// Dir is an empty folder for the git repository.
	Dir string
	Out io.Writer

	out      stepWriter
	repo     *repository
	clusters map[string]cluster
}

// Run runs all steps, and stops at the first one that fails.
func (s *Story) Run(ctx context.Context) (err error) {
	s.clusters = map[string]cluster{}
	for _, spoke := range s.Spokes {
		if s.clusters[spoke.Name], err = connect(spoke.Kubeconfig); err != nil {
			return err
		}
	}
	server, err := gitserver.Start(s.Dir)
	if err != nil {
		return err
	}
	defer func() { _ = server.Close() }()
	s.out = stepWriter{s.Out}
	s.repo = &repository{server: server, hub: s.Hub, out: s.out}

	for i, step := range []struct {
		title string
		run   func(context.Context) error
	}{
		{"Seal each spoke's kubeconfig, and commit it with the platform", s.commitPlatform},
		{"Sync the repository, and join an agent from each spoke", s.syncAndJoin},
		{"Each environment's claim reaches its spokes", s.awaitDelivery},
		{"Edit a Deployment on prod by hand", s.driftAndRepair},
		{"A commit to environments/dev changes dev alone", s.changeDev},
		{"A broken Composition stops in dev, and is undone", s.rollOutBroken},
		{"A good Composition soaks, waits for approval, and crosses prod one spoke at a time", s.rollOutGood},
		{"A typo drops a volume from a render: it is retained, and then taken back", s.retainVolume},
	} {
		_, _ = fmt.Fprintf(s.Out, "\n%d. %s\n", i+1, step.title)
		if err := step.run(ctx); err != nil {
			return fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	return nil
}

// A stepWriter prints the lines of a step, indented below its title.
type stepWriter struct{ io.Writer }

func (w stepWriter) printf(format string, args ...any) {
	for line := range strings.Lines(fmt.Sprintf(format, args...)) {
		_, _ = fmt.Fprintf(w, "   %s\n", strings.TrimRight(line, " \n"))
	}
}

func (s *Story) spokesOf(environment string) []Spoke {
	return slices.DeleteFunc(slices.Clone(s.Spokes), func(spoke Spoke) bool { return spoke.environment() != environment })
}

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
	hash, err := r.server.Commit(message)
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
