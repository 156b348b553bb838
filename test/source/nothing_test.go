package source_test

import (
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/gittest"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestDiffFailsWhenItComparedNothing(t *testing.T) {
	t.Parallel()
	repo := gittest.NewRepo(t)
	repo.Commit(files{"apps/staging/a.yaml": configMap("a", "1")})
	repo.Commit(files{"apps/staging/a.yaml": configMap("a", "2")})
	for flags, code := range map[string]int{"": 2, "--environment staging=apps/stagin": 2, "--environment staging=apps/staging": 1} {
		got := testenv.Command{Program: "axle", Dir: repo.Dir, Args: strings.Fields("diff --from main~1 " + flags)}.Run(t)
		if got.Code != code || strings.Contains(got.Stderr, "--environment NAME=FOLDER") != (code == 2) {
			t.Errorf("with %q: got %+v, want exit code %d", flags, got, code)
		}
	}
}
