// Package cli_test runs the commands that look at a hub, and the first example of each page on them,
// against the example repository. Its three spokes are one real cluster with a simulated kubelet.
package cli_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

var (
	env    testenv.Env
	webapp = testenv.KindOf("platform.example.com/v1alpha1", "WebApp")
)

func TestMain(m *testing.M) {
	env.Main(m, testenv.Options{Spokes: []string{"shared"}, SpokeControllers: true, HubFlags: []string{"--manage-xrd-roles"}, Setup: func(t testenv.TB) {
		for _, name := range []string{"dev", "stage", "prod"} {
			env.Hub.WaitCondition(t, env.Register(t, name, spoke(), "environment="+name), "Reachable", "True")
		}
		runFirstExample(t, "environments.md")
		for _, name := range []string{"dev", "stage", "prod"} {
			env.Hub.WaitCondition(t, webapp.In(name, "shop"), "Healthy", "True")
			env.Hub.WaitCondition(t, webapp.In(name, "shop"), "Ready", "True")
		}
	}})
}

func spoke() *testenv.Cluster { return env.Spoke("shared") }

// runFirstExample gives a page's first shell block to the shell, and returns what it printed.
func runFirstExample(t testenv.TB, page string) string {
	t.Helper()
	text, err := os.ReadFile(testenv.Path("docs/" + page))
	block := regexp.MustCompile("(?s)```sh\n(.*?)```").FindSubmatch(text)
	if block == nil {
		t.Fatalf("%s has no example (%v)", page, err)
	}
	shell := env.Hub.Command("sh", "-ec", string(block[1]))
	shell.Dir = testenv.Path(".")
	shell.Env = append(shell.Env, "PATH="+filepath.Dir(testenv.Program(t, "axle"))+string(os.PathListSeparator)+os.Getenv("PATH"))
	return shell.Run(t).OK(t)
}

func run(t *testing.T, command string) testenv.Result {
	t.Helper()
	return env.Run(t, strings.Fields(command)...)
}

func decode[T any](t *testing.T, command string) (data T) {
	t.Helper()
	if err := json.Unmarshal([]byte(run(t, command+" -o json").OK(t)), &data); err != nil {
		t.Fatal(err)
	}
	return data
}

// matches checks that the text has a match for each pattern, in which a space stands for one or more.
func matches(text string, patterns ...string) error {
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + strings.ReplaceAll(pattern, " ", " +")).MatchString(text) {
			return testenv.Expect(false, "nothing matches %q in:\n%s", pattern, text)
		}
	}
	return nil
}

func expect(t *testing.T, text string, patterns ...string) {
	t.Helper()
	if err := matches(text, patterns...); err != nil {
		t.Error(err)
	}
}

// await runs the command until its standard output matches.
func await(t *testing.T, command string, patterns ...string) (last testenv.Result) {
	t.Helper()
	testenv.Eventually(t, func() error {
		last = run(t, command)
		return matches(last.Stdout+last.Stderr, patterns...)
	})
	return last
}

// awaitCompletion waits until the command's next argument is offered. A completion offers nothing
// while the hub is slow to answer, so that the user's shell does not freeze.
func awaitCompletion(t *testing.T, command, offers string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		return matches(env.Run(t, append(strings.Fields("__complete "+command), "")...).OK(t), offers)
	})
}

// team makes an Environment of the test's own on the spoke dev, with more fields of its spec.
func team(t *testing.T, spec string) string {
	t.Helper()
	name := env.Hub.NewNamespace(t)
	env.Share(t, name, "dev")
	environment := env.Hub.Applyf(t, `{apiVersion: fleet.axle.dev/v1alpha1, kind: Environment, metadata: {name: %s},
  spec: {spokes: {matchLabels: {environment: dev}}, placement: {}, values: {domain: example.com, logLevel: info}, %s}}`, name, spec)
	env.Hub.WaitCondition(t, environment, "Ready", "True")
	return name
}

func claim(t *testing.T, namespace, tag string) testenv.Ref {
	t.Helper()
	return env.Hub.Applyf(t, `{apiVersion: platform.example.com/v1alpha1, kind: WebApp, metadata: {name: site, namespace: %s},
  spec: {image: "registry.example.com/site:%s"}}`, namespace, tag)
}
