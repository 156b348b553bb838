package converge

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/mark"
)

// deletionLag is how long a watch has to show a deletion before the server is asked.
const deletionLag = 2 * time.Second

// removal is the progress of one Retired.
type removal struct {
	done bool
	// data is what a retained resource holds.
	data string
	// deletedUID is that of the resource that the server has agreed to delete, at deletedAt.
	deletedUID types.UID
	deletedAt  time.Time
	// contained is the resource that was last found in a Namespace or of a CRD, and holds up its deletion.
	contained *cluster.Ref
	retry     writeRetry
}

// remover removes one Retired. Its methods return neither a problem nor an error once that is done.
type remover struct {
	spec    *spec
	retired Retired
	// current is the manifest's own resource, which is never removed. It is zero without a manifest.
	current  observation
	peers    peers
	observer *observer
	schedule *schedule
	history  *history
	progress *removal

	// ref is the retired resource, in a version that is served.
	ref cluster.Ref
}

func (r *remover) remove(ctx context.Context) (*Problem, error) {
	o, progress := r.observer, r.progress
	kind, err := o.client.AnyVersion(ctx, r.retired.gvk())
	if errors.Is(err, cluster.ErrNoKind) {
		return nil, nil
	} else if err != nil {
		return nil, failed("look up the kind of", r.retired.Target, err)
	}
	if r.ref = kind.Ref(r.retired.Namespace, r.retired.Name); r.ref.Same(r.current.ref) {
		*progress = removal{}
		return nil, nil
	}
	if progress.done {
		return nil, nil
	}
	if progress.retry.waiting(o, r.schedule, "") {
		return progress.retry.problem()
	}
	problem, err := r.attempt(ctx)
	if refused, ok := errors.AsType[refusal](err); ok {
		return progress.retry.fail(o, r.schedule, refused, "")
	}
	if progress.done = problem == nil && err == nil; progress.done && progress.data == "" && o.delegated() {
		o.index.remove(r.ref)
	}
	return problem, err
}

// attempt reads the resource and acts on it, again for as long as it changes in between.
func (r *remover) attempt(ctx context.Context) (*Problem, error) {
	if r.progress.contained != nil {
		if problem, err := r.waitForContained(ctx); problem != nil || err != nil {
			return problem, err
		}
	}
	for attempt := 1; attempt <= maxAttempts; attempt++ {
		live, err := r.find(ctx, attempt == 1)
		if err != nil || live == nil {
			return nil, err
		}
		// The name may now be that of a new resource, of the manifest's own, or of its successor on this very cluster.
		uid, deleted := live.GetUID(), r.progress.deletedUID
		if deleted != "" && uid != deleted || r.current.live != nil && uid == r.current.live.GetUID() || uid == r.retired.Successor {
			return nil, nil
		}
		if problem, err := r.act(ctx, live, attempt); !errors.Is(err, errChanged) {
			return problem, err
		}
	}
	return nil, refusal{reason: RemovalRefused, message: failed("remove", r.ref, errChanged).Error(), limit: time.Second, transient: true}
}

// find returns the retired resource, or nil. If cached, the history or a watch that is still open may answer.
func (r *remover) find(ctx context.Context, cached bool) (*unstructured.Unstructured, error) {
	o, deleted := r.observer, r.progress.deletedUID
	if cached && deleted == "" {
		if live := r.fromHistory(); live != nil {
			return live, nil
		}
	}
	for _, in := range []cluster.Interest{byName(r.ref), byLabel(r.ref, ""), byLabel(r.ref, r.ref.Namespace)} {
		feed := o.feeds.Serving(r.spec.Name, in)
		if feed == nil || !cached && deleted == "" {
			continue
		}
		live, last := feed.Get(r.ref.Key()), feed.Gone(r.ref.Key())
		switch {
		case live == nil && last != nil && last.GetUID() == deleted:
			return nil, nil
		case live == nil:
		case deleted == "" || live.GetDeletionTimestamp() != nil:
			return live, nil
		case time.Since(r.progress.deletedAt) < deletionLag:
			r.schedule.requeueAt(r.progress.deletedAt.Add(deletionLag))
			return nil, cluster.ErrPending
		}
	}
	live, err := o.client.Get(ctx, r.ref)
	if apierrors.IsForbidden(err) {
		return nil, classifyWriteError(r.spec, RemovalRefused, "read", r.ref, err)
	}
	if live == nil && err == nil && deleted == "" {
		return nil, r.confirmKind(ctx)
	}
	return live, failed("read", r.ref, err)
}

// fromHistory returns, once, a stand-in for the retired resource, which spares an engine without watches
// the read before a deletion. The server refuses that deletion if the resource has changed since.
func (r *remover) fromHistory() *unstructured.Unstructured {
	seen, holder := r.history.deletable, r.spec.Name
	if seen == nil || !r.observer.delegated() || r.retired.Removal != Delete || r.retired.Wanted || !seen.ref.Same(r.ref) {
		return nil
	}
	r.history.deletable = nil
	live := &unstructured.Unstructured{}
	live.SetAnnotations(map[string]string{mark.Key(holder): mark.Mark{Holder: holder, Digest: noDelivery}.String()})
	live.SetGroupVersionKind(r.retired.gvk())
	live.SetName(r.ref.Name)
	live.SetUID(seen.uid)
	live.SetResourceVersion(seen.version)
	return live
}

// confirmKind makes sure that "not found" was about the resource, and not about a version that its
// CRD has stopped serving.
func (r *remover) confirmKind(ctx context.Context) error {
	if r.ref.Kind.Group == "" {
		return nil
	}
	r.observer.client.Invalidate(r.ref.Kind.GroupVersion())
	kind, err := r.observer.client.AnyVersion(ctx, r.retired.gvk())
	switch {
	case errors.Is(err, cluster.ErrNoKind):
		return nil
	case err == nil && kind != r.ref.Kind:
		r.schedule.requeueAfter(0)
		return cluster.ErrPending
	}
	return failed("look up the kind of", r.retired.Target, err)
}

// act makes the one write that the resource's fate calls for.
func (r *remover) act(ctx context.Context, live *unstructured.Unstructured, attempt int) (*Problem, error) {
	progress, terminating := r.progress, live.GetDeletionTimestamp() != nil
	if progress.data = ""; progress.deletedUID != "" {
		if terminating {
			return r.waitForDeletion(live), nil
		}
		progress.deletedUID = "" // The deleted resource is back, so the cluster has been restored.
		return nil, errChanged
	}
	plan, ok := planRemoval(r.spec, r.retired, live, r.history.madeUID)
	if !ok {
		return nil, nil
	}
	if plan.action() == deleteResource {
		if terminating {
			progress.deletedUID = live.GetUID()
			return r.waitForDeletion(live), nil
		}
		// Looking for data may take many requests, so it is left until nothing else keeps the resource.
		if problem, err := r.checkContents(ctx, live, &plan.facts); problem != nil || err != nil {
			return problem, err
		}
	}
	switch plan.action() {
	case deleteResource:
		return nil, r.delete(ctx, live, attempt)
	case markRetained:
		return nil, r.setState(ctx, live, plan.holder, mark.Retained)
	case markHandedOver:
		return nil, r.setState(ctx, live, plan.holder, mark.HandedOver)
	case releaseResource:
		return nil, r.patch(ctx, "release", plan.holder, releasePatch(live, plan.holder))
	case withdrawFields:
		return nil, r.withdraw(ctx, live, plan.holder)
	default:
		return nil, nil
	}
}

func (r *remover) delete(ctx context.Context, live *unstructured.Unstructured, attempt int) error {
	// The version shows that the resource has gained no other holder. A status that changes all the time
	// could keep it from ever matching, so the last attempts trust the read made a moment ago.
	version := live.GetResourceVersion()
	if attempt > maxAttempts/2 {
		version = ""
	}
	gone, err := r.observer.client.Delete(ctx, r.ref, live.GetUID(), version, r.retired.Propagation)
	if err != nil {
		return r.classify("delete", err)
	}
	// An engine with watches waits for them to show the deletion, so that no later reconcile sees the resource again.
	if gone && r.observer.delegated() {
		return nil
	}
	r.progress.deletedUID, r.progress.deletedAt = live.GetUID(), time.Now()
	return errChanged
}

func (r *remover) setState(ctx context.Context, live *unstructured.Unstructured, holder string, state mark.State) error {
	adopted := !wasMade(live, r.spec.Name, r.history.madeUID) && !r.retired.Own
	return r.patch(ctx, "mark", holder, statePatch(r.spec, live, holder, state, adopted))
}

// withdraw takes off a shared resource the fields that only the holder owns, and then releases it.
func (r *remover) withdraw(ctx context.Context, live *unstructured.Unstructured, holder string) error {
	if !manages(live, mark.Manager(holder)) {
		return nil
	}
	after, err := r.observer.client.Apply(ctx, r.ref, emptyBody(live), mark.Manager(holder), false)
	switch {
	case apierrors.IsInvalid(err) && !cluster.Outdated(err):
		after = live // The resource is not valid without these fields, so their values stay.
	case err != nil:
		return r.classify("withdraw from", err)
	}
	return r.patch(ctx, "release", holder, releasePatch(after, holder))
}

// patch sends a merge patch as the holder, unless it is nil.
func (r *remover) patch(ctx context.Context, action, holder string, patch map[string]any) error {
	if patch == nil {
		return nil
	}
	if _, err := r.observer.client.Merge(ctx, r.ref, patch, mark.Manager(holder)); err != nil {
		return r.classify(action, err)
	}
	return nil
}

// classify turns the failure of a write into errChanged or a refusal.
func (r *remover) classify(action string, err error) error {
	if cluster.Outdated(err) || apierrors.IsNotFound(err) {
		return errChanged
	}
	return classifyWriteError(r.spec, RemovalRefused, action, r.ref, err)
}

// waitForDeletion arranges for a reconcile when a terminating resource has gone.
func (r *remover) waitForDeletion(live *unstructured.Unstructured) *Problem {
	if feed := r.observer.watch(byName(r.ref), nil); feed.Err() != nil {
		r.schedule.requeueAfter(unwatchedRetry)
	} else if seen := feed.Get(r.ref.Key()); seen == nil || seen.GetUID() != live.GetUID() {
		// A watch that was open for another holder may have shown the deletion before this one subscribed.
		r.schedule.requeueAfter(deletionLag)
	}
	message := r.ref.String() + " is being deleted"
	if finalizers := live.GetFinalizers(); len(finalizers) > 0 {
		message += ", and waits for its finalizers: " + listSome(finalizers)
	}
	// Kubernetes finishes with a Namespace only once every aggregated API answers.
	for _, c := range field.List(live.Object, "status", "conditions") {
		if field.Text(c, "type") == "NamespaceDeletionDiscoveryFailure" && field.Text(c, "status") == "True" {
			message += ": " + field.Text(c, "message")
		}
	}
	return &Problem{RemovalWaiting, message}
}
