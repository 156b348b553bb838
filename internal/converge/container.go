package converge

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/contents"
	"github.com/axle-hub/axle/internal/converge/deletion"
	"github.com/axle-hub/axle/internal/converge/mark"
)

// This file is about what a deletion would take along: data, and the resources in a Namespace or of a CRD.

// checkContents adds to the facts whether deleting the resource would lose data. It returns a problem
// while the deletion has to wait for a resource in it.
func (r *remover) checkContents(ctx context.Context, live *unstructured.Unstructured, f *deletion.Facts) (_ *Problem, err error) {
	client, progress := r.observer.client, r.progress
	if !f.Cause.Asked() {
		leaving := func(u *unstructured.Unstructured) bool { return isUnwanted(u, r.peers) }
		if progress.data, err = contents.Data(ctx, client, live, r.retired.HoldsData, leaving); err != nil {
			return nil, failed("look into", r.ref, err)
		}
		if f.HoldsData = progress.data != ""; f.HoldsData {
			return nil, nil
		}
	}
	held, retained, err := findContained(ctx, client, r.ref, live)
	switch {
	case err != nil:
		return nil, err
	case retained != nil && !r.retired.Retained:
		// Whoever deleted the container by name did not name the retained resource's data.
		progress.data, f.HoldsData, f.Cause = "it contains "+retained.String()+", which is retained", true, deletion.LeftRender
		return nil, nil
	}
	if progress.contained = cmp.Or(held, retained); progress.contained == nil {
		return nil, nil
	}
	if problem, err := r.waitForContained(ctx); problem != nil || err != nil {
		return problem, err
	}
	return nil, errChanged
}

// waitForContained returns a problem for as long as removal.contained holds up the deletion.
func (r *remover) waitForContained(ctx context.Context) (*Problem, error) {
	ref := *r.progress.contained
	contained, watched, err := r.observer.getAndWatch(ctx, ref)
	if err != nil {
		return nil, err
	}
	// A retained resource makes its container retained too, unless a person has asked for that to go.
	if contained == nil || len(mark.Holders(contained)) == 0 || isRetained(contained) && !r.retired.Retained {
		r.progress.contained = nil
		return nil, nil
	}
	if !watched {
		r.schedule.requeueAfter(unwatchedRetry)
	}
	whose := "of " + listHolders(mark.Holders(contained))
	if isRetained(contained) {
		whose = "which is retained"
	}
	return &Problem{RemovalWaiting, fmt.Sprintf("%s is not deleted while %s, %s, lives in it", r.ref, ref, whose)}, nil
}

// findContained returns a resource with a holder or, failing that, a retained one, that deleting a
// Namespace or a CRD would take along. It asks the cluster, since an engine that has just started has not
// been told of every holder yet.
func findContained(ctx context.Context, client *cluster.Client, ref cluster.Ref, container *unstructured.Unstructured) (held, retained *cluster.Ref, err error) {
	anyRetained := false
	held, err = contents.Find(ctx, client, container, mark.Selector, func(u *unstructured.Unstructured) bool {
		anyRetained = anyRetained || isRetained(u)
		return len(mark.Holders(u)) > 0 && !isRetained(u)
	})
	if held == nil && err == nil && anyRetained {
		retained, err = contents.Find(ctx, client, container, mark.Selector, isRetained)
	}
	return held, retained, failed("look into", ref, err)
}

func isRetained(live *unstructured.Unstructured) bool {
	return mark.HolderInState(live, mark.Retained) != "" && len(mark.OtherHolders(live, "")) == 0 && live.GetDeletionTimestamp() == nil
}

// isUnwanted reports whether a resource has holders, and each is known to ask for it no more.
func isUnwanted(live *unstructured.Unstructured, others peers) bool {
	holders := mark.OtherHolders(live, "")
	return len(holders) > 0 && !slices.ContainsFunc(holders, func(holder string) bool {
		d, known := others(holder)
		s, err := parseSpec(d)
		return !known || err != nil || s.target.is(live.GroupVersionKind().GroupKind()) &&
			s.target.Name == live.GetName() && (s.target.Namespace == "" || s.target.Namespace == live.GetNamespace())
	})
}
