package object

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/lineage"
	"github.com/axle-hub/axle/hub/internal/target"
	"github.com/axle-hub/axle/internal/converge"
)

// remove returns nil once a deleted Object has let go of everything. Its own finalizer goes last.
func (t *turn) remove(ctx context.Context) error {
	if !slices.Contains(t.item.Finalizers, keys.FinalizerObject) {
		t.withdraw(t.item.Name)
		return nil
	}
	s, err := stateOf(&t.object)
	if err != nil {
		return err
	}
	collected, err := t.collected(ctx)
	if err != nil {
		return err
	}
	if !collected {
		if holders := holdsOn(t.item); len(holders) > 0 {
			return waitf("waiting for the Objects that refer to it to be deleted: %s", strings.Join(holders, ", "))
		}
		if err := t.usages.Check(ctx, idOf(t.item.Name), objectv1.ObjectKind.GroupKind(), t.item); err != nil {
			return err
		}
	}
	// The policy counts as it is now, so that setting Orphan on a stuck deletion works, and so does lifting it.
	if n := len(s.targets); n > 0 {
		s.targets[n-1].Keep = s.targets[n-1].Keep && !t.policy.Delete
	}
	if _, err := t.clear(ctx, s.targets, t.policy.Delete && !collected, ""); err != nil {
		return err
	}
	links, _ := linksOf(t.object.Spec.References) // provider-kubernetes holds these, with no record.
	for _, l := range links {
		s.holds = append(s.holds, lineage.Reference{APIVersion: l.ref.GroupVersion().String(), Kind: l.ref.Kind, Namespace: l.ref.Namespace, Name: l.ref.Name})
	}
	if err := cmp.Or(t.release(ctx, t.item, s.holds), t.unpublish(ctx)); err != nil {
		return err
	}
	t.dismiss()
	return nil
}

// collected reports whether a composed Object was deleted only because its owner's UID is stale, as
// after a restore. Its composite makes it again, so its resource stays.
func (t *turn) collected(ctx context.Context) (bool, error) {
	ref, owned := lineage.Controller(t.item)
	if !owned || !lineage.Composed(t.item) {
		return false, nil
	}
	uid := metav1.GetControllerOfNoCopy(t.item).UID
	if cached, err := t.h.Store.Get(ctx, ref.GroupVersionKind, types.NamespacedName{Name: ref.Name}); err == nil && cached.UID == uid {
		return false, nil
	}
	live, err := t.h.Store.Live(ctx, ref.GroupVersionKind, types.NamespacedName{Name: ref.Name})
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return true, nil
	}
	return err == nil && live.GetUID() != uid, err
}

// retire drops the records of earlier targets as they go. The last target is in place by now, and
// those beside it on its spoke were asked for with it.
func (t *turn) retire(ctx context.Context, s *state, report *converge.Report) error {
	if len(s.targets) == 1 {
		t.withdraw(t.item.Name, s.targets[0].Spoke)
		return nil
	}
	var successor metav1.PartialObjectMetadata
	_ = json.Unmarshal(report.Live, &successor) // A Job that has run and expired leaves none.
	last := s.targets[len(s.targets)-1]
	var here, elsewhere target.Records
	for _, r := range s.targets[:len(s.targets)-1] {
		if r.Spoke != last.Spoke {
			elsewhere = append(elsewhere, r)
		} else if !report.Removed {
			here = append(here, r)
		}
	}
	left, err := t.clear(ctx, elsewhere, t.policy.Delete, successor.UID)
	s.targets = append(slices.Concat(left, here), last)
	t.withdraw(t.item.Name, spokesOf(s.targets)...)
	return err
}

// clear asks spokes for nothing but the removal of records. It returns those that remain, and why.
func (t *turn) clear(ctx context.Context, records target.Records, mayDelete bool, successor types.UID) (left target.Records, why error) {
	for _, spoke := range spokesOf(records) {
		retired := retiredOn(spoke, records, mayDelete)
		for i := range retired {
			retired[i].Successor = successor
		}
		if err := t.clearSpoke(ctx, spoke, retired); err != nil {
			left = append(left, slices.DeleteFunc(slices.Clone(records), func(r target.Record) bool { return r.Spoke != spoke })...)
			why = cmp.Or(why, err)
		}
	}
	return left, why
}

func (t *turn) clearSpoke(ctx context.Context, spoke string, retired []converge.Retired) error {
	d := converge.Desired{Name: t.item.Name, Retired: retired}
	d.Revision = t.revision(d)
	view, what := t.ask(spoke, d), retired[0].Target
	deletes := slices.ContainsFunc(retired, func(r converge.Retired) bool { return r.Removal == converge.Delete })
	switch r := view.Report; {
	case r != nil && r.Removed, view.Lost && !deletes:
		return nil
	case r != nil && r.Problem != nil && view.Obstacle == "":
		return &stall{string(r.Problem.Reason), "spoke " + spoke + ": " + r.Problem.Message}
	case view.Obstacle == "":
		return &stall{string(converge.RemovalWaiting), "spoke " + spoke + ": removing " + what.String()}
	}
	// A ProviderConfig in use cannot be deleted, so one that is missing was misspelt or given up.
	err := t.h.Client.Get(ctx, types.NamespacedName{Name: spoke}, &spokev1.ProviderConfig{})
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

func retiredOn(spoke string, records target.Records, mayDelete bool) (retired []converge.Retired) {
	for _, r := range records {
		if r.Spoke != spoke {
			continue
		}
		removal := converge.Release
		if mayDelete && !r.Keep {
			removal = converge.Delete
		}
		retired = append(retired, converge.Retired{Target: r.Target, Removal: removal})
	}
	return retired
}
