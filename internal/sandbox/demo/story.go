package demo

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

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
