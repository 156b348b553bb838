package claim

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/names"
	"github.com/axle-hub/axle/hub/internal/revisions"
	"github.com/axle-hub/axle/internal/composition/claimtree"
	"github.com/axle-hub/axle/placement"
)

const maxEvent = 1000

// An event is something that has happened to a claim. It is counted and, if it has a reason, recorded as an Event.
type event struct {
	counter                    revisions.Counter
	count                      int
	eventType, reason, message string
}

func record(recorder events.EventRecorder, claim runtime.Object, environment string, all ...event) {
	for _, e := range all {
		if e.counter.Add(environment, e.count); e.reason != "" {
			// Without the hash in the action, the recorder would fold the waves of a rollout into a
			// series that shows only the first.
			message := claimtree.Clip(e.message, maxEvent)
			recorder.Eventf(claim, nil, e.eventType, e.reason, e.reason+"-"+names.Hash(message), "%s", message)
		}
	}
}

// writeEvents returns the events for the writes that succeeded. A claim's first copies are only counted.
func writeEvents(p *plan, written map[action][]string, hadCopies bool) (all []event) {
	if p.rollout != nil {
		all = rolloutEvents(p.rollout, written)
	}
	if added := written[create]; p.placement.placed && len(added) > 0 {
		e := event{counter: revisions.Added, count: len(added)}
		if hadCopies {
			e.eventType, e.reason, e.message = corev1.EventTypeNormal, "CopyAdded", "placed on "+listSpokes(added)
		}
		all = append(all, e)
	}
	return all
}

func rolloutEvents(r *rollout, written map[action][]string) (all []event) {
	if spokes := written[advance]; len(spokes) > 0 {
		all = append(all, event{revisions.Wave, 1, corev1.EventTypeNormal, "WaveStarted", fmt.Sprintf("change %s goes to %s", r.Change, listSpokes(spokes))})
	}
	if len(written[revert]) > 0 && !r.undoBegun {
		all = append(all, event{revisions.Undone, 1, corev1.EventTypeWarning, fleetv1alpha1.ReasonRolloutUndone, fmt.Sprintf("change %s is being undone: %s", r.Change, r.undoReason)})
	}
	wasOnTrial := slices.ContainsFunc(r.Members, func(m placement.Member) bool { return !m.Since.IsZero() && m.Undone == "" })
	if n := len(written[settle]); n > 0 && n == len(r.step.Settle) && wasOnTrial && r.step.Phase == fleetv1alpha1.RolloutComplete {
		message := fmt.Sprintf("change %s, with revision %s, is Healthy on every copy", r.Change, r.target.revision)
		if down := r.stillDown(); len(down) > 0 {
			message += " but for " + listSpokes(down) + ", which had not been Healthy before it either"
		}
		all = append(all, event{revisions.Completed, 1, corev1.EventTypeNormal, "RolloutComplete", message})
	}
	return all
}

func removalEvent(spokes []string, reason string) event {
	return event{revisions.Removed, len(spokes), corev1.EventTypeNormal, "CopyRemoved", "removed from " + listSpokes(spokes) + ": " + reason}
}

func listSpokes(spokes []string) string {
	const shown = 5
	switch {
	case len(spokes) == 1 && spokes[0] == "":
		return "the composite"
	case len(spokes) > shown:
		return fmt.Sprintf("%s and %d more", strings.Join(spokes[:shown], ", "), len(spokes)-shown)
	default:
		return strings.Join(spokes, ", ")
	}
}
