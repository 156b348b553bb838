// Package source_test drives Sources through the real hub, from repositories that the real git serves.
package source_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/gittest"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

var (
	env            testenv.Env
	webhookAddress string
)

func TestMain(m *testing.M) {
	env.Main(m, testenv.Options{NoHub: true, Spokes: []string{"spoke"}, Setup: func(t testenv.TB) {
		webhookAddress = testenv.Address(t)
		env.Axle = env.Hub.NewHub(t, "--webhook-bind-address="+webhookAddress, "--max-repository-mib=16", "--spoke-grace=2s")
		env.Axle.Start(t)
	}})
}

type files = gittest.Files

const removed = gittest.Removed

// A team has a repository and a namespace of its own. Its name is unique.
type team struct {
	*gittest.Repo
	fixtures
	t      *testing.T
	server *gittest.Server
}

// fixtures gives the manifests and the names of one team's resources.
type fixtures struct{ name string }

func newTeam(t *testing.T) *team { return newTeamOver(t, (*gittest.Repo).ServeHTTPS) }

func newTeamOver(t *testing.T, serve func(*gittest.Repo) *gittest.Server) *team {
	t.Helper()
	tm := &team{Repo: gittest.NewRepo(t), fixtures: fixtures{env.Hub.NewNamespace(t)}, t: t}
	tm.server = serve(tm.Repo)
	tm.setCredentials(tm.server.Password, tm.server.Identity)
	return tm
}

// overEach runs a test over HTTPS and over SSH. It is for what depends on fetching, or on the repository's URL.
func overEach(t *testing.T, test func(*testing.T, *team)) {
	t.Parallel()
	for name, serve := range map[string]func(*gittest.Repo) *gittest.Server{"HTTPS": (*gittest.Repo).ServeHTTPS, "SSH": (*gittest.Repo).ServeSSH} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newTeamOver(t, serve))
		})
	}
}

func (tm *team) setCredentials(password, identity string) {
	tm.t.Helper()
	data, err := json.Marshal(map[string]string{
		"username": tm.server.Username, "password": password, "ca.crt": tm.server.CA, "identity": identity, "known_hosts": tm.server.KnownHosts,
	})
	if err != nil {
		tm.t.Fatal(err)
	}
	env.Hub.Applyf(tm.t, "{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: %s}, stringData: %s}", tm.name, testenv.HubNamespace, data)
}

// sourceYAML describes a Source that prunes, and that looks at git only when it is asked to. Fields
// are lines of its spec, and replace those defaults.
func (tm *team) sourceYAML(path string, fields ...string) string {
	return fmt.Sprintf(`
apiVersion: fleet.axle.dev/v1alpha1
kind: Source
metadata: {name: %s}
spec:
  git: {url: %q, ref: main, secretRef: {name: %s}}
  path: %s
  namespace: %[3]s
  prune: true
  interval: 1h
  %[5]s
`, tm.sourceAt(path).Name, tm.server.URL, tm.name, path, strings.Join(fields, "\n  "))
}

func (f fixtures) sourceAt(path string) testenv.Ref {
	return testenv.Source.Named(f.name + "-" + strings.ReplaceAll(path, "/", "-"))
}

func (tm *team) source(path string, fields ...string) testenv.Ref {
	tm.t.Helper()
	src := env.Hub.Apply(tm.t, tm.sourceYAML(path, fields...))
	tm.t.Cleanup(func() { env.Hub.Delete(tm.t, src) })
	return src
}

// synced makes a Source and waits until it has applied the last commit.
func (tm *team) synced(path string, fields ...string) testenv.Ref {
	tm.t.Helper()
	src := tm.source(path, fields...)
	tm.waitApplied(src)
	return src
}

func (tm *team) waitApplied(src testenv.Ref) testenv.Resource {
	tm.t.Helper()
	env.Hub.WaitField(tm.t, src, "status.commit", tm.Git("rev-parse", "HEAD"))
	return env.Hub.WaitCondition(tm.t, src, "Synced", "True")
}

// wake returns once the Source has looked at git and acted on what it saw.
func (tm *team) wake(src testenv.Ref) testenv.Resource {
	tm.t.Helper()
	request := testenv.Name(tm.t)
	env.Hub.Patch(tm.t, src, "metadata: {annotations: {fleet.axle.dev/sync-requested: "+request+"}}")
	return env.Hub.WaitField(tm.t, src, "status.observedSyncRequest", request)
}

// push commits, and waits until the Source has applied that.
func (tm *team) push(src testenv.Ref, change files) testenv.Resource {
	tm.t.Helper()
	tm.Commit(change)
	tm.wake(src)
	return tm.waitApplied(src)
}

// pushRefused commits, and waits until the Source says why it is not Synced.
func (tm *team) pushRefused(src testenv.Ref, change files, words ...string) testenv.Resource {
	tm.t.Helper()
	tm.Commit(change)
	tm.wake(src)
	return env.Hub.WaitCondition(tm.t, src, "Synced", "False", words...)
}

func configMap(name, text string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {text: %q}\n", name, text)
}

// configMaps gives a file for each of c0, c1 and so on.
func configMaps(dir string, n int) files {
	all := files{}
	for i := range n {
		all[fmt.Sprintf("%s/c%d.yaml", dir, i)] = configMap(fmt.Sprintf("c%d", i), "x")
	}
	return all
}

func (f fixtures) configMap(name string) testenv.Ref { return testenv.ConfigMap.In(f.name, name) }

// has checks the names of the ConfigMaps in the team's namespace now.
func (tm *team) has(want string) {
	tm.t.Helper()
	var names []string
	for _, r := range env.Hub.List(tm.t, testenv.ConfigMap, "") {
		if r.GetNamespace() == tm.name {
			names = append(names, r.GetName())
		}
	}
	if got := strings.Join(names, " "); got != want {
		tm.t.Errorf("the hub has the ConfigMaps %q, want %q", got, want)
	}
}

// platform defines the claim Note in a group of the team's own. It delivers a ConfigMap to the spoke.
func (f fixtures) platform() string {
	return fmt.Sprintf(`
apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: xnotes.%[1]s.example.com}
spec:
  group: %[1]s.example.com
  names: {kind: XNote, plural: xnotes}
  claimNames: {kind: Note, plural: notes}
  versions:
  - {name: v1, served: true, referenceable: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {text: {type: string}}}}}}}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: %[1]s}
spec:
  compositeTypeRef: {apiVersion: %[1]s.example.com/v1, kind: XNote}
  resources:
  - name: note
    base:
      apiVersion: kubernetes.crossplane.io/v1alpha2
      kind: Object
      spec:
        providerConfigRef: {name: %[1]s}
        forProvider: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s, namespace: default}}}
    patches: [{fromFieldPath: spec.text, toFieldPath: spec.forProvider.manifest.data.text}]
`, f.name)
}

func (f fixtures) note(metadata, spec string) string {
	return fmt.Sprintf("---\napiVersion: %s.example.com/v1\nkind: Note\nmetadata: {name: note, %s}\nspec: {%s}\n", f.name, metadata, spec)
}

// sealedKubeconfig seals the spoke's kubeconfig with stock kubeseal.
func sealedKubeconfig(t *testing.T, namespace, name string) string {
	t.Helper()
	secret := fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: %s}, stringData: {kubeconfig: %q}}", namespace, name, testenv.Kubeconfig(t, env.Spoke("spoke").Config()))
	cert := env.WriteFile(t, "cert.pem", env.Run(t, "cert").OK(t))
	return testenv.Command{Program: "kubeseal", Args: []string{"--cert=" + cert}, Stdin: "---\n" + secret}.Run(t).OK(t)
}
