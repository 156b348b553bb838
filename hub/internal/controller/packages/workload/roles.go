package workload

import (
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These labels aggregate a provider's roles into the hub's ClusterRole, and into those that Crossplane made for people.
const (
	aggregateToHub = "rbac.axle.dev/aggregate-to-hub"
	aggregateTo    = "rbac.crossplane.io/aggregate-to-"
)

// systemRole names the ClusterRole, and its binding, of a provider's revision.
func systemRole(revision string) string { return "crossplane:provider:" + revision + ":system" }

// Roles returns the provider's own role, and two that give others the use of its kinds. own names the
// provider's CRDs, and family those of the providers that it may refer to.
func (w Workload) Roles(own, family []string) []*rbacv1.ClusterRole {
	read := []string{"get", "list", "watch"}
	all := slices.Concat(own, family)
	system := slices.Concat(
		rules(all, append(read, "create", "update", "patch"), "", "/status"),
		rules(all, []string{"update"}, "/finalizers"),
		[]rbacv1.PolicyRule{
			// Credentials and connection secrets may be in any namespace.
			{APIGroups: []string{""}, Resources: []string{"secrets", "configmaps"}, Verbs: []string{rbacv1.VerbAll}},
			{APIGroups: []string{"", "events.k8s.io"}, Resources: []string{"events"}, Verbs: []string{"create", "update", "patch"}},
			{APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, Verbs: []string{rbacv1.VerbAll}},
			// Newer providers start each controller when they see its CRD.
			{APIGroups: []string{"apiextensions.k8s.io"}, Resources: []string{"customresourcedefinitions"}, Verbs: read},
		})

	role := func(name string, rules []rbacv1.PolicyRule, aggregates ...string) *rbacv1.ClusterRole {
		r := &rbacv1.ClusterRole{ObjectMeta: w.clusterMetadata(name), Rules: rules}
		for _, label := range aggregates {
			metav1.SetMetaDataLabel(&r.ObjectMeta, label, "true")
		}
		return r
	}
	prefix := "crossplane:provider:" + w.Revision
	return []*rbacv1.ClusterRole{
		role(systemRole(w.Revision), system),
		role(prefix+":aggregate-to-edit", rules(own, []string{rbacv1.VerbAll}, "", "/status"), aggregateToHub, aggregateTo+"admin", aggregateTo+"edit"),
		role(prefix+":aggregate-to-view", rules(own, read, "", "/status"), aggregateTo+"view"),
	}
}

// Binding gives the system role to the ServiceAccount.
func (w Workload) Binding(account string) *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{
		ObjectMeta: w.clusterMetadata(systemRole(w.Revision)),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: systemRole(w.Revision)},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: w.Namespace, Name: account}},
	}
}

func (w Workload) clusterMetadata(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, OwnerReferences: []metav1.OwnerReference{w.Owner}}
}

// rules returns one rule for each group among the CRDs, whose names are plural.group.
func rules(crds, verbs []string, subresources ...string) []rbacv1.PolicyRule {
	byGroup := map[string][]string{}
	for _, crd := range slices.Compact(slices.Sorted(slices.Values(crds))) {
		plural, group, _ := strings.Cut(crd, ".")
		for _, subresource := range subresources {
			byGroup[group] = append(byGroup[group], plural+subresource)
		}
	}
	var all []rbacv1.PolicyRule
	for _, group := range slices.Sorted(maps.Keys(byGroup)) {
		all = append(all, rbacv1.PolicyRule{APIGroups: []string{group}, Resources: byGroup[group], Verbs: verbs})
	}
	return all
}
