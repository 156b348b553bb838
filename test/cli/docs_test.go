package cli_test

import (
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestTheExamplesOfPlacementAndOfTheCommandLineRun(t *testing.T) {
	t.Parallel()
	expect(t, runFirstExample(t, "placement.md"), `^prod Placed \d+`, "^dev Refused")
	expect(t, runFirstExample(t, "cli.md"), "^webapp/shop prod", "Deployment prod-shop/shop", "^prod prod Push")
}

// It breaks the Composition that every test uses, and so runs alone.
func TestTheExampleOfRolloutsRuns(t *testing.T) {
	expect(t, runFirstExample(t, "rollouts.md"), "^webapp dev .* Undone .*proxy:broken", "^webapp stage .* Upstream")
	expect(t, run(t, "rollout status shop -n dev").Stderr, "has stopped")

	env.Hub.ApplyFile(t, testenv.Path("examples/platform/environments.yaml"), testenv.Path("examples/platform/webapp/composition.yaml"))
	env.Hub.WaitField(t, webapp.In("dev", "shop"), "status.rollout.phase", "Complete")
	run(t, "rollout status shop -n dev --wait").OK(t)
}
