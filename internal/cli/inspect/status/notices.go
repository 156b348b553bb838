package status

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/internal/cli/deliver/retained"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/cli/output"
	"github.com/axle-hub/axle/internal/composition/claimtree"
)

// maxNotices bounds each sort of notice below a table, since one change can touch every claim.
const maxNotices = 5

// notices are the lines below a table. Each names something that waits for a user, and the command to run.
type notices struct {
	held, retained []string
	// fromClaimStatus is true if the retained resources were read from the claims' status, and omitted
	// counts those that it had no room for.
	fromClaimStatus bool
	omitted         int32
}

func (n *notices) addHeld(subject *unstructured.Unstructured) {
	n.held = append(n.held, fmt.Sprintf("%s is held: a render has turned empty. If that is meant, run `axle rollout confirm %s`.",
		claimtree.Of(subject).Title(), hubclient.Argument(subject)))
}

func (n *notices) addRetained(r retained.Record) {
	run := "Run"
	if n.fromClaimStatus {
		run = "An administrator can run"
	}
	n.retained = append(n.retained, fmt.Sprintf("%s is retained: %s. %s %s.", r.Describe(), cmp.Or(r.PendingMessage(), r.Explanation()), run, r.Commands()))
}

func (n notices) print(p output.Printer) {
	if len(n.held)+len(n.retained) > 0 {
		p.Line()
	}
	list := func(lines []string, omitted int32, rest string) {
		for _, line := range lines[:min(len(lines), maxNotices)] {
			p.Line(output.Warn.Of(line))
		}
		if more := max(len(lines)-maxNotices, 0) + int(omitted); more > 0 {
			p.Line("And ", more, rest)
		}
	}
	list(n.held, 0, " more are held.")
	list(n.retained, n.omitted, " more are retained: see `axle retained`.")
}
