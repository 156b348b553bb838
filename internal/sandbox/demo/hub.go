package demo

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/fieldpath"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/composition/xr"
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

const (
	stepTimeout  = 2 * time.Minute
	pollInterval = 100 * time.Millisecond
)

var (
	providerConfigs = schema.FromAPIVersionAndKind("kubernetes.crossplane.io/v1alpha1", "ProviderConfig")
	objects         = schema.FromAPIVersionAndKind("kubernetes.crossplane.io/v1alpha2", "Object")
	sources         = schema.FromAPIVersionAndKind("fleet.axle.dev/v1alpha1", "Source")
	environments    = schema.FromAPIVersionAndKind("fleet.axle.dev/v1alpha1", "Environment")
	webApps         = schema.FromAPIVersionAndKind("platform.example.com/v1alpha1", "WebApp")
	composites      = schema.FromAPIVersionAndKind("platform.example.com/v1alpha1", "XWebApp")
	deployments     = schema.FromAPIVersionAndKind("apps/v1", "Deployment")

	wikis             = schema.FromAPIVersionAndKind("platform.example.com/v1alpha1", "Wiki")
	retainedResources = schema.FromAPIVersionAndKind("fleet.axle.dev/v1alpha1", "RetainedResource")
	volumeClaims      = schema.FromAPIVersionAndKind("v1", "PersistentVolumeClaim")
)

// cluster reads and writes as a person with kubectl would.
type cluster struct{ client client.Client }

func connect(kubeconfig string) (cluster, error) {
	cfg, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return cluster{}, err
	}
	cfg.QPS = -1
	c, err := client.New(cfg, client.Options{FieldOwner: "axle-demo"})
	return cluster{c}, err
}

func (c cluster) apply(ctx context.Context, file string, content []byte) error {
	documents, err := manifest.Parse(file, content)
	if err != nil {
		return err
	}
	for _, d := range documents {
		if err := c.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(d.Unstructured), client.ForceOwnership); err != nil {
			return fmt.Errorf("apply %s %s: %w", d.GetKind(), d.GetName(), err)
		}
	}
	return nil
}

func (c cluster) get(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (resource, error) {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(kind)
	return resource{u}, c.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, u)
}

func (c cluster) list(ctx context.Context, kind schema.GroupVersionKind) ([]resource, error) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := c.client.List(ctx, list); err != nil {
		return nil, err
	}
	resources := make([]resource, len(list.Items))
	for i := range list.Items {
		resources[i] = resource{&list.Items[i]}
	}
	return resources, nil
}

// await returns a resource once check accepts it.
func (c cluster) await(ctx context.Context, kind schema.GroupVersionKind, namespace, name string, check func(resource) error) (r resource, err error) {
	err = eventually(ctx, func() (err error) {
		if r, err = c.get(ctx, kind, namespace, name); err != nil {
			return err
		}
		return check(r)
	})
	if err != nil {
		return r, fmt.Errorf("%s %s: %w", kind.Kind, name, err)
	}
	return r, nil
}

func eventually(ctx context.Context, check func() error) error {
	for deadline := time.After(stepTimeout); ; {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-deadline:
			return fmt.Errorf("after %s: %w", stepTimeout, err)
		case <-time.After(pollInterval):
		}
	}
}

type resource struct{ *unstructured.Unstructured }

// field returns the value at path as text, or "" if there is none.
func (r resource) field(path string) string {
	value, err := fieldpath.Pave(r.Object).GetValue(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(value)
}

// condition returns no condition that is about an earlier generation.
func (r resource) condition(conditionType string) metav1.Condition {
	return xr.Condition(r.Unstructured, conditionType)
}

func has(path, want string) func(resource) error {
	return func(r resource) error {
		if got := r.field(path); got != want {
			return fmt.Errorf("%s is %q, not %q; the status is %s", path, got, want, r.field("status"))
		}
		return nil
	}
}

// is accepts a resource whose conditions are True for its current generation.
func is(conditionTypes ...string) func(resource) error {
	return func(r resource) error {
		for _, conditionType := range conditionTypes {
			if c := r.condition(conditionType); c.Status != "True" {
				return fmt.Errorf("not %s: %s", conditionType, c.Message)
			}
		}
		return nil
	}
}
