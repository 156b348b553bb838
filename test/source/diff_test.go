package source_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/axle-hub/axle/examples"
	"github.com/axle-hub/axle/internal/cli/author/diff"
	"github.com/axle-hub/axle/internal/testing/gittest"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

func runDiff(t *testing.T, repo *gittest.Repo, args ...string) testenv.Result {
	t.Helper()
	return testenv.Command{Program: "axle", Dir: filepath.Join(repo.Dir, "environments"), Args: append([]string{"diff"}, args...)}.Run(t)
}

func edit(t *testing.T, repo *gittest.Repo, name, old, replacement string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(repo.Dir, name))
	if err != nil || !strings.Contains(string(text), old) {
		t.Fatalf("%s does not contain %q: %v", name, old, err)
	}
	repo.Write(files{name: strings.ReplaceAll(string(text), old, replacement)})
}

func copyExamples(t *testing.T, repo *gittest.Repo) {
	t.Helper()
	if err := os.CopyFS(repo.Dir, examples.Repository); err != nil {
		t.Fatal(err)
	}
}

// within reports whether got has every value of want. A server adds defaults.
func within(want, got any) bool {
	switch w := want.(type) {
	case map[string]any:
		g, _ := got.(map[string]any)
		return !slices.ContainsFunc(slices.Collect(maps.Keys(w)), func(key string) bool { return !within(w[key], g[key]) })
	case []any:
		g, _ := got.([]any)
		return slices.EqualFunc(w, g, within)
	}
	return fmt.Sprint(want) == fmt.Sprint(got)
}

// The three spokes are one cluster here. The example gives each environment namespaces of its own.
func TestDiffPredictsWhatTheSpokesReceive(t *testing.T) {
	tm, spoke, names := newTeam(t), env.Spoke("spoke"), []string{"dev", "stage", "prod"}
	tm.Commit(nil)
	copyExamples(t, tm.Repo)
	// The gates would hold a change back for minutes, so they are taken out.
	edit(t, tm.Repo, "platform/environments.yaml", "  rollout:", "  # rollout:")
	for _, name := range names {
		env.Register(t, "example-"+name, spoke, "environment="+name)
		config := env.Hub.Get(t, testenv.ProviderConfig.Named("example-"+name))
		tm.Write(files{"spokes/" + name + ".yaml": config.String()})
		defer env.Hub.Delete(t, testenv.Environment.Named(name))
	}
	state := func() map[string]testenv.Resource {
		all := map[string]testenv.Resource{}
		for _, kind := range []testenv.Kind{testenv.Namespace, testenv.Deployment, testenv.Service, testenv.KindOf("networking.k8s.io/v1", "Ingress")} {
			for _, r := range spoke.List(t, kind, "") {
				if r.GetDeletionTimestamp() == nil {
					all[r.Ref().String()] = r
				}
			}
		}
		return all
	}

	var sources []testenv.Ref
	for i, change := range []func(){
		func() {},
		func() {
			edit(t, tm.Repo, "platform/webapp/composition.yaml", "proxy:1.4.0", "proxy:1.5.0")
			edit(t, tm.Repo, "platform/environments.yaml", "www.example.com", "shop.example.com")
			edit(t, tm.Repo, "environments/dev/shop.yaml", "name: shop", "name: store")
		},
	} {
		change()
		result := runDiff(t, tm.Repo, "--from=HEAD", "-o=json")
		var report diff.Report
		if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || result.Code != 1 {
			t.Fatalf("%v: %+v", err, result)
		}
		before := state()
		tm.Commit(nil)
		if i == 0 {
			sources = append(sources, tm.source("platform"))
			for _, name := range names {
				sources = append(sources, tm.source("environments/"+name, "environment: "+name))
			}
		}
		tm.wake(sources[0])
		testenv.Eventually(t, func() error {
			finishDeployments(t, spoke, "dev-shop", "dev-store", "stage-shop", "prod-shop")
			return compareWithSpoke(report, before, state())
		})
	}
}

// finishDeployments stands in for the spoke's controllers, since a Source prunes only once the rest is Healthy.
func finishDeployments(t *testing.T, spoke *testenv.Cluster, namespaces ...string) {
	t.Helper()
	for _, d := range spoke.List(t, testenv.Deployment, "") {
		if !slices.Contains(namespaces, d.GetNamespace()) || d.Int("status.observedGeneration") == d.GetGeneration() {
			continue
		}
		spoke.PatchStatus(t, d.Ref(), fmt.Sprintf(`status: {observedGeneration: %d, replicas: %[2]d, updatedReplicas: %[2]d, readyReplicas: %[2]d, availableReplicas: %[2]d,
  conditions: [{type: Available, status: "True"}, {type: Progressing, status: "True", reason: NewReplicaSetAvailable}]}`, d.GetGeneration(), d.Int("spec.replicas")))
	}
}

func compareWithSpoke(report diff.Report, before, after map[string]testenv.Resource) error {
	predicted, happened := map[string]diff.Action{}, map[string]diff.Action{}
	for _, e := range report.Environments {
		for _, c := range e.Changes {
			name := testenv.KindOf("", c.Kind).In(c.Namespace, c.Name).String()
			if c.Spoke == "" {
				continue
			}
			if predicted[name] = c.Action; c.Spoke != "example-"+e.Name {
				return fmt.Errorf("%s of %s is predicted on %s", name, e.Name, c.Spoke)
			}
			if got, ok := after[name]; ok && c.After != nil && !within(c.After, got.Object) {
				return fmt.Errorf("%s was predicted as %v, and is\n%s", name, c.After, got)
			}
		}
	}
	for name, now := range after {
		if old, ok := before[name]; !ok {
			happened[name] = diff.Added
		} else if !reflect.DeepEqual(old.Field("spec"), now.Field("spec")) {
			happened[name] = diff.Changed
		}
	}
	for name := range before {
		if _, ok := after[name]; !ok {
			happened[name] = diff.Deleted
		}
	}
	d := cmp.Diff(predicted, happened)
	return testenv.Expect(d == "" && len(predicted) > 0, "predicted and happened differ: %s", d)
}

func TestDiffHasTheExitCodesOfDiff(t *testing.T) {
	t.Parallel()
	repo := gittest.NewRepo(t)
	copyExamples(t, repo)
	repo.Commit(nil)
	edit(t, repo, "platform/webapp/composition.yaml", "proxy:1.4.0", "proxy:1.5.0")
	repo.Commit(nil)
	repo.Write(files{"environments/prod/broken.yaml": "kind: A\n\tb: c"})
	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{"--from=main --to=HEAD", 0, "prod: no changes"},
		{"--from=HEAD~1 --to=HEAD", 1, "prod: 1 changed"},
		{"--from=HEAD~1 --to=HEAD -o=markdown", 1, "| Environment |"},
		{"--from=HEAD~1 --environment=dev=environments/dev", 1, "dev: 1 changed"},
		{"--from=HEAD", 2, "environments/prod/broken.yaml:2"},
		{"--from=nowhere", 2, `find revision "nowhere"`},
		{"--from=HEAD -o=xml", 2, "xml"},
		{"--form=HEAD", 2, "unknown flag"},
		{"", 2, "--from"},
	} {
		if result := runDiff(t, repo, strings.Fields(c.args)...); result.Code != c.code || !strings.Contains(result.Stdout+result.Stderr, c.want) {
			t.Errorf("axle diff %s: got %+v, want exit code %d and %q", c.args, result, c.code, c.want)
		}
	}
}
