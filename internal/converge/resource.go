package converge

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/mark"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// watchLag is how long a read-only engine gives its watch to show what the hub has just created.
const watchLag = 500 * time.Millisecond

// observation is the manifest's resource as it was last seen. Decisions take it as a value.
type observation struct {
	// ref is zero until the kind has been looked up.
	ref cluster.Ref
	// live is nil if the resource is absent. If presumedAbsent, the server has not been asked.
	live           *unstructured.Unstructured
	presumedAbsent bool
	// writeOnly is true if the credentials may write the resource, and not read it.
	writeOnly bool
	// unwatched is why changes to the resource would go unseen.
	unwatched error
}

// content is the resource's fields, or nil.
func (o observation) content() map[string]any {
	if o.live == nil {
		return nil
	}
	return o.live.Object
}

// resource keeps the observation of the manifest's resource up to date during a reconcile. Every state
// that is read or written goes through set, so that the history and the secrets miss none.
type resource struct {
	observation
	spec     *spec
	observer *observer
	history  *history
	// secrets has the secret values of the manifest and of each state seen, to keep them out of messages.
	secrets *redact.Secrets
}

func newResource(s *spec, o *observer, h *history) *resource {
	secrets := redact.New(s.secret)
	secrets.Learn(s.manifest)
	return &resource{spec: s, observer: o, history: h, secrets: secrets}
}

// find makes the first observation, with no request if it can.
func (r *resource) find(ctx context.Context, sched *schedule, lagSince *time.Time) error {
	s, o := r.spec, r.observer
	kind, err := o.client.Kind(ctx, s.target.gvk())
	if err != nil {
		return failed("look up the kind of", s.target, err)
	}
	r.ref = kind.Ref(s.target.Namespace, s.target.Name)
	if o.delegated() {
		if r.presumedAbsent = r.mayPresumeAbsent() && o.index.add(ctx, o.client, r.ref); r.presumedAbsent {
			return nil
		}
		return r.fetch(ctx)
	}

	feed := r.watch()
	if err := feed.Err(); errors.Is(err, cluster.ErrPending) {
		return err
	} else if err != nil {
		return r.findUnwatched(ctx, err)
	}
	if live := feed.Get(r.ref.Key()); live != nil || !s.writes() {
		r.set(live)
		return nil
	}

	// The resource is absent, or only lacks the label that the watch selects by.
	last := feed.Gone(r.ref.Key())
	if last != nil {
		r.history.recordJob(s, last, true)
	}
	if named := o.feeds.Serving(s.Name, byName(r.ref)); named != nil {
		r.set(named.Get(r.ref.Key()))
		return nil
	}
	if r.presumedAbsent = r.mayPresumeAbsent(); r.presumedAbsent {
		return nil
	}
	if o.readOnly && last == nil && !r.history.requested && sched.waitForCache(lagSince, watchLag) {
		return cluster.ErrPending
	}
	return r.fetch(ctx)
}

// mayPresumeAbsent reports whether to create the resource without asking if it exists. The server refuses
// if it does, so all that can be lost is a request.
func (r *resource) mayPresumeAbsent() bool {
	s, h := r.spec, r.history
	return !r.observer.readOnly && s.Create && s.Update && !s.Inherited && !h.requested && !h.wasDelivered(s) && h.jobOutcome(s) == ""
}

// watch returns the feed that shows the resource. One that is only observed never gets the label.
func (r *resource) watch() *cluster.Feed {
	if !r.spec.writes() {
		return r.observer.watch(byName(r.ref), nil)
	}
	feed := r.observer.watch(byLabel(r.ref, ""), nil)
	if apierrors.IsForbidden(feed.Err()) && r.ref.Namespace != "" {
		// The credentials may be good for some namespaces only.
		return r.observer.watch(byLabel(r.ref, r.ref.Namespace), nil)
	}
	return feed
}

// findUnwatched goes on without a watch, which a cluster may refuse while it still takes applies.
func (r *resource) findUnwatched(ctx context.Context, cause error) error {
	s, h := r.spec, r.history
	r.unwatched = watchError{failed("watch", r.ref, cause)}
	if !cluster.Answered(cause) || apierrors.IsNotFound(cause) || r.observer.readOnly {
		return r.unwatched
	}
	err := r.fetch(ctx)
	if apierrors.IsForbidden(err) && s.Create && s.Update && h.jobOutcome(s) == "" && (!h.wasDelivered(s) || h.rotated) {
		r.presumedAbsent, r.writeOnly = true, true
		return nil
	}
	return err
}

// watchIfUnlabelled watches the resource by name if the watch by label would not show it: it lacks the
// label, or someone else has to create it.
func (r *resource) watchIfUnlabelled() {
	s := r.spec
	unlabelled := r.live != nil && !mark.Labelled(r.live)
	othersToCreate := r.live == nil && (!s.Create || s.ReportOnly && r.history.wasDelivered(s))
	if !r.observer.delegated() && r.unwatched == nil && s.writes() && (unlabelled || othersToCreate) {
		r.observer.watch(byName(r.ref), nil)
	}
}

// fetch asks the server for the resource.
func (r *resource) fetch(ctx context.Context) error {
	live, err := r.observer.get(ctx, r.ref)
	if err != nil {
		return err
	}
	r.history.requested = true
	r.setFromResponse(live)
	return nil
}

// setFromResponse is set for a state that the watches may not have shown yet.
func (r *resource) setFromResponse(live *unstructured.Unstructured) {
	if live != nil {
		r.observer.feeds.Note(r.spec.Name, r.ref, live, mark.Labelled(live))
	}
	r.set(live)
}

// set takes the newest state of the resource, which is nil for its absence.
func (r *resource) set(live *unstructured.Unstructured) {
	h := r.history
	r.live, r.presumedAbsent = live, false
	h.record(r.spec, live)
	if live == nil {
		return
	}
	r.secrets.Learn(live.Object)
	if r.observer.delegated() && canDeleteWithoutReading(r.spec, live, h.madeUID) {
		h.deletable = &versionedRef{r.ref, h.uid, h.version}
	}
}
