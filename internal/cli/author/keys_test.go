package author

import (
	"os"
	"strings"
	"testing"
)

func TestCommandsRefuseARepeatedKey(t *testing.T) {
	edited(t, "claim.yaml", "size: small", "size: small\n    size: hunter2")
	const want = `repeated key "size", first on line 8`
	if out, _, err := execute(t, validateCommand(), "", "."); err == nil || !strings.Contains(out, "claim.yaml:9: error: "+want) || strings.Contains(out, "hunter2") {
		t.Errorf("validate: got %v\n%s", err, out)
	}
	if _, _, err := execute(t, renderCommand(), "", "claim.yaml", "composition.yaml"); err == nil || err.Error() != "claim.yaml:9: "+want {
		t.Errorf("render: got %v", err)
	}
}

func TestRenderRefusesARepeatedKeyInItsContext(t *testing.T) {
	edited(t, "claim.yaml", "", "")
	if err := os.WriteFile("team.json", []byte(`{"a": 1, "a": 2}`), 0o600); err != nil {
		t.Fatal(err)
	}
	_, _, err := execute(t, renderCommand(), "", "claim.yaml", "composition.yaml", "--context-files", "team=team.json")
	if err == nil || !strings.Contains(err.Error(), `team.json:1: repeated key "a"`) {
		t.Errorf("got %v", err)
	}
}

func TestSecondPatchesOfACompositionFailOnlyStrictValidation(t *testing.T) {
	edited(t, "composition.yaml", "    patches:\n", "    patches: []\n    patches:\n")
	const want = `repeated key "patches"`
	if _, warnings, err := execute(t, renderCommand(), "", "claim.yaml", "composition.yaml"); err != nil || !strings.Contains(warnings, want) {
		t.Errorf("render: got %v\n%s", err, warnings)
	}
	if out, _, err := execute(t, validateCommand(), "", "--strict", "."); err == nil || !strings.Contains(out, want) {
		t.Errorf("validate: got %v\n%s", err, out)
	}
}
