package cli

import (
	"io"
	"testing"

	"github.com/go-logr/logr/funcr"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Only the first logger that is set counts, so a later one shows whether the command set any.
func TestACommandSetsALoggerSoThatASlowOnePrintsNoStackTrace(t *testing.T) {
	root := Root()
	root.SetArgs([]string{"spoke"})
	root.SetOut(io.Discard)
	if err := root.ExecuteContext(t.Context()); err != nil {
		t.Fatal(err)
	}
	log.SetLogger(funcr.New(func(_, _ string) { t.Error("the command left the logger unset") }, funcr.Options{}))
	log.Log.Info("probe")
}
