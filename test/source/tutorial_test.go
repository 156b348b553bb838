package source_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/sandbox"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

var fenced = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")

// The page's commands run as they are written, and its samples are part of what they print.
func TestTutorial(t *testing.T) {
	page, err := os.ReadFile(testenv.Path("docs/tutorial.md"))
	if err != nil {
		t.Fatal(err)
	}
	blocks := map[string][]string{}
	for _, block := range fenced.FindAllStringSubmatch(string(page), -1) {
		blocks[block[1]] = append(blocks[block[1]], block[2])
	}

	dir, axle := t.TempDir(), testenv.Program(t, "axle")
	start := exec.Command(axle, strings.Fields(strings.TrimPrefix(blocks["console"][0], "$ axle"))...)
	start.Dir = dir
	box, err := sandbox.StartProcess(start, env.WriteFile(t, "sandbox.log", ""))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = box.Stop() }()
	var repository []string
	testenv.Eventually(t, func() error {
		repository = regexp.MustCompile(`Repository +(\S+)`).FindStringSubmatch(box.Log())
		return testenv.Expect(repository != nil, "the sandbox has printed only:\n%s", box.Log())
	})

	out := testenv.Command{
		Program: "bash", Dir: dir, Stdin: `trap 'echo "FAILED with $?: $BASH_COMMAND"' ERR; exec 2>&1` + "\n" + strings.Join(blocks["sh"], ""),
		Env: []string{
			"REPOSITORY=" + repository[1], "HOME=" + dir, "PATH=" + filepath.Dir(axle) + string(os.PathListSeparator) + os.Getenv("PATH"),
			"GIT_CONFIG_GLOBAL=" + env.WriteFile(t, "gitconfig", "[user]\nname = Test\nemail = test@example.com\n"),
		},
	}.Run(t).OK(t)

	failed := strings.Join(regexp.MustCompile(`FAILED with .*`).FindAllString(out, -1), "\n")
	if want := "FAILED with 1: axle diff --from main\nFAILED with 1: axle source sync stage"; failed != want {
		t.Errorf("got\n%s\nwant\n%s", failed, want)
	}
	for _, sample := range blocks["text"] {
		if !strings.Contains(out, sample) {
			t.Errorf("the commands did not print\n%s", sample)
		}
	}
	if !regexp.MustCompile(`(?s)shop:1\.1 .*shop:1\.0 .*No resources found in default namespace.\n$`).MatchString(out) {
		t.Error("dev alone must have run 1.1, and stage must have ended empty")
	}
	if t.Failed() {
		t.Log(out)
	}
}
