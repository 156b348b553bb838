package object

import (
	"context"
	"slices"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/internal/converge"
)

// pausedRevision is the revision of what a paused Object asks of its spokes.
const pausedRevision = "paused"

// paused returns why the Object may write nothing, or nil.
func (t *turn) paused(ctx context.Context) (*stall, error) {
	if t.policy.Paused {
		return &stall{keys.ReasonReconcilePaused, "the Object is paused"}, nil
	}
	above, err := t.pauses.Above(ctx, idOf(t.item.Name), t.item)
	if above == nil {
		return nil, err
	}
	// A paused composite mends no edit of its Objects, so one that crosses the fence says so itself.
	if s := asStall(t.admit(ctx)); s != nil && s.reason == fence.ReasonRefused {
		return s, nil
	}
	return &stall{keys.ReasonReconcilePaused, "the Object is paused with " + above.String()}, nil
}

// standStill asks each spoke that may know the Object for nothing. Withdrawing would not do: a pull
// agent that is away, or that only an earlier hub has talked to, goes on with what it has stored.
func (t *turn) standStill() {
	spokes := slices.Clone(t.memory.spokes)
	if s, err := stateOf(&t.object); err == nil { // An Object with a damaged record says so once it is resumed.
		spokes = append(spokes, spokesOf(s.targets)...)
	}
	for _, spoke := range spokes {
		t.ask(spoke, converge.Desired{Name: t.item.Name, Revision: pausedRevision})
	}
	t.memory.pruning.patience.Restart()
}
