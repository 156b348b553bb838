// Package workload describes the objects that run a Provider or a Function. Their names, ports,
// mounts and variables are the ones that stock images expect from Crossplane. Start at Workload.Deployment.
package workload

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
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

// merged returns a new map in which later maps win.
func merged(all ...map[string]string) map[string]string {
	sum := map[string]string{}
	for _, m := range all {
		maps.Copy(sum, m)
	}
	return sum
}
