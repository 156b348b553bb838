package cli_test

import (
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestAMistakeFailsAndSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	for command, says := range map[string]string{
		"stauts":                          "Did you mean.*\n.*status",
		"spoke lsit":                      "unknown command",
		"status -o xml":                   "use json or yaml",
		"status --environment qa":         "no Environment qa",
		"status --context absent":         "absent",
		"tree nothing -n prod":            "prod has no claim nothing",
		"tree webapp/ -n prod":            "names no claim",
		"spoke list -l ==":                "--selector",
		"spoke cordon absent":             "absent",
		"rollout pause":                   "either a claim or --environment",
		"rollout undo shop -n prod":       "shop",
		"retained delte x":                "unknown command",
		"retained release absent":         "nothing is retained under the name absent",
		"rollout confirm nothing -n prod": "no claim nothing, and there is no such composite",
		"promote prod":                    "no revision waits",
		"promote prod webapp --revision":  "needs an argument",
	} {
		result := run(t, command)
		if expect(t, result.Stderr, `\Aaxle: `, says); result.Code == 0 || result.Stdout != "" {
			t.Errorf("%s: exit code %d, and on standard output %q", command, result.Code, result.Stdout)
		}
	}
}

func TestCompletionsComeFromTheHub(t *testing.T) {
	t.Parallel()
	for command, offers := range map[string]string{
		"tree -n stage":        `\Ashop\n:4\n`,
		"spoke drain":          "^stage$",
		"status --environment": "^prod$",
		"promote prod":         "^webapp$",
	} {
		awaitCompletion(t, command, offers)
	}
	expect(t, testenv.Run(t, "__complete", "tree", "").OK(t), `\A:4\n`)
	for _, shell := range []string{"bash", "zsh", "fish"} {
		expect(t, testenv.Run(t, "completion", shell).OK(t), "__complete")
	}
}

func TestVersionNeedsNoCluster(t *testing.T) {
	t.Parallel()
	expect(t, testenv.Run(t, "version").OK(t), `\Aaxle \S+ \(go1\.`)
	expect(t, testenv.Run(t, "version", "-o", "yaml").OK(t), `^version: \S+`)
}
