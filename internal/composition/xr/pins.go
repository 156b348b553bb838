package xr

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/apis/field"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/apis/names"
)

// fleetPins is the part of a composite's spec.fleet that holds its Pins.
type fleetPins struct {
	Pins fleetv1alpha1.Pins `json:"pins"`
}

// PinsOf returns the Pins in a composite's spec.fleet, which must not be a field of the XRD's own.
func PinsOf(composite *unstructured.Unstructured) fleetv1alpha1.Pins {
	var fleet fleetPins
	if all := field.Map(composite.Object, "spec", "fleet"); all["pins"] != nil {
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(all, &fleet) // The schema is made from this type.
	}
	return fleet.Pins
}

// SetPins gives a composite the Pins, if there are any.
func SetPins(composite *unstructured.Unstructured, pins fleetv1alpha1.Pins) {
	if len(pins) > 0 {
		fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&fleetPins{pins}) // It holds nothing but strings.
		maps.Copy(ensureMap(composite.Object, "spec", "fleet"), fields)
	}
}

// Selects reports whether the EnvironmentConfig has the Pin's name or labels.
func Selects(pin fleetv1alpha1.Pin, config metav1.Object) bool {
	if pin.Name != "" {
		return pin.Name == config.GetName()
	}
	return labels.SelectorFromValidatedSet(pin.MatchLabels).Matches(labels.Set(config.GetLabels()))
}

// IsPinCurrent reports whether the Pin holds the present state of the EnvironmentConfigs that it selects.
func IsPinCurrent(pin fleetv1alpha1.Pin, all []*unstructured.Unstructured) bool {
	revisions := sets.New[string]()
	for _, config := range all {
		if Pinnable(config) && Selects(pin, config) {
			revisions.Insert(ConfigRevisionName(config))
		}
	}
	return revisions.Equal(sets.New(pin.Revisions...))
}

// Pinnable is false for an EnvironmentConfig that was composed for a claim. It carries that claim's
// results, and who may read it is for the fence to say each time.
func Pinnable(config metav1.Object) bool { return config.GetLabels()[keys.LabelClaimNamespace] == "" }

// ConfigRevisionName names the content of an EnvironmentConfig. The annotations that tools such as
// kubectl and Argo CD put on it do not count.
func ConfigRevisionName(config *unstructured.Unstructured) string {
	content, _ := json.Marshal(configContent(config)) // It holds nothing but what came from JSON.
	return names.Hashed(config.GetName(), config.GetName(), string(content))
}

func configContent(config *unstructured.Unstructured) map[string]any {
	return map[string]any{"labels": anyMap(config.GetLabels()), "annotations": anyMap(inherited(config.GetAnnotations())), "data": config.Object["data"]}
}

// ConfigRevision returns the EnvironmentConfigRevision for the present state of an EnvironmentConfig.
func ConfigRevision(config *unstructured.Unstructured) *unstructured.Unstructured {
	kept := config.DeepCopy()
	kept.SetManagedFields(nil)
	unstructured.RemoveNestedField(kept.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	revision := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"config": kept.Object}}}
	revision.SetGroupVersionKind(ConfigRevisionKind)
	revision.SetName(ConfigRevisionName(config))
	return revision
}

// ConfigRevisionKind is the kind that ConfigRevision returns.
var ConfigRevisionKind = fleetv1alpha1.GroupVersion.WithKind("EnvironmentConfigRevision")

// ConfigOf returns the EnvironmentConfig that a revision holds.
func ConfigOf(revision *unstructured.Unstructured) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: field.Map(revision.Object, "spec", "config")}
}

func anyMap(texts map[string]string) map[string]any {
	all := make(map[string]any, len(texts))
	for key, value := range texts {
		all[key] = value
	}
	return all
}
