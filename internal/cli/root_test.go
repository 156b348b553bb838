package cli

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr/funcr"
	"github.com/spf13/cobra"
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

func TestEveryCommandHasAnExample(t *testing.T) {
	for queue := []*cobra.Command{Root()}; len(queue) > 0; queue = append(queue[1:], queue[0].Commands()...) {
		if cmd := queue[0]; !cmd.HasSubCommands() && !cmd.Hidden && (cmd.Short == "" || !strings.Contains(cmd.Example, cmd.CommandPath())) {
			t.Errorf("the help of %s lacks a summary or an example", cmd.CommandPath())
		}
	}
}

func TestHelpListsEachCommandUnderItsGroup(t *testing.T) {
	sections := strings.Split(Root().UsageString(), "\n\n")
	for _, group := range groups {
		i := slices.IndexFunc(sections, func(section string) bool { return strings.HasPrefix(section, group.title) })
		for _, cmd := range group.commands() {
			if listed := i >= 0 && strings.Contains(sections[i], "\n  "+cmd.Name()+" "); listed == cmd.Hidden {
				t.Errorf("%s: hidden is %v, and listed under %q is %v", cmd.Name(), cmd.Hidden, group.title, listed)
			}
		}
	}
}
