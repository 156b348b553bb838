package demo

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/content/manifest"
)

// A Spoke is a cluster that the hub is to deliver to.
type Spoke struct {
	// Name starts with the spoke's Environment: "dev", or "prod-eu".
	Name string
	// Kubeconfig is the path of an administrator's kubeconfig.
	Kubeconfig string
}

func (s Spoke) environment() string {
	environment, _, _ := strings.Cut(s.Name, "-")
	return environment
}

// A StartAgent runs an agent on the spoke, which joins with the token.
type StartAgent func(ctx context.Context, spoke Spoke, token string) error

// A Hub is a cluster with a running hub, whoever started it. It is driven with the real commands.
type Hub struct {
	// Kubeconfig is the path of an administrator's kubeconfig.
	Kubeconfig string

	cluster
	axle string
}

// NewHub takes the paths of the program axle and of the hub's kubeconfig.
func NewHub(axle, kubeconfig string) (*Hub, error) {
	c, err := connect(kubeconfig)
	return &Hub{Kubeconfig: kubeconfig, cluster: c, axle: axle}, err
}

func (h *Hub) run(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, h.axle, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "KUBECONFIG="+h.Kubeconfig), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("axle %s: %w: %s", strings.Join(args, " "), err, strings.TrimSpace(stderr.String()))
	}
	return string(out), nil
}

// SealSpoke writes the spoke's SealedSecret and ProviderConfig into dir.
func (h *Hub) SealSpoke(ctx context.Context, spoke Spoke, dir string) error {
	_, err := h.run(ctx, "spoke", "add", spoke.Name, "--from-kubeconfig", spoke.Kubeconfig,
		"--label", "environment="+spoke.environment(), "--dir", dir, "--force")
	return err
}

// Register makes the spokes known to the hub without git, and waits until it reaches them.
func (h *Hub) Register(ctx context.Context, spokes []Spoke) error {
	return eachSpoke(ctx, spokes, func(ctx context.Context, spoke Spoke) error {
		dir := filepath.Join(filepath.Dir(spoke.Kubeconfig), "registration")
		if err := h.SealSpoke(ctx, spoke, dir); err != nil {
			return err
		}
		files, err := manifest.Files(dir)
		if err != nil {
			return err
		}
		for _, file := range files {
			content, err := os.ReadFile(file)
			if err != nil {
				return err
			}
			if err := h.apply(ctx, file, content); err != nil {
				return err
			}
		}
		_, err = h.await(ctx, providerConfigs, "", spoke.Name, is(keys.Reachable))
		return err
	})
}

// JoinAgents starts an agent on each spoke, and waits until the hub hears from them all.
func (h *Hub) JoinAgents(ctx context.Context, spokes []Spoke, start StartAgent) error {
	return eachSpoke(ctx, spokes, func(ctx context.Context, spoke Spoke) error {
		token, err := h.run(ctx, "spoke", "token", spoke.Name)
		if err != nil {
			return err
		}
		if err := start(ctx, spoke, token); err != nil {
			return err
		}
		_, err = h.await(ctx, providerConfigs, "", spoke.Name, is(keys.AgentConnected, keys.Reachable))
		return err
	})
}

func eachSpoke(ctx context.Context, spokes []Spoke, do func(context.Context, Spoke) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, spoke := range spokes {
		group.Go(func() error {
			if err := do(ctx, spoke); err != nil {
				return fmt.Errorf("spoke %s: %w", spoke.Name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// find waits for a resource on the hub that has the value at path and that check accepts.
func (h *Hub) find(ctx context.Context, kind schema.GroupVersionKind, path, value string, check func(resource) error) (found resource, err error) {
	err = eventually(ctx, func() error {
		all, err := h.list(ctx, kind)
		if err != nil {
			return err
		}
		err = fmt.Errorf("no %s has %s %s", kind.Kind, path, value)
		for _, found = range all {
			if found.field(path) == value {
				if err = check(found); err == nil {
					break
				}
			}
		}
		return err
	})
	return found, err
}
