package workload

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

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
	annotations := merged(w.ControllerConfig.Annotations)
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	d.Labels, d.Annotations = merged(d.Labels, w.ControllerConfig.Labels), merged(d.Annotations, annotations)
	account.Labels, account.Annotations = merged(account.Labels, w.ControllerConfig.Labels), merged(account.Annotations, annotations)
	account.Name = cmp.Or(spec.ServiceAccountName, account.Name)

	d.Spec.Replicas = cmp.Or(spec.Replicas, d.Spec.Replicas)
	d.Spec.Template.Labels = merged(d.Spec.Template.Labels, spec.Metadata.Labels)
	d.Spec.Template.Annotations = merged(d.Spec.Template.Annotations, spec.Metadata.Annotations)

	pod := &d.Spec.Template.Spec
	pod.ServiceAccountName = cmp.Or(spec.ServiceAccountName, pod.ServiceAccountName)
	pod.NodeName = cmp.Or(spec.NodeName, pod.NodeName)
	pod.NodeSelector = merged(pod.NodeSelector, spec.NodeSelector)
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
