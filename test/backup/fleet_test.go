package backup_test

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/testing/gittest"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

const site = `{apiVersion: example.org/v1, kind: Site, metadata: {name: shop, namespace: %s}, spec: {text: hello}}`

const config = `{apiVersion: apiextensions.crossplane.io/v1beta1, kind: EnvironmentConfig, metadata: {name: site}, data: {footer: %s}}`

// canary is a resource on prod that the tests disturb, to see that its agent is at work.
var canary = testenv.ConfigMap.In("default", "canary")

// A fleet is three environments with a claim and an agent each. Dev's kubeconfig is sealed, stage's
// claim comes from git, and prod pulls. A second revision has reached stage and awaits approval in prod.
// So has an edit to the EnvironmentConfig, which a pause holds in prod.
type fleet struct {
	agents map[string]*testenv.Process
}

func startFleet(t *testing.T) *fleet {
	f := &fleet{agents: map[string]*testenv.Process{}}
	seal := env.Hub.Command("axle", "seal")
	seal.Stdin = fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {name: dev, namespace: %s}\nstringData: {kubeconfig: %q}\n",
		testenv.HubNamespace, testenv.Kubeconfig(t, env.Spoke("dev").Config()))
	env.Hub.Apply(t, seal.Run(t).OK(t))
	env.Hub.Applyf(t, `
{apiVersion: kubernetes.crossplane.io/v1alpha1, kind: ProviderConfig, metadata: {name: dev, labels: {environment: dev}},
  spec: {credentials: {source: Secret, secretRef: {namespace: %s, name: dev, key: kubeconfig}}}}
---
{apiVersion: kubernetes.crossplane.io/v1alpha1, kind: ProviderConfig, metadata: {name: prod, labels: {environment: prod}},
  spec: {credentials: {source: Agent}}}
---
{apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {name: canary}, spec: {providerConfigRef: {name: prod},
  forProvider: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: canary, namespace: default}, data: {song: tweet}}}}}`, testenv.HubNamespace)
	env.Register(t, "stage", env.Spoke("stage"), "environment=stage")
	for _, name := range environments {
		f.agents[name] = env.StartAgent(t, name, env.Spoke(name))
	}

	platform := string(must(os.ReadFile("testdata/platform.yaml")))
	env.Hub.Applyf(t, config, "old")
	env.Hub.Apply(t, platform)
	env.Hub.Applyf(t, site, "dev")
	env.Hub.Applyf(t, site, "prod")
	repo := gittest.NewRepo(t)
	repo.Commit(gittest.Files{"stage/shop.yaml": fmt.Sprintf(site, "stage")})
	git := repo.ServeHTTPS()
	env.Hub.Applyf(t, `
{apiVersion: v1, kind: Secret, metadata: {name: git, namespace: %s}, stringData: {username: %q, password: %q, ca.crt: %q}}
---
{apiVersion: fleet.axle.dev/v1alpha1, kind: Source, metadata: {name: stage},
  spec: {git: {url: %q, ref: main, secretRef: {name: git}}, path: stage, environment: stage, prune: true, interval: 1h}}`,
		testenv.HubNamespace, git.Username, git.Password, git.CA, git.URL)
	for _, name := range environments {
		env.Hub.WaitCondition(t, siteKind.In(name, "shop"), "Ready", "True")
	}

	env.Hub.Apply(t, strings.Replace(platform, "edition: first", "edition: second", 1))
	env.Spoke("stage").WaitField(t, page, "data.edition", "second")
	env.Run(t, "rollout", "pause", "shop", "-n", "prod").OK(t)
	env.Hub.WaitField(t, siteKind.In("stage", "shop"), "status.rollout.phase", "Complete")
	env.Hub.Applyf(t, config, "new")
	env.Spoke("dev").WaitField(t, page, "data.footer", "new")
	env.Spoke("stage").WaitField(t, page, "data.footer", "new")
	f.waitSettled(t)
	return f
}

// waitSettled waits until the hub is in charge of everything.
func (f *fleet) waitSettled(t *testing.T) {
	t.Helper()
	for _, name := range environments {
		env.Hub.WaitCondition(t, testenv.ProviderConfig.Named(name), "AgentConnected", "True")
		claim, uid := siteKind.In(name, "shop"), env.Spoke(name).WaitExists(t, page).GetUID()
		env.Hub.WaitField(t, claim, "status.pageUID", uid)
		env.Hub.WaitCondition(t, claim, "Synced", "True")
		env.Hub.WaitCondition(t, claim, "Ready", "True")
		if name == "prod" {
			env.Hub.WaitField(t, claim, "status.placement.healthy", 1)
			env.Hub.WaitField(t, claim, "status.rollout.phase", "Paused")
		} else {
			env.Hub.WaitCondition(t, claim, "Healthy", "True")
		}
		testenv.Eventually(t, func() error {
			for _, delivered := range env.Spoke(name).List(t, testenv.ConfigMap, "app=site") {
				if delivered.Str("data.page") == string(uid) {
					return nil
				}
			}
			return fmt.Errorf("no index on %s names the page", name)
		})
	}
	env.Hub.WaitCondition(t, testenv.Object.Named("canary"), "Ready", "True")
	env.Hub.WaitCondition(t, testenv.Source.Named("stage"), "Synced", "True")
	env.Hub.WaitCondition(t, testenv.SealedSecret.In(testenv.HubNamespace, "dev"), "Synced", "True")
	env.Hub.WaitField(t, testenv.Environment.Named("prod"), "status.revisions[0].waitingFor", "Approval")
}

// destroyHub leaves a new hub on an empty etcd, which every agent has tried and been refused by.
func (f *fleet) destroyHub(t *testing.T) {
	t.Helper()
	env.Axle.Kill()
	logged := map[string]int{}
	for name, agent := range f.agents {
		logged[name] = len(agent.Log())
	}
	must(0, env.Hub.Wipe(t.Context()))
	env.Axle.Start(t)
	if left := env.Hub.List(t, testenv.Object, ""); len(left) > 0 {
		t.Fatalf("the new hub has %d Objects", len(left))
	}
	for name, agent := range f.agents {
		testenv.Eventually(t, func() error {
			return testenv.Expect(strings.Contains(agent.Log()[logged[name]:], "no certificate from the CA"), "the agent of %s has not met the new hub", name)
		})
	}
	expectRepair(t)
}

func expectRepair(t *testing.T) {
	t.Helper()
	env.Spoke("prod").Patch(t, canary, "data: {song: silence}")
	env.Spoke("prod").WaitField(t, canary, "data.song", "tweet")
}

// guardSpokes fails the test if, before the function that it returns is called, a claim's resource is
// made, deleted or given other data, even for a moment.
func guardSpokes(t *testing.T) (check func()) {
	var checks []func()
	for _, name := range environments {
		spoke, before := env.Spoke(name), map[string]map[string]string{}
		var list corev1.ConfigMapList
		selector := client.MatchingLabels{"app": "site"}
		must(0, spoke.Client.List(t.Context(), &list, selector))
		for _, m := range list.Items {
			before[string(m.UID)] = m.Data
		}
		if len(before) != 2 {
			t.Fatalf("%s has %d of the claim's resources, want 2", name, len(before))
		}
		events := must(spoke.Client.Watch(t.Context(), &corev1.ConfigMapList{}, selector,
			&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.ResourceVersion}}))

		checks = append(checks, func() {
			defer events.Stop()
			// This write comes after all others in the watch.
			last := spoke.Patch(t, page, "metadata: {annotations: {checked: "+testenv.Name(t)+"}}").GetResourceVersion()
			for event := range events.ResultChan() {
				m, ok := event.Object.(*corev1.ConfigMap)
				if !ok {
					break
				}
				if event.Type != watch.Modified || !maps.Equal(m.Data, before[string(m.UID)]) {
					t.Errorf("on %s, %s was %s with %v; it had %v", name, m.Name, event.Type, m.Data, before[string(m.UID)])
				}
				if m.ResourceVersion == last {
					return
				}
			}
			t.Errorf("the watch of %s ended early", name)
		})
	}
	return func() {
		for _, check := range checks {
			check()
		}
	}
}
