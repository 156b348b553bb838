package takeover

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
)

const (
	// hubAccount is the ServiceAccount of the hub's chart.
	hubAccount = "axle"
	// packagesRole has the rules of the chart's role axle:packages. Helm would refuse to make one of the same name.
	packagesRole = "axle:packages:takeover"
)

// PackageNamespaces returns the namespaces in which Providers and Functions run.
func PackageNamespaces(deployments []appsv1.Deployment) (namespaces []string) {
	for _, d := range deployments {
		if owner := metav1.GetControllerOf(&d); owner != nil && schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group == pkgv1.GroupVersion.Group {
			namespaces = append(namespaces, d.Namespace)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(namespaces)))
}

// rightsSteps lets the hub run packages where Crossplane ran them. At first it could do so with roles of
// Crossplane's own, which go when that chart is removed.
func (c *cluster) rightsSteps(ctx context.Context) (steps []Step, _ error) {
	for _, namespace := range PackageNamespaces(c.deployments) {
		role, binding := packageRights(namespace, c.options.HubNamespace)
		have := &rbacv1.RoleBinding{}
		err := c.client.Get(ctx, client.ObjectKeyFromObject(binding), have)
		if client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("read RoleBinding %s: %w", client.ObjectKeyFromObject(binding), err)
		}
		if namespace == c.options.HubNamespace || slices.Equal(have.Subjects, binding.Subjects) {
			continue
		}
		steps = append(steps, Step{
			fmt.Sprintf("let the ServiceAccount %s/%s run packages in namespace %s", c.options.HubNamespace, hubAccount, namespace),
			func(ctx context.Context) error {
				if err := client.IgnoreAlreadyExists(c.client.Create(ctx, role)); err != nil {
					return err
				}
				if err := c.client.Create(ctx, binding); !apierrors.IsAlreadyExists(err) {
					return err
				}
				return c.patch(ctx, have, func() { have.Subjects = binding.Subjects })
			},
		})
	}
	return steps, nil
}

func packageRights(namespace, hubNamespace string) (*rbacv1.Role, *rbacv1.RoleBinding) {
	name := metav1.ObjectMeta{Namespace: namespace, Name: packagesRole}
	verbs := []string{"get", "list", "watch", "create", "update", "patch", "delete"}
	role := &rbacv1.Role{ObjectMeta: name, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{appsv1.GroupName}, Resources: []string{"deployments"}, Verbs: verbs},
		{APIGroups: []string{""}, Resources: []string{"services", "serviceaccounts"}, Verbs: verbs},
	}}
	return role, &rbacv1.RoleBinding{
		ObjectMeta: name, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: packagesRole},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: hubNamespace, Name: hubAccount}},
	}
}

// revokeSteps undoes rightsSteps.
func (c *cluster) revokeSteps(ctx context.Context) (steps []Step, _ error) {
	var bindings rbacv1.RoleBindingList
	if err := c.client.List(ctx, &bindings, client.MatchingFields{"metadata.name": packagesRole}); err != nil {
		return nil, fmt.Errorf("list RoleBindings: %w", err)
	}
	for _, found := range bindings.Items {
		role, binding := packageRights(found.Namespace, c.options.HubNamespace)
		steps = append(steps, Step{"take away the hub's rights in namespace " + found.Namespace, func(ctx context.Context) error {
			return errors.Join(client.IgnoreNotFound(c.client.Delete(ctx, role)), client.IgnoreNotFound(c.client.Delete(ctx, binding)))
		}})
	}
	return steps, nil
}
