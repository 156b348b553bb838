package source

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

const (
	// fieldManager is one for all Sources, so that a resource's next Source can remove its fields.
	fieldManager = "axle-source"
	// finalizer is only on a Source whose deletionPolicy is Delete.
	finalizer = "fleet.axle.dev/prune"
)

type reconciler struct {
	*host.Host
	pollers *pollers
	// epoch counts the changes on the hub after which a failed apply is worth another try.
	epoch atomic.Int64
	// orphaning holds the UIDs of Sources that were seen being deleted with --cascade=orphan.
	orphaning sync.Map

	mu       sync.Mutex
	leading  context.Context
	queue    queue
	trackers map[string]*tracker
}

// A pass is one reconcile of one Source.
type pass struct {
	*reconciler
	*tracker
	surroundings
	src *fleet.Source
	rev *revision
	// limits is nil if the Source is not confined.
	limits *confinement
	// next is the inventory as the pass changes it.
	next    inventory
	watched sets.Set[schema.GroupVersionKind]
	// compared is true once the pass has read every kind of the folder and the inventory.
	compared bool
	users    secretUsers
	outcome
}

// Reconcile implements reconcile.Reconciler.
func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	src := &fleet.Source{}
	if err := r.Client.Get(ctx, req.NamespacedName, src); err != nil {
		if apierrors.IsNotFound(err) {
			r.forget(req.Name)
		}
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	t := r.track(src)
	if slices.Contains(t.replaced, src.ResourceVersion) {
		return reconcile.Result{}, nil // the event for the newer version is on its way
	}
	t.replaced = nil

	p := &pass{reconciler: r, tracker: t, src: src, watched: sets.New[schema.GroupVersionKind]()}
	err := p.run(ctx)
	if !apierrors.IsConflict(err) {
		if werr := p.report(ctx, err); werr != nil && !apierrors.IsConflict(werr) && !apierrors.IsNotFound(werr) {
			return reconcile.Result{}, fmt.Errorf("write the status of Source %s (after: %v): %w", src.Name, err, werr) //nolint:errorlint // only the write's error decides the retry
		}
		if err != nil {
			return reconcile.Result{}, err
		}
	}
	return reconcile.Result{RequeueAfter: p.recheckIn}, nil
}

func (p *pass) run(ctx context.Context) error {
	var err error
	if p.surroundings, err = p.survey(ctx); err != nil {
		return err
	}
	p.limits = p.confinementOf(p.src)
	p.resumeChange(ctx)
	err = p.act(ctx)
	// The holders below the Source wait for its gate, however the pass ends.
	p.updateGate(ctx)
	if p.compared {
		p.dropUnusedWatches()
	}
	return err
}

func (p *pass) act(ctx context.Context) error {
	step := p.sync
	if p.src.DeletionTimestamp != nil {
		step = p.withdraw
		if err := p.recordOrphaning(ctx); err != nil {
			return err
		}
	} else if known, err := p.look(ctx); err != nil || !known {
		return err
	}
	if err := p.keepFinalizer(ctx); err != nil {
		return err
	}
	if p.src.Spec.Suspend {
		p.fail(failf(fleet.ReasonSuspended, "the Source is suspended"))
		return nil
	}
	if text := p.src.Annotations[annotationInventory]; text != p.inventoryText {
		stored, err := decodeInventory(text)
		if err != nil {
			return err
		}
		p.inventory, p.inventoryText = stored, text
	}
	p.next = maps.Clone(p.inventory)
	return step(ctx)
}

// look takes the poller's latest revision. It reports false while there is nothing to act on.
func (p *pass) look(ctx context.Context) (bool, error) {
	in, err := p.inputOf(ctx)
	if err != nil {
		return false, err
	}
	seen := p.pollers.follow(p.src, in)
	request := p.src.Annotations[fleet.AnnotationSyncRequested]
	if request != p.src.Status.ObservedSyncRequest && p.syncRequest.see(request) {
		p.pollers.wakeAll(p.src.Spec.Git.URL, p.syncRequest.at)
		p.memos = nil // ends every back-off
	}
	if p.src.Spec.Suspend {
		return true, nil
	}
	if p.rev = seen.rev; p.rev == nil {
		p.undecided = true
		return false, p.keepFinalizer(ctx)
	}
	p.answersSync = !seen.at.Before(p.syncRequest.at)
	return true, nil
}

// sync makes the hub hold what the revision does.
func (p *pass) sync(ctx context.Context) error {
	if p.rev.failure != nil {
		p.fail(p.rev.failure)
		return nil
	}
	if p.limits != nil && p.environments.Named(p.limits.environment) == nil {
		p.fail(failf(fleet.ReasonOutsideEnvironment, "Environment %s does not exist", p.limits.environment))
		return nil
	}
	entries, refusal, err := p.observe(ctx)
	if err != nil || refusal != nil {
		p.fail(refusal)
		return err
	}
	defer p.count(entries)
	leavers, err := p.findLeavers(ctx, deletion.LeftFolder)
	if err != nil {
		return err
	}
	p.compared = true
	if err := p.keepSpokes(ctx, entries, leavers); err != nil {
		return err
	}
	if p.awaitsConfirmation(entries, leavers) {
		return nil
	}
	if p.rev.missing && !p.confirmed() {
		p.fail(failf(fleet.ReasonFolderMissing, "commit %.7s has no folder %s", p.rev.commit, p.src.Spec.Path))
	}

	// A resource is in the inventory before it is on the hub, so that no crash can lose it.
	for _, e := range entries {
		if _, listed := p.next[e.id]; !listed && e.heldBy == "" {
			p.next[e.id] = ""
		}
	}
	if err := p.record(ctx); err != nil {
		return err
	}
	// Until everything has been applied, what looks unwanted may be the only working copy.
	if p.applyChange(ctx, entries, leavers) {
		err = p.prune(ctx, leavers)
	}
	return errors.Join(err, p.record(ctx))
}

func (p *pass) keepFinalizer(ctx context.Context) error {
	switch wanted, has := p.src.Spec.DeletionPolicy == fleet.SourceDelete, controllerutil.ContainsFinalizer(p.src, finalizer); {
	case has && !wanted:
		return client.IgnoreNotFound(p.patch(ctx, func() { controllerutil.RemoveFinalizer(p.src, finalizer) }))
	case wanted && !has && p.src.DeletionTimestamp == nil:
		return p.patch(ctx, func() { controllerutil.AddFinalizer(p.src, finalizer) })
	}
	return nil
}

// record stores the inventory if it has changed, and drops a confirmation of another revision.
func (p *pass) record(ctx context.Context) error {
	text := p.inventoryText
	if !maps.Equal(p.next, p.inventory) {
		var err error
		if text, err = p.next.encode(); err != nil {
			return err
		}
	}
	_, hasConfirmation := p.src.Annotations[fleet.AnnotationConfirmed]
	if spent := hasConfirmation && !p.confirmed(); spent || text != p.inventoryText {
		err := p.patch(ctx, func() {
			metav1.SetMetaDataAnnotation(&p.src.ObjectMeta, annotationInventory, text)
			if spent {
				delete(p.src.Annotations, fleet.AnnotationConfirmed)
			}
		})
		if err != nil {
			return fmt.Errorf("record the inventory: %w", err)
		}
	}
	p.inventory, p.inventoryText = maps.Clone(p.next), text
	return nil
}

// patch changes the Source's metadata, unless someone else has changed the Source.
func (p *pass) patch(ctx context.Context, change func()) error {
	before := p.src.DeepCopy()
	change()
	if err := p.Client.Patch(ctx, p.src, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		return err
	}
	p.wroteOver(before.ResourceVersion)
	return nil
}

func (p *pass) wroteOver(version string) {
	if version != p.src.ResourceVersion {
		p.replaced = append(p.replaced, version)
	}
}

// recheck asks for another pass within d.
func (p *pass) recheck(d time.Duration) {
	if d = max(d, time.Millisecond); p.recheckIn == 0 || d < p.recheckIn {
		p.recheckIn = d
	}
}
