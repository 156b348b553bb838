package status

import (
	"cmp"
	"fmt"

	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/cli/output"
)

// maxNotices bounds each sort of notice below a table, since one change can touch every claim.
const maxNotices = 5

// notices are the lines below a table. Each names something that waits for a user, and the command to run.
type notices struct {
	held     []hubclient.Claim
	retained Retained
}

func (n notices) print(p output.Printer) {
	if len(n.held)+len(n.retained.list) > 0 {
		p.Line()
	}
	for _, claim := range n.held[:min(len(n.held), maxNotices)] {
		p.Line(output.Warn.Of(fmt.Sprintf("%s is held: a render has turned empty. If that is meant, run `axle rollout confirm %s`.",
			claim, hubclient.Argument(claim.Unstructured))))
	}
	if more := len(n.held) - maxNotices; more > 0 {
		p.Line("And ", more, " more are held.")
	}
	run, records := "Run", n.retained.list
	if n.retained.fromClaimStatus {
		run = "An administrator can run"
	}
	for _, r := range records[:min(len(records), maxNotices)] {
		p.Line(output.Warn.Of(fmt.Sprintf("%s is retained: %s. %s %s.", r.Describe(), cmp.Or(r.PendingMessage(), r.Explanation()), run, r.Commands())))
	}
	if more := max(len(records)-maxNotices, 0) + int(n.retained.omitted); more > 0 {
		p.Line("And ", more, " more are retained: see `axle retained`.")
	}
}
