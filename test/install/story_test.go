package install_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/axle-hub/axle/internal/sandbox/demo"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// A fleet has the story's four spokes on two clusters, to start fewer servers. prod-us is the hub's
// own cluster. Each agent has a namespace, and so a ServiceAccount, of its own.
type fleet struct {
	hub, other   cluster
	hubs, agents []*pod
}

func (f *fleet) clusterOf(spoke string) cluster {
	if spoke == "prod-us" {
		return f.hub
	}
	return f.other
}

func TestTheDemosStoryPassesWithTheChartsRights(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"push", "pull"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			f := &fleet{hub: startCluster(t), other: startCluster(t)}
			defer f.hub.refusedNothingBut(t, "webapps", "xwebapps", "wikis", "xwikis", "xclocks")
			defer f.other.refusedNothingBut(t)
			f.hubs = install(t, f.hub.Cluster, testenv.HubNamespace, "axle-hub")
			if len(f.hubs) != 2 {
				t.Fatalf("the hub has %d replicas, want 2", len(f.hubs))
			}
			f.tellStory(t, mode)

			writes := f.other.requests(func(r request) bool {
				return strings.HasSuffix(r.User.Username, ":axle-agent") && !slices.Contains([]string{"get", "list", "watch"}, r.Verb) &&
					r.User.Username != account(r.ObjectRef.Namespace, "axle-agent")
			})
			if (len(writes) > 0) != (mode == "pull") {
				t.Errorf("outside their namespaces the agents wrote: %q", writes)
			}
			if got := may(t, f.other.Cluster, account("agent-dev", "axle-agent"), authorizationv1.ResourceAttributes{
				Verb: "patch", Group: "apps", Resource: "deployments", Namespace: "dev-shop",
			}); got != (mode == "pull") {
				t.Errorf("whether the agent may change a Deployment is %t", got)
			}
			f.knowsTimeZones(t)
			f.servicesAnswer(t)
			f.claimsAreInTheStandardRoles(t)
			f.uninstallKeepsEverything(t)
		})
	}
}

func (f *fleet) tellStory(t *testing.T, mode string) {
	type join struct {
		spoke, token string
		done         chan struct{}
	}
	joins, ended := make(chan join), make(chan error, 1)
	hub := must(demo.NewHub(testenv.Program(t, "axle"), f.hub.Kubeconfig))
	var output strings.Builder
	story := demo.Story{Hub: hub, Enroll: hub.SealSpoke, Dir: t.TempDir(), Out: &output}
	if mode == "pull" {
		story.Enroll = enrollForPull
	}
	for _, name := range demo.StorySpokes {
		story.Spokes = append(story.Spokes, demo.Spoke{Name: name, Kubeconfig: f.clusterOf(name).Kubeconfig})
	}
	// Only the test's own goroutine may fail it, so that one installs the agents.
	story.StartAgent = func(ctx context.Context, spoke demo.Spoke, token string) error {
		j := join{spoke.Name, token, make(chan struct{})}
		select {
		case joins <- j:
			select {
			case <-j.done:
			case <-ctx.Done():
			}
		case <-ctx.Done():
		}
		return ctx.Err()
	}
	gateway := serve(t, f.hub.Cluster, "axle-hub-gateway", f.hubs)
	go func() { ended <- story.Run(t.Context()) }()
	for {
		select {
		case j := <-joins:
			flags := []string{"--set", "hub.address=" + gateway, "--set-file", "hub.token=" + env.WriteFile(t, "token", j.token)}
			if mode == "pull" {
				flags = append(flags, "--set", "mode=pull")
			}
			f.agents = append(f.agents, install(t, f.clusterOf(j.spoke).Cluster, "agent-"+j.spoke, "axle-agent", flags...)...)
			close(j.done)
		case err := <-ended:
			if err != nil {
				t.Fatalf("%s\n%v", &output, err)
			}
			return
		}
	}
}

func enrollForPull(_ context.Context, spoke demo.Spoke, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	environment, _, _ := strings.Cut(spoke.Name, "-")
	return os.WriteFile(filepath.Join(dir, spoke.Name+".yaml"), fmt.Appendf(nil, `
apiVersion: kubernetes.crossplane.io/v1alpha1
kind: ProviderConfig
metadata: {name: %s, labels: {environment: %s}}
spec: {credentials: {source: Agent}}
`, spoke.Name, environment), 0o644)
}

var servedMetric = regexp.MustCompile(`(?m)^# TYPE (axle_\w+) (\w+)$`)

// servicesAnswer also holds the reference, which is read from source, against what is really served.
func (f *fleet) servicesAnswer(t *testing.T) {
	reference := string(must(os.ReadFile(testenv.Path("docs/reference/metrics.md"))))
	serve(t, f.hub.Cluster, "axle-hub-metrics", f.hubs)
	for _, p := range slices.Concat(f.hubs, f.agents) {
		_, page := fetch(t, "http://"+p.ports["metrics"]+"/metrics")
		served := servedMetric.FindAllStringSubmatch(page, -1)
		if len(served) == 0 {
			t.Errorf("pod %s serves none of Axle's metrics", p.Name)
		}
		for _, m := range served {
			if !strings.Contains(reference, "| `"+m[1]+"` | "+m[2]+" |") {
				t.Errorf("docs/reference/metrics.md lacks the %s %s: run go generate ./tools/reference", m[2], m[1])
			}
		}
	}

	want := f.hub.Command("axle", "cert").Run(t).OK(t)
	serve(t, f.hub.Cluster, "axle-hub", f.hubs)
	serve(t, f.hub.Cluster, "axle-hub-webhook", f.hubs)
	for _, p := range f.hubs {
		if _, got := fetch(t, "http://"+p.ports["certificate"]+"/v1/cert.pem"); got != want {
			t.Errorf("pod %s serves the certificate %q, want %q", p.Name, got, want)
		}
		if status, _ := fetch(t, "http://"+p.ports["webhook"]+"/"); status >= http.StatusInternalServerError {
			t.Errorf("the webhook of pod %s answers %d", p.Name, status)
		}
	}
}

func (f *fleet) claimsAreInTheStandardRoles(t *testing.T) {
	for _, role := range []string{"view", "edit"} {
		f.hub.Kubectl(t, "create", "rolebinding", role, "--namespace=dev", "--clusterrole="+role, "--user="+role).OK(t)
	}
	for _, c := range []struct {
		user, verb, resource string
		want                 bool
	}{
		{"view", "list", "webapps", true}, {"edit", "create", "webapps", true},
		{"view", "create", "webapps", false}, {"edit", "create", "xwebapps", false},
	} {
		testenv.Eventually(t, func() error {
			got := may(t, f.hub.Cluster, c.user, authorizationv1.ResourceAttributes{Verb: c.verb, Group: "platform.example.com", Resource: c.resource, Namespace: "dev"})
			return testenv.Expect(got == c.want, "whether %s may %s %s is %t", c.user, c.verb, c.resource, got)
		})
	}
}

func (f *fleet) uninstallKeepsEverything(t *testing.T) {
	kept := func() (names []string) {
		for _, c := range []cluster{f.hub, f.other} {
			for _, kind := range []testenv.Kind{testenv.CRD, testenv.Secret, testenv.Deployment} {
				for _, r := range c.List(t, kind, "app.kubernetes.io/managed-by!=Helm,owner!=helm") {
					names = append(names, fmt.Sprint(r.Ref(), r.GetUID(), r.GetDeletionTimestamp(), r.Str("metadata.ownerReferences")))
				}
			}
		}
		for _, r := range f.hub.List(t, testenv.Object, "") {
			names = append(names, fmt.Sprint(r.Ref(), r.GetUID(), r.GetDeletionTimestamp()))
		}
		return names
	}
	before := kept()
	for _, p := range slices.Concat(f.agents, f.hubs) {
		if err := p.container.Stop(t); err != nil {
			t.Errorf("pod %s did not end cleanly on SIGTERM: %v", p.Name, err)
		}
	}
	f.other.Command("helm", "uninstall", "axle-agent", "--namespace", "agent-dev").Run(t).OK(t)
	f.hub.Command("helm", "uninstall", "axle-hub", "--namespace", testenv.HubNamespace).Run(t).OK(t)
	// Once the pods are gone, the garbage collector has seen the uninstall.
	f.hub.WaitGone(t, testenv.Pod.In(testenv.HubNamespace, f.hubs[0].Name))
	after := kept()
	for _, name := range before {
		if !slices.Contains(after, name) {
			t.Errorf("uninstalling changed %s", name)
		}
	}
}
