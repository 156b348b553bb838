package converge

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/internal/converge/cluster"
)

// deletionLag is how long a watch has to show a deletion before the server is asked.
const deletionLag = 2 * time.Second

// retire removes what the Object has left behind, and reports whether all of it is gone.
func (p *pass) retire() (removed bool, problem *Problem, err error) {
	m := p.memory
	maps.DeleteFunc(m.removals, func(r Retired, _ *removal) bool { return !slices.Contains(p.plan.Retired, r) })
	removed = true
	for _, r := range p.plan.Retired {
		if m.removals == nil {
			m.removals = map[Retired]*removal{}
		}
		progress := cmp.Or(m.removals[r], &removal{})
		m.removals[r] = progress
		rm := remover{pass: p, retired: r, removal: progress, holder: p.plan.Name}
		waiting, failure := rm.remove()
		removed = removed && waiting == nil && failure == nil
		problem, err = cmp.Or(problem, waiting), cmp.Or(err, failure)
	}
	return removed, problem, err
}

// retained lists the retired resources that stay because of their data.
func (p *pass) retained() (kept []Retained) {
	for _, r := range p.plan.Retired {
		if progress := p.memory.removals[r]; progress.done && progress.data != "" {
			kept = append(kept, Retained{r.Target, progress.data})
		}
	}
	return kept
}

// remover removes one Retired. Its methods return nothing when that is done.
type remover struct {
	*pass
	*removal
	retired Retired
	old     cluster.Ref
	// holder is the Object whose hold is given up: the plan's, or one that it acts for.
	holder string
}

func (r *remover) remove() (*Problem, error) {
	kind, err := r.engine.client.AnyVersion(r.ctx, r.retired.gvk())
	if errors.Is(err, cluster.ErrNoKind) {
		return nil, nil
	} else if err != nil {
		return nil, failed("look up the kind of", r.retired.Target, err)
	}
	if r.old = kind.Ref(r.retired.Namespace, r.retired.Name); r.plan.manifest != nil && r.old.Same(r.ref) {
		*r.removal = removal{}
		return nil, nil
	}
	if r.done {
		return nil, nil
	}
	if r.holdsBack(&r.stall, "") {
		return r.stall.report()
	}
	problem, err := r.try()
	if refused, ok := errors.AsType[refusal](err); ok {
		r.stall.refusal = refused
		r.stallOn(&r.stall, "")
		return r.stall.report()
	}
	if r.done = problem == nil && err == nil; r.done && r.data == "" && r.delegated() {
		r.census.drop(r.old)
	}
	return problem, err
}

func (r *remover) try() (*Problem, error) {
	if r.occupied != nil {
		if problem, err := r.awaitOccupant(); problem != nil || err != nil {
			return problem, err
		}
	}
	for attempt := 1; attempt <= maxAttempts; attempt++ {
		old, err := r.find(attempt == 1)
		switch {
		case err != nil:
			return nil, err
		case old == nil, r.deleted != "" && old.GetUID() != r.deleted, r.live != nil && old.GetUID() == r.live.GetUID(),
			old.GetUID() == r.retired.Successor:
			return nil, nil
		}
		problem, err := r.step(old, attempt)
		if !errors.Is(err, errMoved) {
			return problem, err
		}
	}
	return nil, refusal{reason: RemovalRefused, message: failed("remove", r.old, errMoved).Error(), limit: time.Second, passing: true}
}

// find returns the retired resource. If cached, the memory or a watch that is still open may answer.
func (r *remover) find(cached bool) (*unstructured.Unstructured, error) {
	if cached && r.deleted == "" {
		if old := r.recall(); old != nil {
			return old, nil
		}
	}
	for _, in := range []cluster.Interest{byName(r.old), byLabel(r.old, ""), byLabel(r.old, r.old.Namespace)} {
		feed := r.engine.feeds.Serving(r.plan.Name, in)
		if feed == nil || !cached && r.deleted == "" {
			continue
		}
		old, last := feed.Get(r.old.Key()), feed.Gone(r.old.Key())
		switch {
		case old == nil && last != nil && last.GetUID() == r.deleted:
			return nil, nil
		case old == nil:
		case r.deleted == "" || old.GetDeletionTimestamp() != nil:
			return old, nil
		case time.Since(r.deletedAt) < deletionLag:
			r.at(r.deletedAt.Add(deletionLag))
			return nil, cluster.ErrPending
		}
	}
	old, err := r.engine.client.Get(r.ctx, r.old)
	if apierrors.IsForbidden(err) {
		return nil, r.refuse(RemovalRefused, "read", r.old, err)
	}
	if old == nil && err == nil && r.deleted == "" {
		return nil, r.confirmKind()
	}
	return old, failed("read", r.old, err)
}

// confirmKind makes sure that "not found" was about the resource, and not about a version that its
// CRD has stopped serving.
func (r *remover) confirmKind() error {
	if r.old.Kind.Group == "" {
		return nil
	}
	r.engine.client.Doubt(r.old.Kind.GroupVersion())
	kind, err := r.engine.client.AnyVersion(r.ctx, r.retired.gvk())
	switch {
	case errors.Is(err, cluster.ErrNoKind):
		return nil
	case err == nil && kind != r.old.Kind:
		r.at(time.Now())
		return cluster.ErrPending
	}
	return failed("look up the kind of", r.retired.Target, err)
}

// delete deletes a resource whose fate that is.
func (r *remover) delete(old *unstructured.Unstructured, attempt int) (*Problem, error) {
	// The version shows that no other Object has come to hold it. A status that churns could keep
	// that from ever matching, so the last attempts trust a read made a moment ago.
	version := old.GetResourceVersion()
	if attempt > maxAttempts/2 {
		version = ""
	}
	gone, err := r.engine.client.Delete(r.ctx, r.old, old.GetUID(), version)
	if err != nil {
		return nil, r.refused("delete", err)
	}
	// An engine with watches waits for them to show it, so that no later pass sees the resource again.
	if gone && r.delegated() {
		return nil, nil
	}
	r.deleted, r.deletedAt = old.GetUID(), time.Now()
	return nil, errMoved
}

func (r *remover) refused(action string, err error) error {
	if outdated(err) || apierrors.IsNotFound(err) {
		return errMoved
	}
	return r.refuse(RemovalRefused, action, r.old, err)
}

func (r *remover) awaitDeletion(old *unstructured.Unstructured) (*Problem, error) {
	if feed := r.watch(byName(r.old), nil); feed.Err() != nil {
		r.at(time.Now().Add(blindRetry))
	} else if seen := feed.Get(r.old.Key()); seen == nil || seen.GetUID() != old.GetUID() {
		// A watch that was open for another Object may have shown its end before this one joined.
		r.at(time.Now().Add(deletionLag))
	}
	message := r.old.String() + " is being deleted"
	if finalizers := old.GetFinalizers(); len(finalizers) > 0 {
		message += fmt.Sprintf(", and waits for its finalizers: %s", some(finalizers))
	}
	return &Problem{RemovalWaiting, message}, nil
}
