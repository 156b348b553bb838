package definition

import (
	"context"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
)

const (
	aggregateToHub      = "rbac.axle.dev/aggregate-to-hub"
	aggregateToStandard = "rbac.authorization.k8s.io/aggregate-to-"
)

// desiredRoles returns an XRD's three ClusterRoles. One without rules should not exist. Only kinds that are
// served for this XRD count: otherwise an XRD could name any resource and be given rights on it.
func desiredRoles(kinds servedKinds) []*rbacv1.ClusterRole {
	xrd := kinds.xrd
	role := func(suffix string, aggregation ...string) *rbacv1.ClusterRole {
		r := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{
			Name:        "axle:xrd:" + xrd.Name + ":" + suffix,
			Annotations: map[string]string{annotationDefinition: xrd.Name},
		}}
		for _, label := range aggregation {
			metav1.SetMetaDataLabel(&r.ObjectMeta, label, "true")
		}
		return r
	}
	allow := func(r *rbacv1.ClusterRole, verbs []string, resources ...string) {
		r.Rules = append(r.Rules, rbacv1.PolicyRule{APIGroups: []string{xrd.Spec.Group}, Resources: resources, Verbs: verbs})
	}
	hub := role("hub", aggregateToHub)
	view := role("view", aggregateToStandard+"view")
	edit := role("edit", aggregateToStandard+"edit", aggregateToStandard+"admin")
	read := []string{"get", "list", "watch"}
	write := []string{"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"}
	if plural := xrd.Spec.Names.Plural; kinds.composite {
		allow(hub, write, plural, plural+"/status", plural+"/finalizers")
	}
	if kinds.claim {
		plural := xrd.Spec.ClaimNames.Plural
		allow(hub, write, plural, plural+"/status", plural+"/finalizers")
		allow(view, read, plural)
		allow(edit, write, plural)
	}
	return []*rbacv1.ClusterRole{hub, view, edit}
}

// updateRoles makes the XRD's ClusterRoles match the kinds that are served.
func (r *reconciler) updateRoles(ctx context.Context, kinds servedKinds) error {
	if !r.manageRoles {
		return nil
	}
	for _, want := range desiredRoles(kinds) {
		r.dependencies.Add(kinds.xrd.Name, lineage.To(roleKind, want).ID())
		if err := r.writeRole(ctx, want); err != nil {
			return fmt.Errorf("write ClusterRole %s: %w", want.Name, err)
		}
	}
	return nil
}

func (r *reconciler) writeRole(ctx context.Context, want *rbacv1.ClusterRole) error {
	live := &rbacv1.ClusterRole{}
	err := r.h.Reader.Get(ctx, client.ObjectKeyFromObject(want), live)
	switch {
	case apierrors.IsNotFound(err) && len(want.Rules) > 0:
		return r.h.Client.Create(ctx, want)
	case err != nil:
		return client.IgnoreNotFound(err)
	case len(want.Rules) == 0:
		return client.IgnoreNotFound(r.h.Client.Delete(ctx, live))
	}
	next := live.DeepCopy()
	next.Rules, next.Labels = want.Rules, labels.Merge(live.Labels, want.Labels)
	if equality.Semantic.DeepEqual(live, next) {
		return nil
	}
	return r.h.Client.Update(ctx, next)
}
