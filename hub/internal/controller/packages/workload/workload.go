// Package workload describes the objects that run a Provider or a Function. Their names, ports,
// mounts and variables are the ones that stock images expect from Crossplane. Start at Workload.Deployment.
package workload

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/apis/pkg/v1alpha1"
	"github.com/axle-hub/axle/apis/pkg/v1beta1"
)

// Port is where a provider serves webhooks, and a function gRPC.
const Port = 9443

// LabelRevision selects the pods of a revision.
const LabelRevision = "pkg.crossplane.io/revision"

// A Workload is one revision of a package, to be run.
type Workload struct {
	Kind                         pkgv1.Kind
	Package, Revision, Namespace string
	// Owner refers to the revision.
	Owner metav1.OwnerReference
	// Title is the name that the package gives itself.
	Title       string
	Image       string
	PullPolicy  corev1.PullPolicy
	PullSecrets []corev1.LocalObjectReference
	// Certificates is a hash of the certificates. A change restarts the pods, which read them only as they start.
	Certificates string
	// Trial is set while the revision runs beside the active one, to show that it stays up.
	Trial bool

	Config           v1beta1.DeploymentRuntimeConfigSpec
	ControllerConfig *v1alpha1.ControllerConfig
}

// ServerSecret names the Secret with the certificate that the package serves.
func (w Workload) ServerSecret() string { return w.Package + "-tls-server" }

// ClientSecret names the Secret with a provider's client certificate.
func (w Workload) ClientSecret() string { return w.Package + "-tls-client" }

// ServiceName names the Service, which is the same for every revision.
func (w Workload) ServiceName() string {
	return cmp.Or(w.Config.ServiceTemplate.Metadata.Name, strings.ReplaceAll(w.Package, ".", "-"))
}

// Hosts returns the names by which the Service is called.
func (w Workload) Hosts() []string {
	qualified := w.ServiceName() + "." + w.Namespace
	return []string{w.ServiceName(), qualified, qualified + ".svc"}
}

// Endpoint returns a function's gRPC target.
func (w Workload) Endpoint() string {
	return fmt.Sprintf("dns:///%s.%s:%d", w.ServiceName(), w.Namespace, Port)
}

// Service returns the Service in front of the revision's pods.
func (w Workload) Service() *corev1.Service {
	service := &corev1.Service{
		ObjectMeta: w.metadata(w.Config.ServiceTemplate, w.ServiceName()),
		Spec: corev1.ServiceSpec{
			Selector: map[string]string{LabelRevision: w.Revision},
			Ports: []corev1.ServicePort{{
				Name: w.portName(), Protocol: corev1.ProtocolTCP, Port: Port, TargetPort: intstr.FromString(w.portName()),
			}},
		},
	}
	if w.Kind == pkgv1.KindFunction {
		// Headless, so that gRPC sees each pod and spreads its calls.
		service.Spec.ClusterIP = corev1.ClusterIPNone
		service.Spec.Ports[0].AppProtocol = new("tls")
	}
	return service
}

func (w Workload) portName() string {
	if w.Kind == pkgv1.KindFunction {
		return "grpc"
	}
	return "webhook"
}

func (w Workload) metadata(template v1beta1.Template, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:            cmp.Or(template.Metadata.Name, name),
		Namespace:       w.Namespace,
		Labels:          maps.Clone(template.Metadata.Labels),
		Annotations:     maps.Clone(template.Metadata.Annotations),
		OwnerReferences: []metav1.OwnerReference{w.Owner},
	}
}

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
