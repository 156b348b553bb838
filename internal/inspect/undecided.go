package inspect

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/internal/lookup"
	"github.com/axle-hub/axle/internal/retained"
	"github.com/axle-hub/axle/internal/sheet"
)

// maxNotices bounds each sort of notice below a table, since one change can touch every claim.
const maxNotices = 5

// notices are the lines below a table. Each names something that waits for a person, and the command that settles it.
type notices struct{ held, retained []string }

func (n *notices) addHeld(subject *unstructured.Unstructured) {
	n.held = append(n.held, fmt.Sprintf("%s is held: a render has turned empty. If that is meant, run `axle rollout confirm %s`.",
		nodeOf(subject).Title(), lookup.Argument(subject)))
}

func (n *notices) addRetained(r retained.Record) {
	n.retained = append(n.retained, fmt.Sprintf("%s is retained: %s. Run %s.", r.Describe(), cmp.Or(r.Pending(), r.Why()), r.Commands()))
}

func (n notices) write(s sheet.Sheet) {
	if len(n.held)+len(n.retained) > 0 {
		s.Line()
	}
	list := func(lines []string, rest string) {
		for _, line := range lines[:min(len(lines), maxNotices)] {
			s.Line(sheet.Warn.Of(line))
		}
		if more := len(lines) - maxNotices; more > 0 {
			s.Line("And ", more, rest)
		}
	}
	list(n.held, " more are held.")
	list(n.retained, " more are retained: see `axle retained`.")
}
