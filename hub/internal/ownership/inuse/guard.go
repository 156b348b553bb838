// Package inuse answers which Usages protect a resource from deletion. A controller asks its Guard
// before it deletes a resource, so start there.
package inuse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/apiextensions/v1beta1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/waiters"
)

// ErrInUse is wrapped by the error for a resource that a Usage protects.
var ErrInUse = errors.New("is in use")

// A Guard tells one controller whether it may delete a resource.
type Guard struct {
	reader  client.Reader
	waiting waiters.Set[lineage.ID, schema.GroupKind]
}

// NewGuard returns a Guard that works until ctx ends. It calls wake, which must not block, with each
// subject that was refused once the answer may have changed.
func NewGuard(ctx context.Context, h *host.Host, wake func(subject lineage.ID)) (*Guard, error) {
	g := &Guard{reader: h.Client}
	return g, changes.Follow(ctx, h.Manager.GetCache(), &v1beta1.Usage{}, func(before, _ *v1beta1.Usage) {
		if before != nil {
			g.waiting.Wake(KindOf(before.Spec.Of).GroupKind(), wake)
		}
	})
}

// Check returns a waiting *blocked.Error if a Usage protects the resource, which is of the given kind.
// subject is what wants to delete it.
func (g *Guard) Check(ctx context.Context, subject lineage.ID, kind schema.GroupKind, resource metav1.Object) error {
	if err := g.check(ctx, kind, resource); err == nil {
		return nil
	}
	// Only a refused subject is registered. Asking again covers a change between the two steps.
	g.waiting.Add(subject, kind)
	return g.check(ctx, kind, resource)
}

// Forget ends the wake-ups of a subject that is gone.
func (g *Guard) Forget(subject lineage.ID) { g.waiting.Forget(subject) }

func (g *Guard) check(ctx context.Context, kind schema.GroupKind, resource metav1.Object) error {
	usages, err := Protecting(ctx, g.reader, kind, resource)
	if len(usages) == 0 {
		return err
	}
	first := slices.MinFunc(usages, func(a, b *v1beta1.Usage) int { return cmp.Compare(a.Name, b.Name) })
	id := lineage.ID{GroupKind: kind, Namespace: resource.GetNamespace(), Name: resource.GetName()}
	return blocked.Waitingf("%s %w, as Usage %s says: %s", id, ErrInUse, first.Name, cmp.Or(Details(first), "its selectors are not resolved yet"))
}

// Protecting returns the Usages of a resource. They belong to the cache.
func Protecting(ctx context.Context, cache client.Reader, kind schema.GroupKind, resource metav1.Object) (usages []*v1beta1.Usage, _ error) {
	var all v1beta1.UsageList
	if err := cache.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list Usages: %w", err)
	}
	for i := range all.Items {
		u := &all.Items[i]
		// The fence checks a selector when it is resolved. Until then, a Usage that a claim composed
		// protects only the resources of that claim's namespace.
		namespace := u.Labels[keys.LabelClaimNamespace]
		inScope := NameOf(&u.Spec.Of) != "" || namespace == "" || namespace == resource.GetLabels()[keys.LabelClaimNamespace]
		if inScope && Selects(u, u.Spec.Of, kind, resource) {
			usages = append(usages, u)
		}
	}
	return usages, nil
}

// Selects reports whether one side of a Usage stands for a resource, or could once its selector is resolved.
func Selects(u *v1beta1.Usage, side v1beta1.UsageResource, kind schema.GroupKind, resource metav1.Object) bool {
	if KindOf(side).GroupKind() != kind || resource.GetNamespace() != "" {
		return false
	}
	if name := NameOf(&side); name != "" || side.ResourceSelector == nil {
		return name == resource.GetName()
	}
	if match := side.ResourceSelector.MatchControllerRef; match != nil && *match {
		mine, ok := lineage.Parent(u)
		if theirs, _ := lineage.Parent(resource); !ok || mine.ID() != theirs.ID() {
			return false
		}
	}
	return labels.SelectorFromValidatedSet(side.ResourceSelector.MatchLabels).Matches(labels.Set(resource.GetLabels()))
}

// KindOf returns the kind that one side of a Usage names.
func KindOf(side v1beta1.UsageResource) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(side.APIVersion, side.Kind)
}

// NameOf returns the name on one side of a Usage, or "" while its selector is not resolved.
func NameOf(side *v1beta1.UsageResource) string {
	if side == nil || side.ResourceRef == nil {
		return ""
	}
	return side.ResourceRef.Name
}

// Details says in a line what a Usage is for. It is empty while that is not known.
func Details(u *v1beta1.Usage) string {
	of, by := &u.Spec.Of, u.Spec.By
	if u.Spec.Reason != "" || NameOf(of) == "" || NameOf(by) == "" {
		return u.Spec.Reason
	}
	return fmt.Sprintf("%s/%s uses %s/%s", by.Kind, NameOf(by), of.Kind, NameOf(of))
}
