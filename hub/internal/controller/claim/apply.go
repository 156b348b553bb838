package claim

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/apis/names"
	"github.com/axle-hub/axle/hub/internal/revisions"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/composition/claimtree"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/internal/converge/deletion"
	"github.com/axle-hub/axle/placement"
)

const concurrentWrites = 8

// An applier carries out plans.
type applier struct {
	store   *store.Store
	events  events.EventRecorder
	index   *index
	deleter *deleter
	secrets *secretCopier
}

// apply carries out a complete plan, and returns when the writes that it put off are due. The claim is
// written first, so that its finalizer and its choices are stored before any composite exists.
func (a *applier) apply(ctx context.Context, s *snapshot, p *plan, mem *memory) (recheck time.Duration, err error) {
	if err := a.bind(ctx, s, p); err != nil {
		return 0, err
	}
	if recheck, err = a.writeCopies(ctx, s, p, mem); err != nil {
		return recheck, err
	}
	if err := a.removeCopies(ctx, s, p); err != nil {
		return recheck, err
	} else if len(p.placement.Remove) > maxWrites {
		recheck = continueAfter
	}
	wrote, err := a.secrets.publish(ctx, s.claim, s.copies.primary())
	if wrote {
		mem.published = s.now
	}
	return recheck, err
}

func (a *applier) bind(ctx context.Context, s *snapshot, p *plan) error {
	next, err := boundClaim(s, p)
	if err != nil || reflect.DeepEqual(next.Object, s.claim.Object) {
		return err
	}
	item, err := a.store.Update(ctx, next, xr.FieldManager)
	if err != nil {
		return fmt.Errorf("bind the claim: %w", err)
	}
	s.claim = item.Unstructured()
	return nil
}

func (a *applier) writeCopies(ctx context.Context, s *snapshot, p *plan, mem *memory) (time.Duration, error) {
	inherited, err := a.crossplaneFields(ctx, s, &p.placement)
	if err != nil {
		return 0, err
	}
	w, err := planWrites(s, p, inherited, mem.repaired)
	for c, matches := range w.upToDate {
		c.matches = matches
	}
	if err == nil {
		err = a.checkNamesFree(ctx, s, w.writes)
	}
	if err != nil || len(w.writes) == 0 {
		return w.recheck, err
	}
	if w.repairs {
		mem.repaired = s.now
	}
	hadCopies := len(s.copies.list) > 0
	written, err := a.send(ctx, s, w.writes, mem)
	record(a.events, s.claim, p.environmentName(), writeEvents(p, written, hadCopies)...)
	return w.recheck, err
}

// crossplaneFields returns the fields that Crossplane copied from the claim to each composite that is
// about to be adopted. It reads the API server, since the cache has no managed fields.
func (a *applier) crossplaneFields(ctx context.Context, s *snapshot, p *placementPlan) (map[types.NamespacedName]xr.Fields, error) {
	byKey := map[types.NamespacedName]xr.Fields{}
	for _, c := range s.copies.list {
		if c.adopted || !p.changeable(c) {
			continue
		}
		live, err := a.store.Live(ctx, s.kind.Composite, c.key)
		if err != nil {
			return nil, fmt.Errorf("read the field managers of %s %s: %w", s.kind.Composite.Kind, c.key.Name, err)
		}
		byKey[c.key] = xr.CrossplaneFields(live.GetManagedFields())
		delete(byKey[c.key]["annotations"], keys.AnnotationExternalName)
	}
	return byKey, nil
}

// checkNamesFree returns an error if a composite that is to be created exists.
func (a *applier) checkNamesFree(ctx context.Context, s *snapshot, writes []write) error {
	for _, w := range writes {
		if w.action != create {
			continue
		}
		key := client.ObjectKeyFromObject(w.composite)
		switch item, err := getItem(ctx, a.store, s.kind.Composite, key); {
		case err != nil:
			return err
		case item == nil:
		case s.copies.byKey[key] == nil && xr.Binds(s.claim, item.Unstructured()):
			a.index.addComposite(s.key(), key) // It is the claim's own, and the index did not have it.
			return errStale
		default:
			return blocked.WaitingUpTo(foreignRecheck, "the name of the claim's composite is taken by %s %s", s.kind.Composite.Kind, key.Name)
		}
	}
	return nil
}

// send makes all the writes, whichever of them fail, and puts the replies into the snapshot. It returns
// the spokes of those that succeeded. A lost race is its error only if nothing worse happened.
func (a *applier) send(ctx context.Context, s *snapshot, writes []write, mem *memory) (map[action][]string, error) {
	replies, errs := make([]*store.Item, len(writes)), make([]error, len(writes))
	// ParallelizeUntil must not see a cancellation, or it would skip writes with neither a reply nor an error.
	workqueue.ParallelizeUntil(context.WithoutCancel(ctx), concurrentWrites, len(writes), func(i int) {
		request := a.store.Update
		if writes[i].action == create {
			request = a.store.Create
		}
		replies[i], errs[i] = request(ctx, writes[i].composite, xr.FieldManager)
	})

	var failure, race error
	var stored []*composite
	written := map[action][]string{}
	for i, w := range writes {
		var c *composite
		err := errs[i]
		if err == nil {
			c, err = readComposite(s.kind, replies[i], replies[i].Unstructured())
		}
		switch {
		case err == nil:
			stored, written[w.action] = append(stored, c), append(written[w.action], w.spoke)
		case lostRace(err):
			race = err
		default:
			failure = cmp.Or(failure, fmt.Errorf("write %s %s: %w", s.kind.Composite.Kind, w.composite.GetName(), err))
		}
		if w.action == create && err != nil && !apierrors.IsInvalid(err) {
			mem.unconfirmed = mem.unconfirmed.Union(sets.New(client.ObjectKeyFromObject(w.composite)))
		}
	}
	s.copies.put(stored...)
	return written, cmp.Or(failure, race)
}

// removeCopies deletes the copies that placement takes off their spokes, at most maxWrites of them.
func (a *applier) removeCopies(ctx context.Context, s *snapshot, p *plan) error {
	spokes := p.placement.Remove[:min(len(p.placement.Remove), maxWrites)]
	if len(spokes) == 0 {
		return nil
	}
	leaving := make([]*composite, len(spokes))
	for i, spoke := range spokes {
		leaving[i] = s.copies.on(spoke)
	}
	if err := a.deleter.deleteComposites(ctx, s, leaving, deletion.Moved); err != nil {
		return err
	}
	message := "removed from " + listSpokes(spokes) + ": " + p.placement.reason(leaving[0])
	record(a.events, s.claim, p.environmentName(), event{revisions.Removed, len(spokes), corev1.EventTypeNormal, "CopyRemoved", message})
	return nil
}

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
