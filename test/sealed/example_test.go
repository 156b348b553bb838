package sealed_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// codeIn returns the blocks of one language in a section of docs/secrets.md.
func codeIn(t *testing.T, heading, language string) (blocks []string) {
	t.Helper()
	page, err := os.ReadFile(testenv.Path("docs/secrets.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, block[1])
	}
	return blocks
}

// It runs alone, and so before the test that adds another spoke with the label environment=dev.
func TestTheExampleTakesAPasswordToItsSpokeAndRotatesIt(t *testing.T) {
	const heading = "An application's secret"
	steps, excerpts := codeIn(t, heading, "sh"), codeIn(t, heading, "yaml")
	if len(steps) != 3 || len(excerpts) != 1 {
		t.Fatalf("the section has %d blocks of commands and %d of YAML, want 3 and 1", len(steps), len(excerpts))
	}
	checkout := t.TempDir()
	if err := os.CopyFS(filepath.Join(checkout, "examples"), os.DirFS(testenv.Path("examples"))); err != nil {
		t.Fatal(err)
	}
	run := func(script string) string {
		shell := env.Hub.Command("sh", "-ec", script)
		shell.Dir = checkout
		shell.Env = append(shell.Env, "PATH="+filepath.Dir(testenv.Program(t, "axle"))+string(os.PathListSeparator)+os.Getenv("PATH"))
		return shell.Run(t).OK(t)
	}
	unindented := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	if !strings.Contains(unindented(run("cat examples/secrets/platform/composition.yaml")), unindented(excerpts[0])) {
		t.Errorf("the Composition lacks what the page quotes:\n%s", excerpts[0])
	}

	spoke := env.Spoke("dev")
	env.Hub.WaitCondition(t, env.Register(t, "dev", spoke, "environment=dev"), "Reachable", "True")
	claim := testenv.KindOf("platform.example.com/v1alpha1", "Worker").In("dev", "billing")
	secret, deployment := testenv.Secret.In("dev-billing", "database"), testenv.Deployment.In("dev-billing", "billing")
	const revision = "metadata.annotations[deployment.kubernetes.io/revision]"

	run(steps[0])
	run(steps[1])
	spoke.WaitField(t, secret, "data.password", encoded("first-s3cret"))
	spoke.WaitField(t, deployment, revision, 1)

	run(steps[2])
	spoke.WaitField(t, deployment, revision, 2)
	if got := spoke.Get(t, secret).Str("data.password"); got != encoded("second-s3cret") {
		t.Errorf("the pods restarted on the password %q", got)
	}
	testenv.Eventually(t, func() error {
		pods := spoke.List(t, testenv.Pod, "app.kubernetes.io/component=worker")
		return testenv.Expect(len(pods) == 1 && pods[0].GetAnnotations()[keys.AnnotationRestartCount] == "1", "the pods are %v, want one new", pods)
	})
	env.Hub.WaitCondition(t, claim, "Healthy", "True")
	restarted := spoke.Get(t, deployment)
	if got := restarted.Str(revision); got != "2" {
		t.Errorf("the Deployment is at revision %s, want 2", got)
	}

	shown := run("cat examples/secrets/dev/*; kubectl get -A -o yaml workers,xworkers,objects.kubernetes.crossplane.io,sealedsecrets,events") +
		restarted.String() + env.Axle.Log()
	for _, value := range []string{"first-s3cret", "second-s3cret"} {
		if strings.Contains(shown, value) || strings.Contains(shown, encoded(value)) {
			t.Errorf("%s is shown outside the Secrets", value)
		}
	}

	// The restart's key does not keep the namespace.
	env.Hub.Delete(t, claim)
	testenv.Eventually(t, func() error {
		namespace, err := spoke.TryGet(testenv.Namespace.Named("dev-billing"))
		return testenv.Expect(apierrors.IsNotFound(err) || err == nil && namespace.GetDeletionTimestamp() != nil, "the namespace stays (%v)", err)
	})
}
