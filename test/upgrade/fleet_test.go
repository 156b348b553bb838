package upgrade_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/axle-hub/axle/internal/sandbox"
	"github.com/axle-hub/axle/internal/testing/gittest"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

var (
	siteKind = testenv.KindOf("upgrade.example.com/v1", "Site")
	source   = testenv.Source.Named("prod")
	pkg      = testenv.KindOf("pkg.crossplane.io/v1", "Configuration").Named("sites")
	// shop is in mid-rollout, and blog at rest.
	shop, blog = siteKind.In("prod", "shop"), siteKind.In("prod", "blog")
)

// A fleet is a hub with a spoke in pull mode and one in push mode. Both are the suite's cluster "spoke", where
// each has a namespace of its name.
type fleet struct {
	*testing.T
	cluster *testenv.Cluster
	hub     *testenv.Hub
	// spokes are in the order of a rollout's waves, and agents in the same.
	spokes []string
	agents []*testenv.Process
	repo   *gittest.Repo
	// sealed is a SealedSecret that the release has made, and that has not been applied.
	sealed string
}

func site(name, version string) string {
	return fmt.Sprintf("{apiVersion: upgrade.example.com/v1, kind: Site, metadata: {name: %s, namespace: prod}, spec: {version: %s}}", name, version)
}

func (f *fleet) page(spoke string, claim testenv.Ref) testenv.Ref {
	return testenv.ConfigMap.In(spoke, claim.Name)
}

// old runs the release's command line.
func (f *fleet) old(stdin string, args ...string) string {
	f.Helper()
	command := f.cluster.Command(released.axle, args...)
	command.Stdin = stdin
	return command.Run(f).OK(f)
}

func (f *fleet) seal(namespace, name, key, value string) string {
	return f.old(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: %s}, stringData: {%s: %q}}", name, namespace, key, value), "seal")
}

// fill runs the release's programs until one claim is at rest, and another has reached its first spoke with a change.
func fill(t *testing.T) *fleet {
	name, spoke := testenv.Name(t), env.Spoke("spoke")
	f := &fleet{T: t, cluster: env.StartCluster(t, sandbox.Spec{}), spokes: []string{name + "-pull", name + "-push"}, repo: gittest.NewRepo(t)}
	f.hub = f.cluster.NewHub(t)
	f.hub.Program = released.axle
	f.hub.Start(t)

	images := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(images.Close)
	file, image := filepath.Join(t.TempDir(), "sites.xpkg"), images.Listener.Addr().String()+"/sites:v1.0.0"
	f.old("", "package", "build", testenv.Path("test/upgrade/testdata/package"), "--output", file)
	f.old("", "package", "push", file, image)
	f.cluster.Applyf(t, `
{apiVersion: v1, kind: Namespace, metadata: {name: prod}}
---
{apiVersion: pkg.crossplane.io/v1, kind: Configuration, metadata: {name: sites}, spec: {package: %q}}
---
{apiVersion: fleet.axle.dev/v1alpha1, kind: Environment, metadata: {name: prod},
  spec: {spokes: {matchLabels: {environment: prod}}, placement: {}, rollout: {maxUnavailable: 1, deadline: 1h}}}
---
{apiVersion: kubernetes.crossplane.io/v1alpha1, kind: ProviderConfig, metadata: {name: %s, labels: {environment: prod}}, spec: {credentials: {source: Agent}}}
---
{apiVersion: kubernetes.crossplane.io/v1alpha1, kind: ProviderConfig, metadata: {name: %s, labels: {environment: prod}},
  spec: {credentials: {source: Secret, secretRef: {namespace: axle-system, name: spoke, key: kubeconfig}}}}`, image, f.spokes[0], f.spokes[1])
	// The hub makes its keys once it leads.
	testenv.Eventually(t, func() error {
		result := f.cluster.Command(released.axle, "cert").Run(t)
		return testenv.Expect(result.Code == 0, "%s", result.Stderr)
	})
	f.cluster.Apply(t, f.seal(testenv.HubNamespace, "spoke", "kubeconfig", testenv.Kubeconfig(t, spoke.Config())))
	f.sealed = f.seal("prod", "later", "password", "sealed before")

	for _, name := range f.spokes {
		spoke.Applyf(t, "{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", name)
		var token testenv.Result
		testenv.Eventually(t, func() error {
			token = f.cluster.Command(released.axle, "spoke", "token", name).Run(t)
			return testenv.Expect(token.Code == 0, "%s", token.Stderr)
		})
		agent := env.NewAgent(t, name, spoke, testenv.AgentOptions{Hub: f.hub.GatewayAddress, Token: token.Stdout})
		agent.Program = released.agent
		agent.Start(t)
		f.agents = append(f.agents, agent)
	}

	f.repo.Commit(gittest.Files{"prod/shop.yaml": site("shop", "one"), "prod/blog.yaml": site("blog", "one"), "prod/db.yaml": f.seal("prod", "db", "password", "s3cret")})
	f.cluster.Applyf(t, `{apiVersion: fleet.axle.dev/v1alpha1, kind: Source, metadata: {name: prod},
  spec: {git: {url: %q, ref: main}, path: prod, environment: prod, prune: true, interval: 1s}}`, f.repo.ServeHTTP().URL)
	for _, claim := range []testenv.Ref{shop, blog} {
		f.waitComplete(claim, "one")
	}
	f.repo.Commit(gittest.Files{"prod/shop.yaml": site("shop", "two")})
	spoke.WaitField(t, f.page(f.spokes[0], shop), "data.version", "two")
	f.isInMidRollout()
	return f
}

func (f *fleet) waitComplete(claim testenv.Ref, version string) {
	f.Helper()
	for _, name := range f.spokes {
		env.Spoke("spoke").WaitField(f, f.page(name, claim), "data.version", version)
	}
	f.cluster.WaitField(f, claim, "status.rollout.phase", "Complete")
	f.cluster.WaitCondition(f, claim, "Healthy", "True")
}

// isInMidRollout also waits until both agents are connected, and a change by hand to the other claim has been
// repaired through each. By then the programs have acted on all that they found.
func (f *fleet) isInMidRollout() {
	f.Helper()
	spoke := env.Spoke("spoke")
	for i, name := range f.spokes {
		f.agents[i].WaitReady(f)
		f.cluster.WaitCondition(f, testenv.ProviderConfig.Named(name), "AgentConnected", "True")
		spoke.Patch(f, f.page(name, blog), "data: {version: edited}")
		spoke.WaitField(f, f.page(name, blog), "data.version", "one")
	}
	f.cluster.WaitCondition(f, blog, "Healthy", "True")
	f.cluster.WaitCondition(f, shop, "Healthy", "False", f.spokes[0])
	f.cluster.WaitField(f, shop, "status.rollout.phase", "Progressing")
	for i, want := range []string{"two", "one"} {
		if got := spoke.Get(f, f.page(f.spokes[i], shop)).Str("data.version"); got != want {
			f.Fatalf("%s has version %s, want %s", f.spokes[i], got, want)
		}
	}
}

// onSpokes maps each delivered resource to its UID, and each agent to its identity, which a join would replace.
func (f *fleet) onSpokes() map[string]string {
	spoke, found := env.Spoke("spoke"), map[string]string{}
	for _, name := range f.spokes {
		for _, claim := range []testenv.Ref{shop, blog} {
			found[f.page(name, claim).String()] = string(spoke.Get(f, f.page(name, claim)).GetUID())
		}
		identity := spoke.Get(f, testenv.Secret.In("agent-"+name, "axle-agent-identity"))
		found[identity.Ref().String()] = fmt.Sprint(identity.GetUID(), identity.Field("data[tls.crt]"), identity.Field("data[tls.key]"))
	}
	return found
}

// onHub maps what the release has made on the hub to its UID.
func (f *fleet) onHub() map[string]string {
	found := map[string]string{}
	for _, kind := range []testenv.Kind{
		siteKind, testenv.KindOf(siteKind.APIVersion, "XSite"), testenv.Object, testenv.XRD, testenv.Composition,
		testenv.KindOf("apiextensions.crossplane.io/v1", "CompositionRevision"), testenv.KindOf("pkg.crossplane.io/v1", "ConfigurationRevision"),
	} {
		for _, r := range f.cluster.List(f, kind, "") {
			found[r.Ref().String()] = string(r.GetUID())
		}
	}
	for _, ref := range []testenv.Ref{testenv.Secret.In("prod", "db"), testenv.Secret.In(testenv.HubNamespace, "spoke")} {
		found[ref.String()] = string(f.cluster.WaitExists(f, ref).GetUID())
	}
	return found
}

func (f *fleet) unchanged(before, after map[string]string) {
	f.Helper()
	if diff := cmp.Diff(before, after); diff != "" {
		f.Errorf("something was made anew:\n%s", diff)
	}
}

// carriesOn lets the rollout finish, and uses each thing that the release has stored.
func (f *fleet) carriesOn(check func()) {
	spoke := env.Spoke("spoke")
	for _, name := range f.spokes {
		spoke.WaitField(f, f.page(name, shop), "data.version", "two")
		spoke.Patch(f, f.page(name, shop), "metadata: {labels: {passed: 'yes'}}")
	}
	f.waitComplete(shop, "two")
	f.cluster.WaitCondition(f, pkg, "Healthy", "True")
	f.cluster.WaitCondition(f, source, "Ready", "True")
	f.cluster.Apply(f, f.sealed)
	for name, password := range map[string]string{"db": "s3cret", "later": "sealed before"} {
		f.cluster.WaitField(f, testenv.Secret.In("prod", name), "data.password", base64.StdEncoding.EncodeToString([]byte(password)))
	}
	// Only today's hub writes this, and only today's CRDs keep it.
	f.cluster.Wait(f, blog, func(r testenv.Resource) error {
		return testenv.Expect(r.Field("status.axle") != nil, "it has no status.axle")
	})
	check()

	// The Source's inventory and the marks on the spokes still say whose these are.
	f.repo.Commit(gittest.Files{"prod/blog.yaml": gittest.Removed})
	for _, name := range f.spokes {
		spoke.WaitGone(f, f.page(name, blog))
	}
}
