package source

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// A syncer takes one Source through the steps of each reconcile, and remembers what the next one needs.
// Losing that memory costs reads, never writes.
type syncer struct {
	host        *host.Host
	pollers     *pollers
	credentials *fence.CredentialIndex
	epoch       *atomic.Int64
	orphaning   *sync.Map
	// requeueAfter also holds for a reconcile that fails, whose result cannot ask for another at a set time.
	requeueAfter func(time.Duration)

	uid     types.UID
	writer  sourceWriter
	watches watches
	gate    gate
	history histories
	// syncRequest is the annotation that asks for a poll. pruneRequest stands for all that a prune depends on.
	syncRequest, pruneRequest firstSeen
}

func (r *reconciler) newSyncer(name string, uid types.UID) *syncer {
	requeueAfter := func(d time.Duration) { r.queue.AddAfter(requestFor(name), d) }
	return &syncer{
		host: r.host, pollers: r.pollers, credentials: &r.credentials, epoch: &r.epoch, orphaning: &r.orphaning, requeueAfter: requeueAfter,
		uid:     uid,
		writer:  sourceWriter{client: r.host.Client, inventory: inventory{}},
		watches: watches{ctx: r.leading, store: r.host.Store, source: name, changed: func() { requeueAfter(burstDelay) }},
		gate:    gate{gates: r.host.Gates, id: removal.SourceID(name), requeueAfter: requeueAfter},
	}
}

// firstSeen holds a value, and the time since which it has had it.
type firstSeen struct {
	value string
	at    time.Time
}

// update reports whether the value is new.
func (f *firstSeen) update(value string) bool {
	if f.value == value {
		return false
	}
	*f = firstSeen{value, time.Now()}
	return true
}

// run is one reconcile, up to the status. It notes in out what there is to report.
func (s *syncer) run(ctx context.Context, src *fleet.Source, out *outcome) error {
	snap, err := takeSnapshot(ctx, s.host, src)
	if err != nil {
		return err
	}
	o := &observer{
		host: s.host, pollers: s.pollers, watches: &s.watches, index: s.credentials, snap: snap, limits: snap.confinementOf(src),
		watched: sets.New[schema.GroupVersionKind](), mappings: map[schema.GroupKind]*meta.RESTMapping{},
	}
	s.gate.resume(ctx, o)
	if src.DeletionTimestamp != nil {
		err = s.reconcileDelete(ctx, o, snap, out)
	} else {
		err = s.reconcileNormal(ctx, o, snap, out)
	}
	// The claims, composites and Objects below the Source wait for its gate, however the reconcile ends.
	s.gate.update(ctx, o)
	if o.readAllKinds {
		s.watches.keepOnly(o.watched)
	}
	out.revision = snap.revision
	return err
}

func (s *syncer) reconcileNormal(ctx context.Context, o *observer, snap *snapshot, out *outcome) error {
	src := snap.source
	latest, err := s.poll(ctx, snap)
	if err != nil {
		return err
	}
	if !src.Spec.Suspend {
		snap.revision, out.answersSync = latest.rev, !latest.at.Before(s.syncRequest.at)
	}
	if err := s.writer.updateFinalizer(ctx, src); err != nil {
		return err
	}
	switch {
	case src.Spec.Suspend:
		out.fail(suspended())
		return nil
	case snap.revision == nil:
		out.silent = true // The first poll has yet to end.
		return nil
	}
	stored, err := s.writer.loadInventory(src)
	if err != nil {
		return err
	}
	if refusal := snap.refusal(); refusal != nil {
		out.fail(refusal)
		return nil
	}
	return s.sync(ctx, o, snap, stored, out)
}

// poll has the Source polled as its spec says, and at once if that was requested. It returns the latest result.
func (s *syncer) poll(ctx context.Context, snap *snapshot) (pollResult, error) {
	src := snap.source
	in, err := readInput(ctx, s.host.Client, snap)
	if err != nil {
		return pollResult{}, err
	}
	latest := s.pollers.ensure(src, in)
	request := src.Annotations[fleet.AnnotationSyncRequested]
	if request != src.Status.ObservedSyncRequest && s.syncRequest.update(request) {
		s.pollers.pollRepository(src.Spec.Git.URL, s.syncRequest.at)
		s.history = nil // ends every back-off
	}
	return latest, nil
}

// sync makes the hub hold what the revision does.
func (s *syncer) sync(ctx context.Context, o *observer, snap *snapshot, stored inventory, out *outcome) error {
	src, rev := snap.source, snap.revision
	desired, unserved, err := o.observeDesired(ctx)
	if refusal := blocked.As(err); refusal != nil {
		out.fail(refusal)
		return nil
	} else if err != nil {
		return err
	}
	out.fail(unserved)
	s.history = s.history.attach(desired)
	for _, d := range desired {
		d.compare(src.Name, stored[d.id], snap.kinds)
	}
	defer func() { out.counts, out.firstUnready = count(desired, len(rev.resources)) }()

	left, err := o.observeStale(ctx, stored, deletion.LeftFolder)
	if err != nil {
		return err
	}
	o.readAllKinds = true
	if err := cancelDrains(ctx, s.host.Store, src.Name, desired, left); err != nil {
		return err
	}
	stale, next := left.stale, left.inventory

	// A revision that would prune suspiciously much is held back as a whole, unless other Sources take that over.
	if confirmationFor(snap, desired, stale) != nil {
		var hold *outcome
		if stale, hold = s.handOver(snap, stale); hold == nil {
			hold = confirmationFor(snap, desired, stale)
		}
		if hold != nil {
			out.merge(*hold)
			return nil
		}
	}
	if rev.missing && !snap.confirmed() {
		out.fail(stalledf(fleet.ReasonFolderMissing, "commit %.7s has no folder %s", rev.commit, src.Spec.Path))
	}

	// A resource is in the inventory before it is on the hub, so that no crash can lose it.
	next.add(desired)
	if err := s.writer.saveInventory(ctx, src, next, snap.confirmed()); err != nil {
		return err
	}
	// Until everything has been applied, what looks unwanted may be the only working copy.
	if s.apply(ctx, snap, desired, stale, next, out) {
		err = s.prune(ctx, o, snap, stale, next, out)
	}
	return errors.Join(err, s.writer.saveInventory(ctx, src, next, snap.confirmed()))
}

// apply closes the gate if the revision is a change, and writes what differs. It reports whether the
// whole folder is on the hub.
func (s *syncer) apply(ctx context.Context, snap *snapshot, desired []*desiredResource, stale []staleResource, next inventory, out *outcome) bool {
	changed := filter(desired, func(d *desiredResource) bool { return d.isChange(snap.kinds) })
	// A write that is refused again and again closes the gate once, and once more when it is accepted.
	s.gate.addWrites(snap.revision, filter(changed, func(d *desiredResource) bool { return !d.closedGate }), stale)
	s.gate.setLeaving(stale)
	s.gate.publish()

	complete, result := applier{s.host, snap, s.epoch}.apply(ctx, desired, next)
	out.merge(result)
	complete = complete && len(desired) == len(snap.revision.resources)

	s.gate.addWrites(snap.revision, filter(changed, func(d *desiredResource) bool { return d.matches }), stale)
	if s.gate.change != nil && complete {
		s.gate.change.applied = true
	}
	return complete
}

// prune lets go of the stale resources, and takes those that stay on the hub out of next.
func (s *syncer) prune(ctx context.Context, o *observer, snap *snapshot, stale []staleResource, next inventory, out *outcome) error {
	stale, hold := s.handOver(snap, stale)
	if hold != nil {
		out.merge(*hold)
		return nil
	}
	s.gate.setLeaving(stale)
	awaited := s.gate.update(ctx, o)
	result, err := pruner{s.host, snap, s.requeueAfter}.prune(ctx, stale, awaited, next)
	out.merge(result)
	return err
}

// handOver has each Source that could take a stale resource poll git again, since the resource may have
// moved to a folder that is polled later. The results are those of planHandover.
func (s *syncer) handOver(snap *snapshot, stale []staleResource) ([]staleResource, *outcome) {
	s.pruneRequest.update(fmt.Sprint(snap.revision.id, snap.revision.found, snap.confirmed(), snap.source.Generation))
	var peers []peer
	for _, src := range possibleTakers(snap, stale) {
		peers = append(peers, peer{src, s.pollers.peek(src, s.pruneRequest.at)})
	}
	return planHandover(snap, stale, peers, s.pruneRequest.at)
}
