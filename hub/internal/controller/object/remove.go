package object

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/orphan"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// remove returns nil once a deleted Object has let go of everything. Its own finalizer goes last.
func (t *turn) remove(ctx context.Context) error {
	if !slices.Contains(t.item.Finalizers, keys.FinalizerObject) {
		t.withdraw(t.item.Name)
		return nil
	}
	if err := t.letGo(ctx); err != nil {
		return err
	}
	t.dismiss()
	return nil
}

// letGo gives up all that a deleted Object holds, on its spokes and on the hub.
func (t *turn) letGo(ctx context.Context) error {
	s, err := stateOf(&t.object)
	if err != nil {
		return err
	}
	cause, err := t.cause(ctx)
	if err != nil {
		return err
	}
	if !cause.Orphans() {
		if holders := holdsOn(t.item); len(holders) > 0 {
			return waitf("waiting for the Objects that refer to it to be deleted: %s", strings.Join(holders, ", "))
		}
		if err := t.usages.Check(ctx, idOf(t.item.Name), objectv1.ObjectKind.GroupKind(), t.item); err != nil {
			return err
		}
	}
	ps, err := t.allTargets(ctx, s.targets, cause)
	if err != nil {
		return err
	}
	if _, err := t.clear(ctx, ps); err != nil {
		return err
	}
	links, _ := linksOf(t.object.Spec.References) // provider-kubernetes holds these, with no record.
	for _, l := range links {
		s.holds = append(s.holds, lineage.Reference{APIVersion: l.ref.GroupVersion().String(), Kind: l.ref.Kind, Namespace: l.ref.Namespace, Name: l.ref.Name})
	}
	return cmp.Or(t.release(ctx, t.item, s.holds), t.unpublish(ctx))
}

// cause says why the Object is being deleted. It is found out once, while what tells is still there.
func (t *turn) cause(ctx context.Context) (_ deletion.Cause, err error) {
	if m := t.memory; m.causeOf != t.item.UID {
		m.cause, err = t.h.Causes.Of(ctx, objectv1.ObjectKind, t.item, removal.DataOf(t.item.Unstructured()).Possible())
		if err != nil {
			return "", err
		}
		m.causeOf = t.item.UID
	}
	if orphan.Asked(t.item) { // A second deletion can add that.
		return deletion.Orphaned, nil
	}
	return t.memory.cause, nil
}

// allTargets lets go of a deleted Object's resources. Only the last is the one that its deletion names.
func (t *turn) allTargets(ctx context.Context, records target.Records, cause deletion.Cause) (partings, error) {
	if len(records) == 0 {
		return nil, nil
	}
	earlier, last := records[:len(records)-1], records[len(records)-1]
	// The policy counts as it is now, so that setting Orphan on a stuck deletion works, and so does lifting it.
	last.Keep, last.Overrides = last.Keep && !t.policy.Delete, target.OverridesOf(t.item)
	// A policy that deletes what it cannot create is meant for what others made.
	last.Own = last.Own || !t.policy.Create
	ps, err := t.part(ctx, target.Records{last}, cause, false)
	if err != nil {
		return nil, err
	}
	ps[0].retired.Observed = last.Own && !t.policy.Update
	if !cause.Orphans() {
		cause = deletion.TargetChanged
	}
	others, err := t.part(ctx, earlier, cause, false)
	return append(others, ps...), err
}

// clear asks spokes for nothing but the removal of resources. It returns the records of those that have
// gone, and why the others remain.
func (t *turn) clear(ctx context.Context, ps partings) (gone target.Records, why error) {
	for _, spoke := range spokesOf(ps.records()) {
		if err := t.clearSpoke(ctx, spoke, ps.on(spoke)); err != nil {
			why = cmp.Or(why, err)
		} else {
			gone = append(gone, ps.on(spoke).records()...)
		}
	}
	return gone, why
}

func (t *turn) clearSpoke(ctx context.Context, spoke string, ps partings) error {
	d, err := t.request(ctx)
	if err == nil {
		d.Replaces, err = t.vanished(ctx)
	}
	if err != nil {
		return err
	}
	d.Retired = ps.retired()
	d.Revision = t.revision(d)
	view, what := t.ask(spoke, d), d.Retired[0].Target
	deletes := slices.ContainsFunc(d.Retired, func(r converge.Retired) bool { return r.Removal != converge.Release })
	switch r := view.Report; {
	case r != nil && r.Removed:
		return t.recordRetained(ctx, ps, r)
	case view.Lost && !deletes:
		return nil
	case r != nil && r.Problem != nil && view.Obstacle == "":
		return &stall{string(r.Problem.Reason), "spoke " + spoke + ": " + r.Problem.Message}
	case view.Obstacle == "":
		return &stall{string(converge.RemovalWaiting), "spoke " + spoke + ": removing " + what.String()}
	}
	// A ProviderConfig in use cannot be deleted, so one that is missing was misspelt or given up.
	err = t.h.Client.Get(ctx, types.NamespacedName{Name: spoke}, &spokev1.ProviderConfig{})
	switch {
	case apierrors.IsNotFound(err) && t.object.Status.AtProvider == nil:
		return nil
	case apierrors.IsNotFound(err) && view.Lost:
		t.h.Events.Eventf(&t.item.PartialObjectMetadata, nil, corev1.EventTypeWarning, "Orphaned", "Remove",
			"There is no ProviderConfig %s, so %s is left as it is", spoke, what)
		return nil
	}
	return &stall{string(converge.RemovalWaiting), "cannot remove " + what.String() + ": " + view.Obstacle}
}

func spokesOf(records target.Records) (spokes []string) {
	for _, r := range records {
		if !slices.Contains(spokes, r.Spoke) {
			spokes = append(spokes, r.Spoke)
		}
	}
	return spokes
}
