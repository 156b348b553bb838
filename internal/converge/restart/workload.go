// Package restart decides when a workload's pods are to restart because a Secret or a ConfigMap that
// they use has changed. It makes no request and has no clock. Start with Decide.
package restart

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
)

// The kinds of a Source.
const (
	Secret    = "Secret"
	ConfigMap = "ConfigMap"
)

// Source is a Secret or a ConfigMap in the workload's namespace.
type Source struct{ Kind, Name string }

func (s Source) String() string { return s.Kind + "/" + s.Name }

// IsWorkload reports whether a resource is of a kind that replaces its pods when their template changes.
func IsWorkload(resource map[string]any) bool {
	return field.Text(resource, "apiVersion") == "apps/v1" &&
		slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, field.Text(resource, "kind"))
}

// Wanted reports whether a resource is a workload that has opted in.
func Wanted(resource map[string]any) bool {
	return IsWorkload(resource) && field.Text(resource, "metadata", "annotations", keys.AnnotationRestartOnChange) == "true"
}

// Sources returns what the pods of the workloads read their environment and their volumes from, in order.
func Sources(workloads ...map[string]any) []Source {
	var all []Source
	add := func(secret, configMap string) {
		all = append(all, Source{Secret, secret}, Source{ConfigMap, configMap})
	}
	for _, workload := range workloads {
		pod := field.Map(workload, "spec", "template", "spec")
		for _, container := range slices.Concat(field.List(pod, "initContainers"), field.List(pod, "containers")) {
			for _, env := range field.List(container, "env") {
				add(field.Text(env, "valueFrom", "secretKeyRef", "name"), field.Text(env, "valueFrom", "configMapKeyRef", "name"))
			}
			for _, from := range field.List(container, "envFrom") {
				add(field.Text(from, "secretRef", "name"), field.Text(from, "configMapRef", "name"))
			}
		}
		for _, volume := range field.List(pod, "volumes") {
			add(field.Text(volume, "secret", "secretName"), field.Text(volume, "configMap", "name"))
			for _, part := range field.List(volume, "projected", "sources") {
				add(field.Text(part, "secret", "name"), field.Text(part, "configMap", "name"))
			}
		}
	}
	// Nothing can have such a name, and asking for it would fail.
	all = slices.DeleteFunc(all, func(s Source) bool { return s.Name == "" || len(validation.IsDNS1123Subdomain(s.Name)) > 0 })
	slices.SortFunc(all, func(a, b Source) int { return cmp.Compare(a.String(), b.String()) })
	return slices.Compact(all)
}
