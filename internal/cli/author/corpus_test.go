package author

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const shared = "../../../../shared/compat"

func needShared(t *testing.T) {
	t.Helper()
	if _, err := os.Stat(shared); err != nil {
		t.Skip("the public test files are not beside the project")
	}
}

func TestRawMatchesTheRealFunctions(t *testing.T) {
	needShared(t)
	wants, _ := filepath.Glob(shared + "/render/*/want.json")
	if len(wants) < 51 {
		t.Fatalf("found %d cases, want at least 51", len(wants))
	}
	for _, wantFile := range wants {
		dir := filepath.Dir(wantFile)
		t.Run(filepath.Base(dir), func(t *testing.T) {
			args := []string{dir + "/xr.yaml", dir + "/composition.yaml", "--raw"}
			for file, flag := range map[string]string{"observed.yaml": "--observed-resources", "environment.yaml": "--extra-resources"} {
				if _, err := os.Stat(filepath.Join(dir, file)); err == nil {
					args = append(args, flag, filepath.Join(dir, file))
				}
			}
			out, _, runErr := execute(t, renderCommand(), "", args...)
			data, err := os.ReadFile(wantFile)
			if err != nil {
				t.Fatal(err)
			}
			var want, got map[string]any
			if err := json.Unmarshal(data, &want); err != nil {
				t.Fatal(err)
			}
			if err := json.Unmarshal([]byte(out), &got); err != nil {
				t.Fatalf("read the output: %v; the command's error: %v", err, runErr)
			}
			if want["error"] != nil {
				if runErr == nil || got["error"] == nil {
					t.Fatalf("got %s, want the error: %s", out, want["error"])
				}
				return
			}
			if runErr != nil {
				t.Fatal(runErr)
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
			if _, _, err := execute(t, renderCommand(), "", append(args, "--raw=false")...); err != nil {
				t.Errorf("without --raw: %v", err)
			}
		})
	}
}

func TestPublicDefinitionsAndCompositionsAreValid(t *testing.T) {
	needShared(t)
	paths, _ := filepath.Glob(shared + "/render/pub-*")
	for _, path := range append(paths, shared+"/gitops-demo/package") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			args, _ := filepath.Glob(path + "/[cx][or][md]*.yaml") // composition.yaml and xrd.yaml
			if len(args) == 0 {
				args = []string{path}
			}
			if out, _, err := execute(t, validateCommand(), "", args...); err != nil {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
}
