package workload

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/json"

	"github.com/axle-hub/axle/apis/keys"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
)

const (
	containerName          = "package-runtime"
	annotationCertificates = keys.StatePrefix + "certificates"
	// trialSeconds is how long a new revision's pod must stay up. Stock images have no readiness
	// probe, so without it one that crashes at start would count as available.
	trialSeconds = 10
	runAsUser    = int64(2000)
)

// Deployment returns the revision's Deployment and its ServiceAccount. The account is nil if the
// runtime config names one that someone else provides.
func (w Workload) Deployment() (*appsv1.Deployment, *corev1.ServiceAccount, error) {
	d := &appsv1.Deployment{ObjectMeta: w.metadata(w.Config.DeploymentTemplate.Template, w.Revision)}
	if err := decode(w.Config.DeploymentTemplate.Spec, &d.Spec); err != nil {
		return nil, nil, fmt.Errorf("the DeploymentRuntimeConfig's deploymentTemplate.spec: %w", err)
	}
	account := &corev1.ServiceAccount{ObjectMeta: w.metadata(w.Config.ServiceAccountTemplate, w.Revision)}
	pod := &d.Spec.Template.Spec
	pod.ServiceAccountName = cmp.Or(pod.ServiceAccountName, account.Name)
	w.fillPod(pod)
	if w.ControllerConfig != nil {
		if err := w.applyControllerConfig(d, account); err != nil {
			return nil, nil, fmt.Errorf("ControllerConfig %s: %w", w.ControllerConfig.Name, err)
		}
	}

	selector := map[string]string{LabelRevision: w.Revision, "pkg.crossplane.io/function": w.Package}
	annotations := map[string]string{annotationCertificates: w.Certificates}
	if w.Kind == pkgv1.KindProvider {
		selector = map[string]string{LabelRevision: w.Revision, "pkg.crossplane.io/provider": w.Title}
		annotations = labels.Merge(scrapeAnnotations(pod.Containers[0]), annotations)
	}
	d.Spec.Selector = &metav1.LabelSelector{MatchLabels: selector}
	d.Spec.Template.Labels = labels.Merge(d.Spec.Template.Labels, selector)
	d.Spec.Template.Annotations = labels.Merge(annotations, d.Spec.Template.Annotations)
	d.Spec.Replicas = cmp.Or(d.Spec.Replicas, new(int32(1)))
	if w.Trial {
		d.Name = w.Revision // The active revision may hold the configured name.
		d.Spec.MinReadySeconds = cmp.Or(d.Spec.MinReadySeconds, trialSeconds)
	}

	if account.Name != pod.ServiceAccountName {
		return d, nil, nil
	}
	if account.Name != w.Revision {
		account.OwnerReferences = nil // A named account must outlast the revision: packages share it, and a cloud role trusts it.
	}
	return d, account, nil
}

// fillPod adds what the template leaves out, and puts the package's container first.
func (w Workload) fillPod(pod *corev1.PodSpec) {
	c := corev1.Container{Name: containerName}
	if i := slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == containerName }); i >= 0 {
		c = pod.Containers[i]
		pod.Containers = slices.Delete(pod.Containers, i, i+1)
	}
	c.Image = cmp.Or(c.Image, w.Image)
	c.ImagePullPolicy = cmp.Or(c.ImagePullPolicy, w.PullPolicy)
	c.SecurityContext = cmp.Or(c.SecurityContext, &corev1.SecurityContext{
		RunAsNonRoot: new(true), RunAsUser: new(runAsUser), RunAsGroup: new(runAsUser),
		Privileged: new(false), AllowPrivilegeEscalation: new(false),
		Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	})
	pod.SecurityContext = cmp.Or(pod.SecurityContext, &corev1.PodSecurityContext{
		RunAsNonRoot: new(true), RunAsUser: new(runAsUser), RunAsGroup: new(runAsUser),
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	})
	pod.ImagePullSecrets = withDefaults(pod.ImagePullSecrets, func(r corev1.LocalObjectReference) string { return r.Name }, w.PullSecrets...)
	c.Ports = withDefaults(c.Ports, func(p corev1.ContainerPort) string { return p.Name },
		corev1.ContainerPort{Name: "metrics", ContainerPort: 8080}, corev1.ContainerPort{Name: w.portName(), ContainerPort: Port})

	mount := func(role, secret string, variables ...string) {
		volume, dir := "tls-"+role+"-certs", "/tls/"+role
		pod.Volumes = withDefaults(pod.Volumes, func(v corev1.Volume) string { return v.Name },
			corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret}}})
		c.VolumeMounts = withDefaults(c.VolumeMounts, func(m corev1.VolumeMount) string { return m.MountPath },
			corev1.VolumeMount{Name: volume, MountPath: dir, ReadOnly: true})
		for _, variable := range variables {
			c.Env = withDefaults(c.Env, envName, corev1.EnvVar{Name: variable, Value: dir})
		}
	}
	if w.Kind == pkgv1.KindFunction {
		mount("server", w.ServerSecret(), "TLS_SERVER_CERTS_DIR")
	} else {
		// The second name in each pair is the one that older providers read.
		mount("server", w.ServerSecret(), "TLS_SERVER_CERTS_DIR", "WEBHOOK_TLS_CERT_DIR")
		mount("client", w.ClientSecret(), "TLS_CLIENT_CERTS_DIR", "ESS_TLS_CERTS_DIR")
		c.Env = withDefaults(c.Env, envName,
			corev1.EnvVar{Name: "POD_NAMESPACE", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.namespace"}}},
			corev1.EnvVar{Name: "PROVIDER_NAME", Value: w.Title},
			corev1.EnvVar{Name: "REVISION_NAME", Value: w.Revision})
	}
	pod.Containers = slices.Insert(pod.Containers, 0, c)
}

func scrapeAnnotations(c corev1.Container) map[string]string {
	i := slices.IndexFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.Name == "metrics" })
	if i < 0 {
		return nil
	}
	return map[string]string{
		"prometheus.io/scrape": "true",
		"prometheus.io/port":   strconv.Itoa(int(c.Ports[i].ContainerPort)),
		"prometheus.io/path":   "/metrics",
	}
}

func envName(e corev1.EnvVar) string { return e.Name }

// withDefaults appends the defaults whose key is not in list yet.
func withDefaults[T any](list []T, key func(T) string, defaults ...T) []T {
	for _, d := range defaults {
		if !slices.ContainsFunc(list, func(item T) bool { return key(item) == key(d) }) {
			list = append(list, d)
		}
	}
	return list
}

// decode refuses unknown fields, since the API server has no schema for raw.
func decode(raw *runtime.RawExtension, into any) error {
	if raw == nil {
		return nil
	}
	unknown, err := json.UnmarshalStrict(raw.Raw, into)
	return errors.Join(append(unknown, err)...)
}

// controllerConfigSpec is the spec of a ControllerConfig.
type controllerConfigSpec struct {
	Metadata struct {
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	Replicas *int32 `json:"replicas"`

	ServiceAccountName string                        `json:"serviceAccountName"`
	NodeName           string                        `json:"nodeName"`
	NodeSelector       map[string]string             `json:"nodeSelector"`
	Affinity           *corev1.Affinity              `json:"affinity"`
	Tolerations        []corev1.Toleration           `json:"tolerations"`
	PriorityClassName  string                        `json:"priorityClassName"`
	RuntimeClassName   *string                       `json:"runtimeClassName"`
	PodSecurityContext *corev1.PodSecurityContext    `json:"podSecurityContext"`
	ImagePullSecrets   []corev1.LocalObjectReference `json:"imagePullSecrets"`
	Volumes            []corev1.Volume               `json:"volumes"`

	Image           string                       `json:"image"`
	ImagePullPolicy corev1.PullPolicy            `json:"imagePullPolicy"`
	SecurityContext *corev1.SecurityContext      `json:"securityContext"`
	Resources       *corev1.ResourceRequirements `json:"resources"`
	Args            []string                     `json:"args"`
	Env             []corev1.EnvVar              `json:"env"`
	EnvFrom         []corev1.EnvFromSource       `json:"envFrom"`
	Ports           []corev1.ContainerPort       `json:"ports"`
	VolumeMounts    []corev1.VolumeMount         `json:"volumeMounts"`
}

// applyControllerConfig lets whatever the ControllerConfig sets win.
func (w Workload) applyControllerConfig(d *appsv1.Deployment, account *corev1.ServiceAccount) error {
	var spec controllerConfigSpec
	if err := decode(w.ControllerConfig.Spec, &spec); err != nil {
		return err
	}
	annotations := maps.Clone(w.ControllerConfig.Annotations)
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	d.Labels, d.Annotations = labels.Merge(d.Labels, w.ControllerConfig.Labels), labels.Merge(d.Annotations, annotations)
	account.Labels, account.Annotations = labels.Merge(account.Labels, w.ControllerConfig.Labels), labels.Merge(account.Annotations, annotations)
	account.Name = cmp.Or(spec.ServiceAccountName, account.Name)

	d.Spec.Replicas = cmp.Or(spec.Replicas, d.Spec.Replicas)
	d.Spec.Template.Labels = labels.Merge(d.Spec.Template.Labels, spec.Metadata.Labels)
	d.Spec.Template.Annotations = labels.Merge(d.Spec.Template.Annotations, spec.Metadata.Annotations)

	pod := &d.Spec.Template.Spec
	pod.ServiceAccountName = cmp.Or(spec.ServiceAccountName, pod.ServiceAccountName)
	pod.NodeName = cmp.Or(spec.NodeName, pod.NodeName)
	pod.NodeSelector = labels.Merge(pod.NodeSelector, spec.NodeSelector)
	pod.Affinity = cmp.Or(spec.Affinity, pod.Affinity)
	pod.Tolerations = orList(spec.Tolerations, pod.Tolerations)
	pod.PriorityClassName = cmp.Or(spec.PriorityClassName, pod.PriorityClassName)
	pod.RuntimeClassName = cmp.Or(spec.RuntimeClassName, pod.RuntimeClassName)
	pod.SecurityContext = cmp.Or(spec.PodSecurityContext, pod.SecurityContext)
	pod.ImagePullSecrets = orList(spec.ImagePullSecrets, pod.ImagePullSecrets)
	pod.Volumes = append(pod.Volumes, spec.Volumes...)

	c := &pod.Containers[0]
	c.Image = cmp.Or(spec.Image, c.Image)
	c.ImagePullPolicy = cmp.Or(spec.ImagePullPolicy, c.ImagePullPolicy)
	c.SecurityContext = cmp.Or(spec.SecurityContext, c.SecurityContext)
	c.Resources = *cmp.Or(spec.Resources, &c.Resources)
	c.Args = orList(spec.Args, c.Args)
	c.Env = withDefaults(spec.Env, envName, c.Env...)
	c.EnvFrom = orList(spec.EnvFrom, c.EnvFrom)
	c.Ports = orList(spec.Ports, c.Ports)
	c.VolumeMounts = append(c.VolumeMounts, spec.VolumeMounts...)
	return nil
}

func orList[T any](preferred, fallback []T) []T {
	if len(preferred) > 0 {
		return preferred
	}
	return fallback
}
