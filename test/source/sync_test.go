package source_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/axle-hub/axle/internal/testing/gittest"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestOneCommitBringsUpAPlatformAndAnotherTakesItDown(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	namespace := tm.name + "-new"
	tm.Commit(files{
		"all/a-claim.yaml":  tm.note("namespace: "+namespace, "text: hello"),
		"all/b-sealed.json": sealedKubeconfig(t, namespace, "spoke"),
		"all/c-apis.yaml":   tm.platform(),
		"all/d-spoke.yaml": fmt.Sprintf(`{apiVersion: kubernetes.crossplane.io/v1alpha1, kind: ProviderConfig, metadata: {name: %s},
			spec: {credentials: {source: Secret, secretRef: {namespace: %s, name: spoke, key: kubeconfig}}}}`, tm.name, namespace),
		"all/z-namespace.yaml": "{apiVersion: v1, kind: Namespace, metadata: {name: " + namespace + "}}",
	})
	src := tm.synced("all")
	if got := env.Hub.WaitCondition(t, src, "Ready", "True").Str("status.resources"); got != "map[applied:6 ready:6 total:6]" {
		t.Errorf("the counts are %s", got)
	}
	delivered := testenv.ConfigMap.In("default", tm.name)
	env.Spoke("spoke").WaitField(t, delivered, "data.text", "hello")

	// The claim must go while its Composition, ProviderConfig and credentials are still there.
	tm.push(src, files{"all/a-claim.yaml": removed, "all/b-sealed.json": removed, "all/c-apis.yaml": removed, "all/d-spoke.yaml": removed})
	if env.Spoke("spoke").Exists(t, delivered) || env.Hub.Exists(t, testenv.ProviderConfig.Named(tm.name)) {
		t.Error("the commit counts as applied, but something is left")
	}
}

func TestPollingFollowsCommitsAndAForcePush(t *testing.T) {
	overEach(t, func(t *testing.T, tm *team) {
		tm.Commit(files{"dev/a.yaml": configMap("a", "one")})
		src := tm.synced("dev", "interval: 1s")
		tm.Commit(files{"dev/a.yaml": configMap("a", "two"), "dev/b.yaml": configMap("b", "")})
		tm.waitApplied(src)
		tm.has("a b")

		tm.Git("checkout", "--quiet", "--orphan", "rewritten")
		tm.Commit(files{"dev/a.yaml": configMap("a", "three"), "dev/b.yaml": removed})
		tm.Git("branch", "-M", "main")
		tm.waitApplied(src)
		env.Hub.WaitField(t, tm.configMap("a"), "data.text", "three")
		tm.has("a")
	})
}

func TestTagAndCommitStayPut(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	first := tm.Commit(files{"a/a.yaml": configMap("a", "first"), "b/b.yaml": configMap("b", "first")})
	tm.Git("tag", "--message=v1", "v1")
	tm.Commit(files{"a/a.yaml": configMap("a", "later"), "b/b.yaml": configMap("b", "later")})
	for path, ref := range map[string]string{"a": "v1", "b": first} {
		src := tm.source(path, fmt.Sprintf("git: {url: %q, ref: %q, secretRef: {name: %s}}", tm.server.URL, ref, tm.name))
		env.Hub.WaitField(t, src, "status.commit", first)
		env.Hub.WaitField(t, tm.configMap(path), "data.text", "first")
	}
}

func TestSourcesOnOneRepositoryShareAFetch(t *testing.T) {
	t.Parallel()
	tm := newTeamOver(t, (*gittest.Repo).ServeHTTP)
	tm.Commit(files{"a/a.yaml": configMap("a", ""), "b/b.yaml": configMap("b", ""), "c/c.yaml": configMap("c", "")})
	anonymous := fmt.Sprintf("git: {url: %q}", tm.server.URL)
	a, b, c := tm.synced("a", anonymous), tm.synced("b", anonymous), tm.synced("c", anonymous)
	tm.wake(b)
	tm.push(a, files{"c/c.yaml": configMap("c", "new")})
	tm.waitApplied(b)
	tm.waitApplied(c)
	if fetches := tm.server.Fetches.Load(); fetches != 2 {
		t.Errorf("three Sources fetched two commits %d times", fetches)
	}
}

func TestWrongCredentialAndServerDownChangeNothing(t *testing.T) {
	overEach(t, func(t *testing.T, tm *team) {
		tm.Commit(files{"dev/a.yaml": configMap("a", ""), "dev/b.yaml": configMap("b", "")})
		src := tm.synced("dev")

		_, stranger := gittest.NewKey(t)
		tm.setCredentials("hunter2", stranger)
		said := env.Hub.WaitCondition(t, src, "Synced", "False", "AccessDenied").Str("status") + env.Axle.Log()
		if strings.Contains(said, "hunter2") || strings.Contains(said, gittest.Password) {
			t.Errorf("a password is in:\n%s", said)
		}
		tm.pushRefused(src, files{"dev/b.yaml": removed, "dev/c.yaml": configMap("c", "")}, "AccessDenied")
		tm.has("a b")

		tm.server.Down.Store(true)
		tm.setCredentials(tm.server.Password, tm.server.Identity)
		env.Hub.WaitCondition(t, src, "Synced", "False", "FetchFailed")
		tm.has("a b")

		tm.server.Down.Store(false)
		tm.waitApplied(src)
		tm.has("a c")
	})
}

func TestCommitThatDoesNotBuildAppliesAndPrunesNothing(t *testing.T) {
	overEach(t, func(t *testing.T, tm *team) {
		tm.Commit(files{"dev/a.yaml": configMap("a", ""), "dev/b.yaml": configMap("b", "")})
		src := tm.synced("dev")
		good := env.Hub.Get(t, src).Str("status.commit")
		tm.Write(files{"dev/b.yaml": removed, "dev/c.yaml": configMap("c", "")})
		for want, broken := range map[string]files{
			"dev/x/f.yaml:2: invalid YAML":                                          {"dev/x/f.yaml": "kind: A\n\tb: c"},
			"dev/x/f.yaml:2: ConfigMap a is also defined at dev/a.yaml:2":           {"dev/x/f.yaml": configMap("a", "")},
			"/a is also defined at dev/a.yaml:2":                                    {"dev/x/f.yaml": configMap("a, namespace: "+tm.name, "")},
			"dev/x/f.yaml:1: the value of pin is not text":                          {"dev/x/f.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {pin: 4711}}"},
			"dev/x/f.yaml leads out of the repository":                              {"dev/x/f.yaml": gittest.Link("../../../f.yaml")},
			"dev/x/g.yaml leads out of the repository":                              {"dev/x/g.yaml": gittest.Link(env.WriteFile(t, "outside.yaml", configMap("outside", "")))},
			"dev/x/kustomization.yaml:1: ../../../base leads out of the repository": {"dev/x/kustomization.yaml": "resources: [../../../base]"},
			"dev/x/kustomization.yaml:1: remote bases and files are not fetched":    {"dev/x/kustomization.yaml": fmt.Sprintf("resources: [%q]", tm.server.URL)},
			"dev/x/token leads out of the repository":                               {"dev/x/Chart.yaml": "{apiVersion: v2, name: x, version: 1.0.0}", "dev/x/token": gittest.Link("../../../token")},
			"too large: the limit is 16 MiB":                                        {"dev/x/big.bin": strings.Repeat("x", 16<<20)},
		} {
			tm.Write(files{"dev/x": removed})
			if got := tm.pushRefused(src, broken, want).Str("status.commit"); got != good {
				t.Errorf("%s: the status has the commit %s", want, got)
			}
			tm.has("a b")
		}

		tm.Commit(files{"dev/x": removed})
		tm.Git("update-index", "--add", "--cacheinfo", "160000,"+good+",dev/module")
		tm.Git("commit", "--quiet", "--message=Add a submodule")
		tm.wake(src)
		env.Hub.WaitCondition(t, src, "Synced", "False", "dev/module is a submodule")
		tm.push(src, nil)
		tm.has("a c")
	})
}

func TestSpecCannotLeaveTheRepositoryOrLeakCredentials(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	server := strings.TrimPrefix(tm.server.URL, "https://")
	for field, want := range map[string]string{
		"path: ../x":                               "inside the repository",
		"path: /x":                                 "inside the repository",
		"git: {url: 'file://" + tm.Dir + "'}":      "must be https://",
		"git: {url: '" + tm.Dir + "'}":             "must be https://",
		"git: {url: 'https://a:b@" + server + "'}": "must not hold a password",
		"interval: 1ms":                            "at least 1s",
		"interval: soon":                           "interval",

		"git: {url: 'http://" + server + "', secretRef: {name: a}}": "never sent over plain HTTP",
	} {
		if err := env.Hub.TryApply(t, tm.sourceYAML("dev", field, "suspend: true")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", field, err, want)
		}
	}
	tm.Commit(files{"chart/Chart.yaml": "{apiVersion: v2, name: x, version: 1.0.0}"})
	env.Hub.WaitCondition(t, tm.source("chart", "helm: {valuesFiles: [../../values.yaml]}"), "Synced", "False", "leads out of the repository")
}

func TestEditsOnTheHubArePutBackWithoutAPoll(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	tm.Commit(files{"dev/a.yaml": configMap("a", "git"), "dev/apis.yaml": tm.platform(),
		"dev/s.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: b, c: d}}"})
	src := tm.synced("dev")
	a, secret, composition := tm.configMap("a"), testenv.Secret.In(tm.name, "s"), testenv.Composition.Named(tm.name)

	env.Hub.Patch(t, a, "{data: {text: hand, extra: stays}}")
	if got := env.Hub.WaitField(t, a, "data.text", "git").Str("data.extra"); got != "stays" {
		t.Errorf("a field that git does not set became %q", got)
	}
	env.Hub.Patch(t, a, "metadata: {annotations: null}")
	env.Hub.WaitField(t, a, "metadata.annotations[state.axle.dev/source]", src.Name)
	env.Hub.Delete(t, a)
	env.Hub.WaitExists(t, a)
	env.Hub.Kubectl(t, "patch", "composition", tm.name, "--type=json", `--patch=[{"op":"add","path":"/spec/resources/0/base/spec/deletionPolicy","value":"Orphan"}]`).OK(t)
	env.Hub.WaitField(t, composition, "spec.resources[0].base.spec.deletionPolicy", "")

	tm.push(src, files{"dev/s.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: b}}"})
	if got := env.Hub.Get(t, secret).Str("data"); got != "map[a:Yg==]" {
		t.Errorf("after a key left the manifest the Secret has %s", got)
	}
}

func TestFightOverAResourceSlowsDownAndIsNamed(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	tm.Commit(files{"dev/a.yaml": configMap("a", "git")})
	src := tm.synced("dev")
	testenv.Eventually(t, func() error {
		env.Hub.Patch(t, tm.configMap("a"), "data: {text: rival}")
		return testenv.Expect(strings.Contains(env.Hub.Get(t, src).Condition("Synced").Message, "keeps being changed"), "the fight is not reported")
	})
	env.Hub.WaitField(t, tm.configMap("a"), "data.text", "git")
}

func TestChartTakesValuesFromTheSourceAndWaitsForItsKind(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	tm.Commit(files{
		"chart/Chart.yaml":       "{apiVersion: v2, name: x, version: 1.0.0}",
		"chart/templates/a.yaml": configMap("a", "{{ .Values.text }}") + tm.note("", "text: x"),
	})
	src := tm.source("chart", "helm: {values: {text: one}}")
	env.Hub.WaitCondition(t, src, "Synced", "False", "WaitingForKind", "chart/templates/a.yaml:7")
	env.Hub.WaitField(t, tm.configMap("a"), "data.text", "one")
	env.Hub.Apply(t, tm.platform())
	tm.waitApplied(src)
	env.Hub.WaitCondition(t, src, "Ready", "False", "1 of 2 resources are ready; Note "+tm.name+"/note")
	env.Hub.Patch(t, src, "spec: {helm: {values: {text: two}}}")
	env.Hub.WaitField(t, tm.configMap("a"), "data.text", "two")
}

func TestSuspendResumeAndSync(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	tm.Commit(files{"dev/a.yaml": configMap("a", "one"), "marker/m.yaml": configMap("m", "")})
	src, marker := tm.synced("dev"), tm.synced("marker")
	env.Run(t, "source", "suspend", src.Name).OK(t)
	env.Hub.WaitCondition(t, src, "Synced", "False", "Suspended")
	env.Hub.Patch(t, tm.configMap("a"), "data: {text: hand}")
	tm.push(marker, files{"dev/a.yaml": configMap("a", "two")})
	if got := env.Hub.Get(t, tm.configMap("a")).Str("data.text"); got != "hand" {
		t.Errorf("a suspended Source wrote %q", got)
	}
	if result := env.Run(t, "source", "sync", src.Name); result.Code == 0 || !strings.Contains(result.Stderr, "suspended") {
		t.Errorf("sync of a suspended Source: %+v", result)
	}

	for _, verb := range []string{"resume", "sync"} {
		commit := tm.Commit(files{"dev/a.yaml": configMap("a", verb)})
		out := env.Run(t, "source", verb, src.Name).OK(t)
		if got := env.Hub.Get(t, tm.configMap("a")).Str("data.text"); got != verb || !strings.Contains(out, commit[:7]) {
			t.Errorf("%s printed %q and left %q", verb, out, got)
		}
	}
	tm.Commit(files{"dev/a.yaml": "kind: A\n\tb: c"})
	if result := env.Run(t, "source", "sync", src.Name); result.Code == 0 || !strings.Contains(result.Stderr, "dev/a.yaml:2") {
		t.Errorf("sync of a broken commit: %+v", result)
	}
}

func TestASourceLogsInAsAGitHubApp(t *testing.T) {
	t.Parallel()
	tm := newTeamOver(t, (*gittest.Repo).ServeGitHub)
	app := tm.server.GitHubApp
	env.Hub.Patch(t, testenv.Secret.In(testenv.HubNamespace, tm.name), fmt.Sprintf(
		"stringData: {githubAppID: %q, githubAppInstallationID: %q, githubAppPrivateKey: %q}", app.ID, app.InstallationID, app.PrivateKey))
	tm.Commit(files{"dev/a.yaml": configMap("a", "")})
	tm.synced("dev")
	tm.has("a")
}

func TestASourceWaitsForAsLongAsItsServerAsks(t *testing.T) {
	t.Parallel()
	tm := newTeamOver(t, (*gittest.Repo).ServeHTTP)
	var calls atomic.Int64
	limited := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer limited.Close()
	src := tm.source("dev", fmt.Sprintf("git: {url: %q}", limited.URL+"/r.git"))
	env.Hub.WaitCondition(t, src, "Synced", "False", "FetchFailed", "429", "not to be called until")
	tm.wake(src)
	if tm.wake(src); calls.Load() != 1 {
		t.Errorf("the server was called %d times", calls.Load())
	}
}
